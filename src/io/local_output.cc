#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <optional>

#include "base/fail.h"
#include "io/output.h"
#include "io/staging_file.h"

namespace recordmill {
namespace {

// Absolute, in case the working directory changes, and past links, so that they survive.
std::string Resolve(const std::string& path) {
  std::error_code error;
  std::string resolved =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  if (error) Fail(Kind::kIo, {path}, "cannot create: {}", error.message());
  return resolved;
}

// Bytes added in place to a published file. They are taken back unless kept.
class Growth {
 public:
  Growth(const std::string& target, uint64_t size, std::string path)
      : path_(std::move(path)),
        descriptor_(open(target.c_str(), O_WRONLY | O_CLOEXEC)),
        kept_(size),
        end_(size) {
    if (descriptor_ < 0) FailFromErrno(path_, "cannot open");
  }
  Growth(const Growth&) = delete;
  Growth& operator=(const Growth&) = delete;
  ~Growth() {
    if (end_ != kept_) std::ignore = ftruncate(descriptor_, static_cast<off_t>(kept_));
    flock(descriptor_, LOCK_UN);
    close(descriptor_);
  }

  void Add(StagingFile& bytes, bool sync) {
    flock(descriptor_, LOCK_EX);
    if (lseek(descriptor_, 0, SEEK_END) != static_cast<off_t>(end_)) {
      Fail(Kind::kChanged, {path_}, "something else has written to the file meanwhile");
    }
    const uint64_t start = std::exchange(end_, end_ + bytes.size());
    bytes.Lend([&](Bytes stored, Bytes held) {
      WriteAt(descriptor_, stored, start, path_);
      WriteAt(descriptor_, held, start + stored.size(), path_);
    });
    if (sync && fsync(descriptor_) != 0) FailFromErrno(path_, "cannot write");
  }
  uint64_t Keep() { return kept_ = end_; }

 private:
  std::string path_;
  int descriptor_;
  uint64_t kept_;
  uint64_t end_;
};

// A file is first published by rename. Without a trailer it then grows in place, as readers that
// follow it need; with one, each publication is a new copy.
class LocalOutput final : public Output {
 public:
  LocalOutput(const std::string& path, std::optional<uint64_t> existing_size)
      : path_(path), target_(Resolve(path)), size_in_place_(existing_size) {
    pending_ = NewStagingFile();
    // A missing or read-only folder should fail now, not after the work.
    if (!existing_size) pending_->Spill();
    published_ = existing_size.has_value();
  }

  void Write(Bytes bytes) override { pending_->Write(bytes); }

  void Stage(Bytes trailer, bool last) override {
    if (!trailer.empty() && !last) {
      staged_ = NewStagingFile();
      pending_->Lend([&](Bytes stored, Bytes held) {
        for (const Bytes part : {stored, held, trailer}) staged_->Write(part);
      });
      return staged_->Sync();
    }
    pending_->Write(trailer);
    std::unique_ptr<StagingFile> bytes = std::exchange(pending_, NewStagingFile());
    if (!size_in_place_) {
      bytes->Sync();
      size_in_place_ = bytes->size();
      staged_ = std::move(bytes);
      return;
    }
    growth_.emplace(target_, *size_in_place_, path_);
    growth_->Add(*bytes, last);
  }

  void Publish(const std::string& path) override {
    if (staged_ && !published_) Retarget(path);
    if (staged_) std::exchange(staged_, nullptr)->Rename(target_);
    if (growth_) size_in_place_ = growth_->Keep();
    growth_.reset();
    published_ = true;
    const std::string before = target_;
    Retarget(path);
    if (target_ != before && std::rename(before.c_str(), target_.c_str()) != 0) {
      FailFromErrno(path, "cannot create");
    }
  }

 private:
  std::unique_ptr<StagingFile> NewStagingFile() const {
    return std::make_unique<StagingFile>(FolderOf(target_), path_);
  }
  void Retarget(const std::string& path) {
    if (path != path_) target_ = JoinPath(FolderOf(target_), BaseName(path));
    path_ = path;
  }

  std::string path_;
  std::string target_;
  std::optional<uint64_t> size_in_place_;
  bool published_ = false;
  std::unique_ptr<StagingFile> pending_;
  std::unique_ptr<StagingFile> staged_;
  std::optional<Growth> growth_;
};

// A pipe or a device cannot be replaced, and takes the bytes as they come.
class DeviceOutput final : public Output {
 public:
  explicit DeviceOutput(const std::string& path)
      : path_(path), stream_(std::fopen(path.c_str(), "we"), std::fclose) {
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

void RequireWritable(const std::string& path) {
  if (access(path.c_str(), W_OK) != 0) FailFromErrno(path, "cannot write");
}

}  // namespace

std::unique_ptr<Output> CreateLocalOutput(const std::string& path) {
  if (path == "-") WrongCall("the output must be a file's name; for a pipe, that is /dev/stdout");
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  RefuseFolderName(path, exists && S_ISDIR(status.st_mode));
  if (exists && !S_ISREG(status.st_mode)) return std::make_unique<DeviceOutput>(path);
  if (exists) RequireWritable(path);
  return std::make_unique<LocalOutput>(path, std::nullopt);
}

std::unique_ptr<Output> ExtendLocalFile(const FileInfo& info) {
  RequireWritable(info.path);
  return std::make_unique<LocalOutput>(info.path, info.size);
}

}  // namespace recordmill
