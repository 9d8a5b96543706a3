#pragma once

#include <cstdint>
#include <vector>

#include "report/json.h"

namespace recordmill::report {

/// One metric of one run, thinned as it grows in such a way that its plot looks the same. Of each
/// stretch of stride() values it keeps the least, the greatest, the first that is not finite, and
/// the mean.
class Series {
 public:
  static constexpr size_t kMostStretches = 4096;

  struct Point {
    int64_t index = -1;  ///< Among all values added.
    double x = 0;
    double value = 0;
  };

  void Add(double x, double value);
  /// Doubles the stride until there are at most this many stretches.
  void Thin(size_t stretches);

  int64_t count() const { return count_; }
  int64_t stride() const { return stride_; }
  size_t stretches() const { return stretches_.size(); }
  /// The values kept, in order. The first and the last are among them.
  std::vector<Point> Points() const;
  /// Adds `count`, `stride`, `x`, `y` and, if thinned, the `mean` around each point.
  void Write(JsonObject& out) const;

 private:
  struct Stretch {
    void Merge(const Stretch& later);

    Point least;
    Point greatest;
    Point first_not_finite;
    double sum = 0;
    int64_t finite = 0;
  };

  std::vector<Stretch> stretches_;
  int64_t stride_ = 1;
  int64_t count_ = 0;
  Point first_;
  Point last_;
};

}  // namespace recordmill::report
