#pragma once

#include <span>
#include <string>
#include <vector>

#include "recordmill/flame.h"

namespace recordmill::report {

/// The flame frames of one run that go into the page: all of them while they fit, and then the
/// slowest of each stretch of frames, which is the one whose bar is drawn.
class FlameSample {
 public:
  explicit FlameSample(size_t most_scopes) : most_scopes_(most_scopes) {}

  /// Frames come in order. `time` ranks them, and `x` is their place on the page's axis.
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

  /// Whether a frame is to be kept; drops the one that it beats.
  bool MakeRoom(int64_t row, double time);
  void Keep(Frame frame);

  size_t most_scopes_;
  size_t scopes_ = 0;
  int64_t stride_ = 1;
  std::vector<Frame> frames_;
  std::vector<std::string> threads_;
};

}  // namespace recordmill::report
