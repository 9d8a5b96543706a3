#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string>

#include "base/fail.h"

namespace recordmill {

/// An open file descriptor.
class Descriptor {
 public:
  /// A failure names `path`, which is how the user wrote `system_path`.
  Descriptor(const std::string& system_path, int flags, const std::string& path)
      : fd_(open(system_path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (fd_ < 0) FailFromErrno(path, "cannot open");
  }
  /// Takes ownership.
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(fd_); }

  int get() const { return fd_; }

 private:
  int fd_;
};

}  // namespace recordmill
