#include "io/object_file.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "base/buffer.h"
#include "base/fail.h"
#include "base/mutex.h"
#include "io/remote_file.h"
#include "io/retry.h"
#include "io/store_errors.h"
#include "io/store_request.h"

namespace recordmill {
namespace {

namespace fs = arrow::fs;
using ArrowFile = std::shared_ptr<arrow::io::RandomAccessFile>;

/// Requests `size` bytes of an S3 object, and returns a buffer whose last requested byte was `mark`
/// before the request. Returns null if the range starts past the end of the object.
std::shared_ptr<Buffer> GetS3Range(const Bucket& bucket, const std::string& url, uint64_t offset,
                                   size_t size, uint8_t mark) {
  // The client puts the XML of an error where the data would go, and then parses the whole buffer.
  // It finds the error's code only if the XML fits, and is followed by a zero.
  constexpr size_t kShortestRange = 4 * kKiB;
  constexpr size_t kLongestError = 16 * kKiB;
  // A request that is abandoned goes on writing, so it shares the ownership of its buffer.
  const auto buffer = std::make_shared<Buffer>(std::max(size, kShortestRange));
  std::fill_n(buffer->data(), std::min(buffer->size(), kLongestError), 0);
  buffer->data()[size - 1] = mark;

  // Given a size, Arrow opens the object without a request. The server knows the real size.
  const auto wanted = static_cast<int64_t>(buffer->size());
  fs::FileInfo known(ArrowPathOf(url), fs::FileType::File);
  known.set_size(static_cast<int64_t>(offset) + wanted);
  const auto client = ClientFor(bucket);
  const auto past_end = std::make_shared<bool>(false);
  ReadS3RangeOnce([=] {
    ARROW_ASSIGN_OR_RAISE(const ArrowFile file, client->OpenInputFile(known));
    const auto got = file->ReadAt(static_cast<int64_t>(offset), wanted, buffer->data());
    *past_end = IsRangePastEnd(got.status());
    return *past_end ? arrow::Status::OK() : got.status();
  });
  return *past_end ? nullptr : buffer;
}

class Object : public RemoteFile {
 public:
  Object(FileInfo info, Bucket bucket) : RemoteFile(std::move(info)), bucket_(std::move(bucket)) {}

 protected:
  const Bucket& bucket() const { return bucket_; }
  /// Tries to fill `out`. Returns false if the answer was too short. Throws RequestFailure.
  virtual bool TryFetch(uint64_t offset, std::span<uint8_t> out) const = 0;

 private:
  void Fetch(uint64_t offset, std::span<uint8_t> out) const final {
    WithRetries(path(), fmt::format("cannot read at byte {}", offset), [&] {
      if (TryFetch(offset, out)) return;
      if (!IsCurrent()) {
        Fail(Kind::kChanged, {path(), offset}, "the object has changed since it was opened");
      }
      throw RequestFailure{.cause = "the server sent fewer bytes than were asked for",
                           .transient = true};
    });
  }

  bool IsCurrent() const final {
    const std::optional<FileInfo> now = StatObject(bucket_, path());
    return now && now->size == size() && now->version == info().version;
  }

  Bucket bucket_;
};

class S3Object final : public Object {
 public:
  using Object::Object;

 private:
  // Arrow reports the size of the buffer, however few bytes came. So the buffer's last byte is
  // marked first. If the mark survives, either the answer was short or the data has that very byte
  // there. A second request with another mark tells which.
  bool TryFetch(uint64_t offset, std::span<uint8_t> out) const override {
    for (const uint8_t mark : {uint8_t{0xF7}, uint8_t{0xF6}}) {
      const std::shared_ptr<Buffer> got = GetS3Range(bucket(), path(), offset, out.size(), mark);
      if (!got) return false;
      if (got->data()[out.size() - 1] == mark) continue;
      std::copy_n(got->data(), out.size(), out.data());
      return true;
    }
    return false;
  }
};

/// One read of a GCS object. It runs on the request's thread, which shares its ownership.
struct GcsRead {
  /// Opens `file` first if that is null.
  arrow::Status Run(fs::FileSystem& client, const std::string& name) {
    const auto size = static_cast<int64_t>(bytes.size());
    if (!file) {
      ARROW_ASSIGN_OR_RAISE(const ArrowFile opened, client.OpenInputFile(name));
      ARROW_ASSIGN_OR_RAISE(const int64_t object_size, opened->GetSize());
      // The first use of the file starts a download of the whole object, and nothing can prevent
      // that. A read from the start can use it. Seeking to the last byte then ends it.
      if (offset == 0) ARROW_RETURN_NOT_OK(opened->Read(size, bytes.data()).Value(&got));
      if (got < object_size) ARROW_RETURN_NOT_OK(opened->Seek(object_size - 1));
      file = opened;
      if (offset == 0) return arrow::Status::OK();
    }
    const arrow::Status status = file->ReadAt(offset, size, bytes.data()).Value(&got);
    return IsRangePastEnd(status) ? arrow::Status::OK() : status;
  }

