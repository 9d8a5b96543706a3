#include "report/series.h"

#include <algorithm>
#include <cmath>

namespace recordmill::report {

void Series::Stretch::Merge(const Stretch& later) {
  if (later.finite > 0) {
    if (finite == 0 || later.least.value < least.value) least = later.least;
    if (finite == 0 || later.greatest.value > greatest.value) greatest = later.greatest;
  }
  if (first_not_finite.index < 0) first_not_finite = later.first_not_finite;
  sum += later.sum;
  finite += later.finite;
}

void Series::Add(double x, double value) {
  last_ = {count_, x, value};
  if (count_ == 0) first_ = last_;
  if (count_ == std::ssize(stretches_) * stride_) {
    Thin(kMostStretches - 1);
    stretches_.emplace_back();
  }
  stretches_.back().Merge(std::isfinite(value) ? Stretch{last_, last_, {}, value, 1}
                                               : Stretch{{}, {}, last_});
  ++count_;
}

void Series::Thin(size_t stretches) {
  for (; stretches_.size() > stretches; stride_ *= 2) {
    for (size_t i = 0; i < stretches_.size(); ++i) {
      if (i % 2 == 0) {
        stretches_[i / 2] = stretches_[i];
      } else {
        stretches_[i / 2].Merge(stretches_[i]);
      }
    }
    stretches_.resize((stretches_.size() + 1) / 2);
  }
}

std::vector<Series::Point> Series::Points() const {
  std::vector<Point> points{first_, last_};
  for (const Stretch& stretch : stretches_) {
    points.insert(points.end(), {stretch.least, stretch.greatest, stretch.first_not_finite});
  }
  std::erase_if(points, [](const Point& point) { return point.index < 0; });
  std::ranges::sort(points, {}, &Point::index);
  points.erase(std::ranges::unique(points, {}, &Point::index).begin(), points.end());
  return points;
}

void Series::Write(JsonObject& out) const {
  const std::vector<Point> points = Points();
  out.Number("count", static_cast<double>(count_)).Number("stride", static_cast<double>(stride_));
  out.Add("x", JsonList(points, [](const Point& point) { return JsonNumber(point.x); }));
  out.Add("y", JsonList(points, [](const Point& point) { return JsonNumber(point.value); }));
  if (stride_ == 1) return;
  out.Add("mean", JsonList(points, [&](const Point& point) {
            const Stretch& stretch = stretches_[point.index / stride_];
            return RoughNumber(stretch.sum / static_cast<double>(stretch.finite));
          }));
}

}  // namespace recordmill::report
