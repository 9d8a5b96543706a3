#include "io/object_store.h"

#include <arrow/buffer.h>
#include <arrow/filesystem/filesystem.h>
#include <arrow/util/future.h>

#include <thread>

#include "base/buffer.h"
#include "base/fail.h"
#include "base/threads.h"
#include "io/store_client.h"

namespace recordmill {
namespace {

namespace fs = arrow::fs;
using std::chrono::seconds;

/// One connection is slow, so a long read is fetched as several ranges at once.
constexpr uint64_t kLongestRange = 8 * kMiB;
constexpr uint64_t kRange = 4 * kMiB;
constexpr int kRangesAtOnce = 8;
/// S3's client puts an error's text where the data would go. If that does not fit, it neither
/// retries nor tells the cause.
constexpr size_t kShortestRange = 4 * kKiB;
/// Arrow sends parts of 10 MiB at once, without bound, until it is flushed.
constexpr uint64_t kUploadStep = 80 * kMiB;
constexpr int kMostUploads = 3;

/// "bucket/key", as Arrow names it.
std::string PathOf(const std::string& url) {
  const size_t start = url.find("://") + 3;
  return url.substr(start, url.find_last_not_of('/') + 1 - start);
}

FileInfo InfoOf(std::string url, const fs::FileInfo& info) {
  if (!info.IsFile()) return {std::move(url), FileInfo::Type::kFolder};
  // A listing may give fractions of a second, but a request for one object does not.
  const seconds modified = std::chrono::floor<seconds>(info.mtime().time_since_epoch());
  return {std::move(url), FileInfo::Type::kFile, static_cast<uint64_t>(info.size()),
          std::to_string(modified.count())};
}

std::optional<FileInfo> StatObject(const Bucket& bucket, const std::string& url) {
  const auto client = ClientFor(bucket);
  const auto info = std::make_shared<fs::FileInfo>();
  Request(url, "cannot look it up",
          [=] { return client->GetFileInfo(PathOf(url)).Value(info.get()); });
  if (info->type() == fs::FileType::NotFound) return std::nullopt;
  return InfoOf(url, *info);
}

class Object final : public File {
 public:
  Object(FileInfo info, Bucket bucket) : File(std::move(info)), bucket_(std::move(bucket)) {}

  void ReadAt(uint64_t offset, std::span<uint8_t> out) const override {
    if (out.size() <= kLongestRange) return ReadRange(offset, out);
    ParallelFor((out.size() + kRange - 1) / kRange, IoThreads(kRangesAtOnce), [&](size_t i) {
      const uint64_t start = i * kRange;
      ReadRange(offset + start, out.subspan(start, std::min(kRange, out.size() - start)));
    });
  }

  bool MayHaveChanged() const override { return true; }

  bool WasReplaced() const override {
    const std::optional<FileInfo> now = StatObject(bucket_, path());
    return !now || now->size != size() || now->version != info().version;
  }

  void AwaitStableVersion() const override {
    const seconds stable(std::stoll(info().version) + 1);
    const auto left = stable - std::chrono::system_clock::now().time_since_epoch();
    // More than a second means that the clocks disagree, and waiting would prove nothing.
    if (left <= seconds(1)) std::this_thread::sleep_for(left);
  }

  bool remote() const override { return true; }

 private:
  void ReadRange(uint64_t offset, std::span<uint8_t> out) const {
    if (out.empty()) return;
    const auto client = ClientFor(bucket_);
    // A request that is abandoned goes on writing, so it cannot be given `out`.
    const auto fetched = std::make_shared<Buffer>(std::max(out.size(), kShortestRange));
    const auto got = std::make_shared<int64_t>(0);
    const auto wanted = static_cast<int64_t>(fetched->size());
    // Given a size, Arrow opens an S3 object without a request. The server knows the real one.
    fs::FileInfo known(PathOf(path()), fs::FileType::File);
    known.set_size(static_cast<int64_t>(offset) + wanted);
    Request(path(), fmt::format("cannot read at byte {}", offset), [=] {
      ARROW_ASSIGN_OR_RAISE(const auto file, client->OpenInputFile(known));
      const arrow::Status status =
          file->ReadAt(static_cast<int64_t>(offset), wanted, fetched->data()).Value(got.get());
      const bool past_end = status.message().find("HTTP status 416") != std::string::npos;
      return past_end ? arrow::Status::OK() : status;
    });
    if (*got < std::ssize(out)) {
      Fail(Kind::kChanged, {path(), offset},
           "the object has changed since it was opened: it had {} bytes, and now has fewer",
           size());
    }
    std::copy_n(fetched->data(), out.size(), out.data());
  }

  Bucket bucket_;
};

/// Arrow's streams publish whatever they hold when they are destroyed. This one does not.
class Upload {
 public:
  Upload(std::shared_ptr<arrow::io::OutputStream> stream, Bucket::Store store)
      : stream_(new std::shared_ptr(std::move(stream))), store_(store) {}
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;

