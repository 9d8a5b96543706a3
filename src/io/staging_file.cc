#include "io/staging_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>

#include "base/fail.h"
#include "io/file.h"

namespace recordmill {
namespace {

constexpr size_t kMostHeld = kMiB;

}  // namespace

void WriteAt(int descriptor, Bytes bytes, uint64_t offset, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) FailFromErrno(path, "cannot write");
    bytes = bytes.subspan(written);
    offset += written;
  }
}

StagingFile::StagingFile(std::string folder, std::string path)
    : folder_(std::move(folder)), path_(std::move(path)), owner_(getpid()) {}

StagingFile::~StagingFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!hidden_.empty() && getpid() == owner_) unlink(hidden_.c_str());
}

int StagingFile::Descriptor() {
  if (descriptor_ >= 0) return descriptor_;
  // The name has nothing of the final one, so that no pattern for that matches it.
  std::random_device random;
  const std::string name =
      hidden_.empty()
          ? JoinPath(folder_, fmt::format(".recordmill-{:08x}{:08x}.tmp", random(), random()))
          : hidden_;
  const int flags = O_RDWR | O_CLOEXEC | (hidden_.empty() ? O_CREAT | O_EXCL : 0);
  descriptor_ = open(name.c_str(), flags, 0666);
  if (descriptor_ < 0) FailFromErrno(path_, "cannot create");
  hidden_ = name;
  return descriptor_;
}

void StagingFile::Write(Bytes bytes) {
  if (bytes.size() >= kMostHeld / 4) {
    Spill();
    WriteAt(Descriptor(), bytes, stored_, path_);
    stored_ += bytes.size();
    return;
  }
  if (held_.size() + bytes.size() > kMostHeld) Spill();
  held_.Append(bytes);
}

void StagingFile::Spill() {
  WriteAt(Descriptor(), held_.bytes(), stored_, path_);
  stored_ += held_.size();
  held_.Resize(0);
}

void StagingFile::Sync() {
  Spill();
  held_ = Buffer();
  if (fsync(descriptor_) != 0 || close(std::exchange(descriptor_, -1)) != 0) {
    FailFromErrno(path_, "cannot write");
  }
}

void StagingFile::Lend(const std::function<void(Bytes, Bytes)>& use) {
  if (stored_ == 0) return use({}, held_.bytes());
  void* const start = mmap(nullptr, stored_, PROT_READ, MAP_SHARED, Descriptor(), 0);
  if (start == MAP_FAILED) FailFromErrno(path_, "cannot read back");
  const std::shared_ptr<void> mapping(start, [size = stored_](void* at) { munmap(at, size); });
  close(std::exchange(descriptor_, -1));
  use({static_cast<const uint8_t*>(start), stored_}, held_.bytes());
}

void StagingFile::Rename(const std::string& target) {
  struct stat old{};
  if (stat(target.c_str(), &old) == 0) chmod(hidden_.c_str(), old.st_mode & 0777);
  if (std::rename(hidden_.c_str(), target.c_str()) != 0) FailFromErrno(path_, "cannot create");
  hidden_.clear();
}

bool StagingFile::RenameIfFree(const std::string& target) {
  if (renameat2(AT_FDCWD, hidden_.c_str(), AT_FDCWD, target.c_str(), RENAME_NOREPLACE) == 0) {
    hidden_.clear();
    return true;
  }
  // NFS lacks that flag, but making a link fails on a name that is taken too.
  if (errno != EEXIST && link(hidden_.c_str(), target.c_str()) == 0) return true;
  if (errno == EEXIST) return false;
  Rename(target);
  return true;
}

}  // namespace recordmill
