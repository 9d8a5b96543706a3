#include "io/growing_file.h"

#include <sys/stat.h>

#include "io/descriptor.h"
#include "io/local.h"

namespace recordmill {
namespace {

constexpr size_t kRemembered = 4 * kKiB;

struct Status {
  FileIdentity identity;
  uint64_t size;
  int64_t changed;
};

int64_t Nanoseconds(const statx_timestamp& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// Of the descriptor if there is one, and else of the path.
std::optional<Status> StatusOf(const std::string& path, std::optional<int> descriptor = {}) {
  struct statx found{};
  if (statx(descriptor.value_or(AT_FDCWD), descriptor ? "" : path.c_str(), AT_EMPTY_PATH,
            STATX_BASIC_STATS | STATX_BTIME, &found) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
    FailFromErrno(path, "cannot look at the file");
  }
  const uint64_t device = uint64_t{found.stx_dev_major} << 32 | found.stx_dev_minor;
  const int64_t birth = (found.stx_mask & STATX_BTIME) != 0 ? Nanoseconds(found.stx_btime) : 0;
  return Status{{device, found.stx_ino, birth}, found.stx_size, Nanoseconds(found.stx_ctime)};
}

size_t ReadSome(const Descriptor& file, const std::string& path, uint64_t offset, void* out,
                size_t size) {
  ssize_t got = 0;
  do {
    got = pread(file.get(), out, size, static_cast<off_t>(offset));
  } while (got < 0 && errno == EINTR);
  if (got < 0) FailFromErrno(path, fmt::format("cannot read at byte {}", offset));
  return got;
}

bool Holds(const Descriptor& file, const std::string& path, uint64_t offset,
           const std::string& expected) {
  std::string found(expected.size(), '\0');
  found.resize(ReadSome(file, path, offset, found.data(), found.size()));
  return found == expected;
}

}  // namespace

std::optional<FileIdentity> FileIdentity::Of(const std::string& path) {
  const std::optional<Status> status = StatusOf(path);
  return status ? std::optional(status->identity) : std::nullopt;
}

std::optional<size_t> GrowingFile::Read(std::span<uint8_t> out) {
  // Opened even when nothing seems new: on NFS, that is what refreshes the size.
  const Descriptor file(
      open(SystemPath(path_, storage_).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (file.get() < 0 && errno == ENOENT) return std::nullopt;
  if (file.get() < 0) FailFromErrno(path_, "cannot open");
  const Status status = StatusOf(path_, file.get()).value();
  if (offset_ == 0) identity_ = status.identity;
  if (status.identity != identity_) {
    Fail(Kind::kChanged, {path_, offset_}, "the file was replaced while it was followed");
  }
  if (status.size < offset_) {
    Fail(Kind::kChanged, {path_, offset_},
         "the file was truncated to {} bytes while it was followed", status.size);
  }
  if (status.size == offset_ && status.changed == checked_at_) return std::nullopt;

  // The comparison comes second, so that it vouches for the file that the new bytes came from.
  const size_t got = ReadSome(file, path_, offset_, out.data(), out.size());
  if (!Holds(file, path_, 0, first_) || !Holds(file, path_, offset_ - last_.size(), last_)) {
    Fail(Kind::kChanged, {path_, offset_},
         "the file was truncated or rewritten while it was followed");
  }
  checked_at_ = status.changed;
  if (got == 0) return std::nullopt;
  Remember(out.first(got));
  return got;
}

void GrowingFile::Remember(Bytes fresh) {
  offset_ += fresh.size();
  first_ += AsText(fresh).substr(0, kRemembered - first_.size());
  last_ += AsText(fresh.last(std::min(fresh.size(), kRemembered)));
  last_.erase(0, last_.size() - std::min(last_.size(), kRemembered));
}

}  // namespace recordmill
