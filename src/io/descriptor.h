#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string>

#include "base/fail.h"

namespace recordmill {

/// Owns a file descriptor, and closes it.
class Descriptor {
 public:
  /// Opens `system_path`. An error names `path`, which is how the user wrote it.
  Descriptor(const std::string& system_path, int flags, const std::string& path)
      : fd_(open(system_path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (fd_ < 0) FailFromErrno(path, "cannot open");
  }
  /// Takes over the result of a system call, which may be -1.
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }

 private:
  int fd_;
};

}  // namespace recordmill
