#pragma once

namespace recordmill {

/// While one lives, Warn() on this thread does nothing. It is for work that is repeated many
/// times per second, and whose warnings were already given the first time.
class MutedWarnings {
 public:
  MutedWarnings() { ++depth_; }
  MutedWarnings(const MutedWarnings&) = delete;
  MutedWarnings& operator=(const MutedWarnings&) = delete;
  ~MutedWarnings() { --depth_; }

  static bool active() { return depth_ > 0; }

 private:
  static inline thread_local int depth_ = 0;
};

}  // namespace recordmill