  ~Upload() {
    // Only S3's stream can abort. One that stays open is never destroyed.
    if (!stream().closed() && store_ == Bucket::Store::kS3) {
      std::ignore = stream().Flush();  // Parts on their way still use the caller's bytes.
      std::ignore = stream().Abort();
    }
    if (stream().closed()) delete stream_;
  }

  arrow::Status Send(std::span<const Bytes> parts) {
    for (const Bytes part : parts) {
      for (size_t at = 0; at < part.size(); at += kUploadStep) {
        if (at > 0) ARROW_RETURN_NOT_OK(stream().Flush());
        CheckInterrupt();
        const size_t size = std::min(kUploadStep, part.size() - at);
        ARROW_RETURN_NOT_OK(stream().Write(arrow::Buffer::Wrap(part.data() + at, size)));
      }
    }
    // A stream that fails in Close() can no longer abort, and its parts stay in the bucket.
    ARROW_RETURN_NOT_OK(stream().Flush());
    return stream().Close();
  }

 private:
  arrow::io::OutputStream& stream() const { return **stream_; }

  std::shared_ptr<arrow::io::OutputStream>* stream_;
  Bucket::Store store_;
};

class ObjectStore final : public FileSystem {
 public:
  explicit ObjectStore(Bucket bucket) : bucket_(std::move(bucket)) {}

  std::optional<FileInfo> Stat(const std::string& url) const override {
    std::optional<FileInfo> info = StatObject(bucket_, url);
    // Some tools mark a folder with an object of its name.
    if (info && url.ends_with('/')) return FileInfo{url, FileInfo::Type::kFolder};
    return info;
  }

  std::vector<FileInfo> List(const std::string& folder) const override {
    const auto client = ClientFor(bucket_);
    fs::FileSelector selector;
    selector.base_dir = PathOf(folder);
    selector.allow_not_found = true;  // A folder exists only by what it holds.
    const auto entries = std::make_shared<std::vector<FileInfo>>();
    Request(folder, "cannot list", [=] {
      entries->clear();
      for (const fs::FileInfoGenerator next_page = client->GetFileInfoGenerator(selector);;) {
        const auto page = next_page();
        while (!page.Wait(std::chrono::duration<double>(kInterruptPeriod).count())) {
          CheckInterrupt();
        }
        if (!page.status().ok() || page.result()->empty()) return page.status();
        for (const fs::FileInfo& info : *page.result()) {
          entries->push_back(InfoOf(JoinPath(folder, info.base_name()), info));
        }
      }
    });
    return std::move(*entries);
  }

  std::shared_ptr<const File> Open(const FileInfo& info, bool /*mmap*/) const override {
    return std::make_shared<Object>(info, bucket_);
  }

  void Publish(const std::string& url, std::span<const Bytes> parts) const override {
    const auto client = ClientFor(bucket_);
    const auto upload = [&] {
      for (int attempt = 1;; ++attempt) {
        ARROW_ASSIGN_OR_RAISE(auto stream, client->OpenOutputStream(PathOf(url)));
        arrow::Status status = Upload(std::move(stream), bucket_.store).Send(parts);
        // After a retry the client may complete an upload twice, and cannot tell if it once worked.
        const bool unsure = status.message().find("NO_SUCH_UPLOAD") != std::string::npos;
        if (!unsure || attempt == kMostUploads) return status;
      }
    };
    Request(url, "cannot write", upload, OnInterrupt::kWait);
  }

  void Remove(const std::string& url) const override {
    const auto client = ClientFor(bucket_);
    Request(
        url, "cannot remove", [&] { return client->DeleteFile(PathOf(url)); }, OnInterrupt::kWait);
  }

  // Without the endpoint, which may differ from machine to machine.
  std::string Canonical(const std::string& url) const override {
    return (bucket_.store == Bucket::Store::kS3 ? "s3://" : "gs://") + PathOf(url);
  }

 private:
  Bucket bucket_;
};

}  // namespace

std::shared_ptr<const FileSystem> ObjectStoreFor(const std::string& url,
                                                 const StorageOptions& storage) {
  // These messages leave out the rest of the URL, which may hold a password or a signature.
  const std::string scheme = url.substr(0, url.find("://"));
  if (scheme != "s3" && scheme != "gs") {
    Fail(Kind::kUnsupported, {}, "{}:// URLs are not supported, only s3:// and gs://", scheme);
  }
  const std::string path = url.substr(scheme.size() + 3);
  const std::string name = path.substr(0, path.find('/'));
  if (name.find_first_of(":@") != std::string::npos) {
    WrongCall(
        "a {}:// URL may hold neither credentials nor a port: use the store's environment "
        "variables, and the storage option `endpoint_url`",
        scheme);
  }
  if (name.empty() || name.find_first_of("*?[") != std::string::npos) {
    Fail(Kind::kInvalidArgument, {url}, "the URL must start with the name of one bucket");
  }
  return std::make_shared<ObjectStore>(
      Bucket{scheme == "s3" ? Bucket::Store::kS3 : Bucket::Store::kGcs, name, storage});
}

}  // namespace recordmill
