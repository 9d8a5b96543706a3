#include "recordmill/statistics.h"

#include <algorithm>
#include <cmath>

#include "base/quantile_sketch.h"
#include "base/threads.h"
#include "columns/cast.h"
#include "images/column.h"
#include "source/gather.h"

namespace recordmill {
namespace {

/// The quantile sketches of one column together hold about this many values per level, within the
/// two bounds below. The budget is per column, so that estimates do not depend on the other
/// columns.
constexpr int64_t kSketchedValues = 1 << 18;
constexpr int64_t kLeastCapacity = 256;
constexpr int64_t kMostCapacity = 8192;
constexpr int64_t kLongestAxis = 1 << 16;

/// The running figures for one position on a column's last axis.
class Accumulator {
 public:
  explicit Accumulator(size_t capacity) : sketch_(capacity) {}

  /// Returns false if the value is left out because it is not finite.
  bool Add(double value) {
    if (!std::isfinite(value)) {
      ++not_finite_;
      return false;
    }
    // Welford's method: a sum of squares would lose a small spread around a large mean.
    ++count_;
    const double distance = value - mean_;
    mean_ += distance / static_cast<double>(count_);
    squares_ += distance * (value - mean_);
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
    sketch_.Add(value);
    return true;
  }

  NumberStatistics Finish(const std::vector<double>& fractions) const {
    std::vector<double> quantiles = sketch_.Quantiles(fractions);
    if (count_ == 0) return {not_finite_, NAN, NAN, NAN, NAN, std::move(quantiles)};
    for (size_t i = 0; i < fractions.size(); ++i) {
      if (fractions[i] == 0) quantiles[i] = min_;
      if (fractions[i] == 1) quantiles[i] = max_;
    }
    const double deviation = std::sqrt(squares_ / static_cast<double>(count_));
    return {not_finite_, mean_, deviation, min_, max_, std::move(quantiles)};
  }

 private:
  int64_t count_ = 0;
  int64_t not_finite_ = 0;
  double mean_ = 0;
  // The sum of the squared distances from the mean.
  double squares_ = 0;
  double min_ = INFINITY;
  double max_ = -INFINITY;
  QuantileSketch sketch_;
};

class ColumnAccumulator {
 public:
  explicit ColumnAccumulator(const arrow::Field& field) : result_{field.name()} {
    const TypePtr element = ElementType(field.type());
    if (!IsNumber(*element) && element->id() != arrow::Type::NA) {
      WrongCall("column '{}' holds {}, and statistics need dense numbers", field.name(),
                DescribeType(field));
    }
    const std::vector<int64_t> shape = ShapeOf(field.type());
    result_.by_last_axis = !shape.empty() && shape.back() != Feature::kVarying;
    const int64_t width = result_.by_last_axis ? shape.back() : 1;
    if (width > kLongestAxis) {
      Fail(Kind::kLimit, {},
           "column '{}' has {} places on its last axis, and statistics take up to {}; declare a "
           "shape with a shorter one",
           field.name(), width, kLongestAxis);
    }
    const int64_t capacity =
        std::clamp(kSketchedValues / std::max<int64_t>(width, 1), kLeastCapacity, kMostCapacity);
    places_.assign(width, Accumulator(capacity / 2 * 2));
  }

  void Add(const ArrayPtr& column) {
    if (ElementType(column->type)->id() != arrow::Type::NA) AddRange(column, 0, column->length);
  }

  ColumnStatistics Finish(const std::vector<double>& fractions) {
    for (const Accumulator& place : places_) result_.entries.push_back(place.Finish(fractions));
    return std::move(result_);
  }

 private:
  /// Descends into each run of lists that are not null. The items under a null list are arbitrary.
  void AddRange(const ArrayPtr& array, int64_t begin, int64_t end) {
    if (array->child_data.empty()) {
      AddValues(array, begin, end);
      return;
    }
    while (begin < end) {
      int64_t stop = begin;
      while (stop < end && array->IsValid(stop)) ++stop;
      if (stop > begin) {
        AddRange(array->child_data[0], ListOffset(*array, begin), ListOffset(*array, stop));
      }
      begin = stop + 1;
    }
  }

  /// The range must start and end at the boundary of a vector along the last axis.
  void AddValues(const ArrayPtr& array, int64_t begin, int64_t end) {
    // A chunk of decoded images would take eight times its size as doubles.
    const int64_t width = std::ssize(places_);
    const int64_t piece = width * CeilDiv(kLongestAxis, std::max<int64_t>(width, 1));
    for (; begin < end; begin += piece) {
      CheckInterrupt();
      const ArrayPtr values =
          CastValues(array->Slice(begin, std::min(piece, end - begin)), arrow::float64());
      const auto* numbers = values->GetValues<double>(1);
      for (int64_t at = 0; at < values->length;) {
        bool counts = false;
        for (Accumulator& place : places_) {
          if (values->IsValid(at)) counts |= place.Add(numbers[at]);
          ++at;
        }
        if (counts) ++result_.count;
      }
    }
  }

  ColumnStatistics result_;
  std::vector<Accumulator> places_;
};

}  // namespace

std::vector<std::string> ColumnsOfNumbers(const Dataset& data) {
  std::vector<std::string> names;
  for (const auto schema = data.schema(); const auto& field : schema->fields()) {
    if (IsNumber(*ElementType(field->type())) && !HasPixelFormat(*field)) {
      names.push_back(field->name());
    }
  }
  return names;
}

std::vector<ColumnStatistics> ComputeStatistics(const Dataset& data,
                                                const std::vector<std::string>& columns,
                                                const std::vector<double>& quantiles) {
  for (const double fraction : quantiles) {
    if (!(fraction >= 0 && fraction <= 1)) WrongCall("a quantile is from 0 to 1, not {}", fraction);
  }
  const Dataset selected = data.Select(columns);
  std::vector<ColumnAccumulator> accumulators;
  for (const auto schema = selected.schema(); const auto& field : schema->fields()) {
    accumulators.emplace_back(*field);
  }
  if (accumulators.empty()) return {};
  ScanChunks(*selected.source(), [&](int64_t /*first*/, const Gathered& rows) {
    ParallelFor(accumulators.size(), AvailableCores(), [&](size_t column) {
      accumulators[column].Add(rows.batch->column_data()[column]);
    });
  });
  std::vector<ColumnStatistics> results;
  for (ColumnAccumulator& column : accumulators) results.push_back(column.Finish(quantiles));
  return results;
}

}  // namespace recordmill