  ArrowFile file;
  int64_t offset = 0;
  Buffer bytes;
  int64_t got = 0;
};

/// Opening an Arrow file on GCS is costly, so the first read opens one for all later reads.
class GcsObject final : public Object {
 public:
  using Object::Object;
  ~GcsObject() override {
    if (counted_) --files_kept;
  }

 private:
  /// A kept file holds a buffer of 128 KiB. Past this many, each read opens its object again.
  static constexpr int kMostFilesKept = 2048;
  static inline std::atomic<int> files_kept = 0;

  bool TryFetch(uint64_t offset, std::span<uint8_t> out) const override {
    const auto client = ClientFor(bucket());
    const auto read = std::make_shared<GcsRead>();
    read->offset = static_cast<int64_t>(offset);
    read->bytes.Resize(out.size());
    read->file = AwaitFile();
    const bool opens = read->file == nullptr;
    try {
      RequestOnce([=, name = ArrowPathOf(path())] { return read->Run(*client, name); });
    } catch (const RequestFailure& failure) {
      if (opens) EndOpening(nullptr);
      // The file asks for one generation of the object, which is gone once that is replaced.
      if (failure.kind == Kind::kNotFound && StatObject(bucket(), path())) return false;
      throw;
    } catch (...) {
      if (opens) EndOpening(nullptr);
      throw;
    }
    if (opens) EndOpening(read->file);
    if (read->got < std::ssize(out)) return false;
    std::copy_n(read->bytes.data(), out.size(), out.data());
    return true;
  }

  /// Returns the shared file, and waits while another thread is opening it. If it returns null, the
  /// caller has to open the file and then call EndOpening().
  ArrowFile AwaitFile() const {
    const pid_t self = getpid();
    while (true) {
      {
        const MutexLock lock(mutex_);
        if (!counted_ && files_kept >= kMostFilesKept) return nullptr;
        if (opener_ == self && file_) return file_;
        if (opener_ != self) {
          // Any file that is here came from the parent's client, before a fork().
          file_ = nullptr;
          opener_ = self;
          if (!std::exchange(counted_, true)) ++files_kept;
          return nullptr;
        }
      }
      CheckInterrupt();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  /// `file` is null if opening failed. The next thread then tries.
  void EndOpening(ArrowFile file) const {
    const MutexLock lock(mutex_);
    if (opener_ != getpid() || file_) return;
    file_ = std::move(file);
    if (!file_) opener_ = 0;
  }

  mutable BriefMutex mutex_;
  mutable pid_t opener_ GUARDED_BY(mutex_) = 0;  // The process that has, or is opening, `file_`.
  mutable ArrowFile file_ GUARDED_BY(mutex_);
  mutable bool counted_ GUARDED_BY(mutex_) = false;  // Whether `files_kept` includes this object.
};

}  // namespace

std::string ArrowPathOf(const std::string& url) {
  const size_t start = url.find("://") + 3;
  return url.substr(start, url.find_last_not_of('/') + 1 - start);
}

FileInfo ObjectInfo(std::string url, const fs::FileInfo& info) {
  if (!info.IsFile()) return {std::move(url), FileInfo::Type::kFolder};
  // A listing may give fractions of a second, but a request for one object does not.
  const auto modified = std::chrono::floor<std::chrono::seconds>(info.mtime().time_since_epoch());
  return {.path = std::move(url),
          .size = static_cast<uint64_t>(info.size()),
          .version = std::to_string(modified.count()),
          .modified_ns = std::chrono::nanoseconds(modified).count()};
}

std::optional<FileInfo> StatObject(const Bucket& bucket, const std::string& url) {
  const auto client = ClientFor(bucket);
  const auto info = std::make_shared<fs::FileInfo>();
  WithRetries(url, "cannot look it up", [&] {
    try {
      RequestOnce([=] { return client->GetFileInfo(ArrowPathOf(url)).Value(info.get()); });
    } catch (const UnexplainedRefusal&) {
      // The answer to a look-up has no body. A read meets the same refusal, and gets its cause.
      const bool names_object = ArrowPathOf(url) != bucket.name;
      if (names_object) GetS3Range(bucket, url, 0, 1, 0);
      throw;
    }
  });
  if (info->type() == fs::FileType::NotFound) return std::nullopt;
  return ObjectInfo(url, *info);
}

std::shared_ptr<const File> OpenObject(const Bucket& bucket, const FileInfo& info) {
  if (bucket.store == Bucket::Store::kS3) return std::make_shared<S3Object>(info, bucket);
  return std::make_shared<GcsObject>(info, bucket);
}

}  // namespace recordmill
