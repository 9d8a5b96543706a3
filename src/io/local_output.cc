#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <optional>

#include "base/fail.h"
#include "io/descriptor.h"
#include "io/known_content.h"
#include "io/local.h"
#include "io/output.h"
#include "io/staging_file.h"

namespace recordmill {
namespace {

// Past links, so that they survive.
std::string Resolve(const std::string& path, const StorageOptions& storage) {
  std::error_code error;
  std::string resolved = std::filesystem::weakly_canonical(SystemPath(path, storage), error);
  if (error) Fail(Kind::kIo, {path}, "cannot create: {}", error.message());
  return resolved;
}

// A published file that this writer is about to change. It stays locked against other writers,
// and bytes that are added in place are taken back unless they are kept.
class LockedFile {
 public:
  // Null if there is no file.
  static std::unique_ptr<LockedFile> Open(const std::string& target, const std::string& path) {
    const int descriptor = open(target.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0 && errno == ENOENT) return nullptr;
    // A file that has been made read-only can still be renamed or replaced.
    const int cause = errno;
    auto file = std::make_unique<LockedFile>(
        descriptor >= 0 ? descriptor : open(target.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC),
        path);
    file->write_error_ = descriptor >= 0 ? 0 : cause;
    // Waiting would be no use, since the holder is changing the file. Other failures come from
    // file systems without locks, where the comparison of the content has to do.
    if (flock(file->descriptor_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      FailFromOtherWriter(path);
    }
    return file;
  }

  LockedFile(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  LockedFile(const LockedFile&) = delete;
  LockedFile& operator=(const LockedFile&) = delete;
  ~LockedFile() {
    if (size_before_) std::ignore = ftruncate(descriptor_.get(), static_cast<off_t>(*size_before_));
    // A forked child may hold a copy of the descriptor, so closing it would not do.
    flock(descriptor_.get(), LOCK_UN);
  }

  void Append(StagingFile& bytes, uint64_t size, bool sync) {
    errno = write_error_;
    if (write_error_ != 0) FailFromErrno(path_, "cannot open");
    size_before_ = size;
    bytes.Lend([&](Bytes stored, Bytes held) {
      WriteAt(descriptor_.get(), stored, size, path_);
      WriteAt(descriptor_.get(), held, size + stored.size(), path_);
    });
    if (sync && fsync(descriptor_.get()) != 0) FailFromErrno(path_, "cannot write");
  }
  void Keep() { size_before_.reset(); }

 private:
  Descriptor descriptor_;
  std::string path_;
  int write_error_ = 0;
  std::optional<uint64_t> size_before_;
};

// A file is first published by rename. Without a trailer it then grows in place, as readers that
// follow it need; with one, each publication is a new copy.
class LocalOutput final : public Output {
 public:
  // `extended` is the file to grow in place, or null for a new one.
  LocalOutput(const std::string& path, const StorageOptions& storage, const File* extended)
      : disk_(LocalFileSystem(storage)),
        path_(path),
        target_(Resolve(path, storage)),
        pending_(NewStagingFile()),
        grows_(extended != nullptr),
        published_(grows_) {
    if (extended != nullptr) {
      written_ = KnownContent(*extended);
      on_disk_ = written_;
    } else {
      pending_->Spill();  // A missing or read-only folder should fail now, not after the work.
    }
  }

  void Expect(const File* existing) override {
    on_disk_ = existing != nullptr ? KnownContent(*existing) : KnownContent();
  }

  void Write(Bytes bytes) override {
    pending_->Write(bytes);
    written_.Add(bytes);
  }

  void Stage(Bytes trailer, bool last) override {
    if (!trailer.empty() && !last) return StageCopy(trailer);
    Write(trailer);
    staged_content_ = written_;
    std::unique_ptr<StagingFile> bytes = std::exchange(pending_, NewStagingFile());
    if (std::exchange(grows_, true)) {
      locked_ = LockedFile::Open(target_, path_);
      Confirm();
      if (!locked_) FailFromOtherWriter(path_);
      locked_->Append(*bytes, on_disk_->size(), last);
    } else {
      bytes->Sync();
      staged_ = std::move(bytes);
    }
  }

  void Publish(const std::string& path) override {
    if (staged_) {
      if (!published_) Retarget(path);
      PutStagedFile();
    } else if (locked_) {
      locked_->Keep();
      // A writer that replaces the file takes no lock, and may have done so since Stage().
      if (!staged_content_.IsAt(*disk_, target_)) FailFromOtherWriter(path_);
    } else {
      Confirm();  // Only the name is left to change.
    }
    published_ = true;
    const std::string before = target_;
    Retarget(path);
    if (target_ != before && std::rename(before.c_str(), target_.c_str()) != 0) {
      FailFromErrno(path, "cannot create");
    }
    on_disk_ = staged_content_;
    on_disk_->NoteVersion(*disk_, target_);
    locked_.reset();
  }

  void Confirm() const override {
    if (!on_disk_->IsAt(*disk_, target_)) FailFromOtherWriter(path_);
  }

 private:
  std::unique_ptr<StagingFile> NewStagingFile() const {
    return std::make_unique<StagingFile>(FolderOf(target_), path_);
  }

  void StageCopy(Bytes trailer) {
    staged_ = NewStagingFile();
    pending_->Lend([&](Bytes stored, Bytes held) {
      for (const Bytes part : {stored, held, trailer}) staged_->Write(part);
    });
    staged_->Sync();
    staged_content_ = written_;
    staged_content_.Add(trailer);
  }

  // The staged file is whole, so nothing is lost with an earlier one that is gone.
  void PutStagedFile() {
    const std::unique_ptr<StagingFile> file = std::move(staged_);
    if (on_disk_) {
      locked_ = LockedFile::Open(target_, path_);
      if (!locked_) {
        if (!file->RenameIfFree(target_)) FailFromOtherWriter(path_);
        return;
      }
      Confirm();
    }
    file->Rename(target_);
  }

  void Retarget(const std::string& path) {
    if (path != path_) target_ = JoinPath(FolderOf(target_), BaseName(path));
    path_ = path;
  }

  std::shared_ptr<const FileSystem> disk_;
  std::string path_;                      // As the user wrote it.
  std::string target_;                    // Absolute.
  std::unique_ptr<StagingFile> pending_;  // Written, but not yet staged.
  // Between Stage() and Publish(), one of these two is set: a whole new file, or the grown one.
  std::unique_ptr<StagingFile> staged_;
  std::unique_ptr<LockedFile> locked_;
  bool grows_;  // Whether the next Stage() adds to the file in place.
  bool published_;

  KnownContent written_;
  KnownContent staged_content_;
  std::optional<KnownContent> on_disk_;  // What is at `target_`. Unset: it may be anything.
};

// A pipe or a device cannot be replaced, and takes the bytes as they come.
class DeviceOutput final : public Output {
 public:
  DeviceOutput(const std::string& path, const StorageOptions& storage)
      : path_(path), stream_(std::fopen(SystemPath(path, storage).c_str(), "we"), std::fclose) {
    if (!stream_) FailFromErrno(path, "cannot open");
  }

  void Write(Bytes bytes) override {
    if (!bytes.empty() && std::fwrite(bytes.data(), bytes.size(), 1, stream_.get()) != 1) {
      FailFromErrno(path_, "cannot write");
    }
  }
  void Stage(Bytes trailer, bool last) override {
    if (last) Write(trailer);
    if (std::fflush(stream_.get()) != 0) FailFromErrno(path_, "cannot write");
    if (last) stream_.reset();
  }
  void Publish(const std::string& /*path*/) override {}

 private:
  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream_;
};

void RequireWritable(const std::string& path, const StorageOptions& storage) {
  if (access(SystemPath(path, storage).c_str(), W_OK) != 0) FailFromErrno(path, "cannot write");
}

}  // namespace

std::unique_ptr<Output> CreateLocalOutput(const std::string& path, const StorageOptions& storage) {
  if (path == "-") WrongCall("the output must be a file's name; for a pipe, that is /dev/stdout");
  struct stat status{};
  const bool exists = stat(SystemPath(path, storage).c_str(), &status) == 0;
  RefuseFolderName(path, exists && S_ISDIR(status.st_mode));
  if (exists && !S_ISREG(status.st_mode)) return std::make_unique<DeviceOutput>(path, storage);
  if (exists) RequireWritable(path, storage);
  return std::make_unique<LocalOutput>(path, storage, nullptr);
}

std::unique_ptr<Output> ExtendLocalFile(const FileInfo& info, const StorageOptions& storage) {
  RequireWritable(info.path, storage);
  const auto existing = LocalFileSystem(storage)->Open(info, false);
  return std::make_unique<LocalOutput>(info.path, storage, existing.get());
}

}  // namespace recordmill
