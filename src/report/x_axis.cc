#include "report/x_axis.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>

#include <cmath>

#include "columns/cast.h"
#include "source/gather.h"

namespace recordmill::report {

std::vector<double> PlacesInColumn(const Dataset& data, const std::string& column,
                                   const std::string& path) {
  const auto schema = data.schema();
  const auto& field = schema->field(FindColumns(*schema, {column}, path)[0]);
  if (!IsNumber(*field->type())) {
    Fail(Kind::kInvalidArgument, {path}, "the x axis needs numbers, and '{}' holds {}", column,
         DescribeType(*field));
  }
  std::vector<double> places(data.size(), NAN);
  ScanChunks(*data.Select({column}).source(), [&](int64_t first, const Gathered& rows) {
    const arrow::DoubleArray values(CastValues(rows.batch->column_data(0), arrow::float64()));
    rows.ForEachRow([&](int64_t row, int64_t asked) {
      if (values.IsValid(row)) places[first + asked] = values.Value(row);
    });
  });
  double latest = NAN;
  for (double& place : places) {
    if (std::isfinite(place)) latest = place;
    place = latest;
  }
  if (!places.empty() && std::isnan(latest)) {
    Fail(Kind::kInvalidArgument, {path}, "this run has no value of '{}' to plot against", column);
  }
  return places;
}

PlacesInTag::PlacesInTag(const Dataset& scalars, const std::string& tag) : tag_(tag) {
  ScanChunks(*scalars.source(), [&](int64_t /*first*/, const Gathered& rows) {
    const auto& columns = rows.batch->column_data();
    const arrow::LargeStringArray tags(columns[1]);
    for (int64_t i = 0; i < tags.length(); ++i) {
      if (tags.GetView(i) != tag || columns[2]->IsNull(i) || columns[3]->IsNull(i)) continue;
      const double value = columns[3]->GetValues<double>(1)[i];
      if (!std::isfinite(value)) continue;
      const std::string run(AsText(BytesAt(*columns[0], i)));
      runs_[run][columns[2]->GetValues<int64_t>(1)[i]] = value;
    }
  });
}

double PlacesInTag::At(std::string_view run, int64_t step, const std::string& path) const {
  const auto found = runs_.find(run);
  if (found == runs_.end()) {
    Fail(Kind::kInvalidArgument, {path}, "the run '{}' has no column or tag '{}' to plot against",
         run, tag_);
  }
  const auto after = found->second.upper_bound(step);
  return after == found->second.begin() ? NAN : std::prev(after)->second;
}

}  // namespace recordmill::report
