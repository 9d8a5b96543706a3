#pragma once

#include <span>
#include <string>
#include <vector>

#include "recordmill/flame.h"

namespace recordmill::report {

/// Chooses the flame frames of one run that go into the page. It keeps all of them while they fit.
/// After that it keeps the slowest of each stretch of frames, which is the one whose bar is drawn.
class FlameSample {
 public:
  explicit FlameSample(size_t most_scopes) : most_scopes_(most_scopes) {}

  /// Frames must be added in order. `time` is the frame's duration, and `x` its position on the
  /// axis.
  void Add(std::span<const Scope> scopes, double time, double x);

  bool empty() const { return frames_.empty(); }
  std::string ToJson() const;

 private:
  struct KeptScope {
    std::string name;
    std::string detail;
    int32_t thread;
    int32_t depth;
    uint64_t start;  // From the frame's earliest.
    int64_t duration;
  };
  struct Frame {
    int64_t row;
    double time;
    double x;
    std::vector<KeptScope> scopes;
  };

  /// Returns whether to keep this frame. If so, it drops the faster frame of the same stretch.
  bool MakeRoom(int64_t row, double time);
  void Keep(Frame frame);

  size_t most_scopes_;
  size_t scopes_ = 0;
  int64_t stride_ = 1;
  std::vector<Frame> frames_;
  std::vector<std::string> threads_;
};

}  // namespace recordmill::report
