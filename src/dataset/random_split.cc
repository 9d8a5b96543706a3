#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include <cmath>
#include <numeric>

#include "base/permutation.h"
#include "base/status.h"
#include "recordmill/dataset.h"
#include "source/gather.h"
#include "views/distinct_keys.h"
#include "views/subset.h"

namespace recordmill {
namespace {

/// Returns bytes that are equal for two rows exactly if their values are equal.
std::string GroupKey(const arrow::ArrayData& values, int64_t row) {
  if (!values.IsValid(row)) return {};
  const arrow::Type::type id = values.type->id();
  if (arrow::is_base_binary_like(id)) return "=" + std::string(AsText(BytesAt(values, row)));
  if (arrow::is_primitive(id) && id != arrow::Type::BOOL) {
    const int width = values.type->byte_width();
    std::string key(values.GetValues<char>(1, (values.offset + row) * width), width);
    // -0.0 equals 0.0.
    if (arrow::is_floating(id) && key == std::string(width - 1, '\0') + '\x80') key.back() = 0;
    return key;
  }
  return "=" + Unwrap(arrow::MakeArray(values.Slice(row, 1))->GetScalar(0))->ToString();
}

/// Fills `groups` with each row's group, or -1 for a row that was skipped, and returns the number
/// of groups. They are numbered in the order of their keys, so the order of the files does not
/// matter.
int64_t NumberGroups(const Source& column, std::vector<int64_t>& groups) {
  groups.assign(column.num_rows(), -1);
  DistinctKeys seen;
  ScanChunks(column, [&](int64_t first, const Gathered& part) {
    const ArrayPtr values = part.batch->column_data(0);
    part.ForEachRow([&](int64_t row, int64_t asked) {
      groups[first + asked] = seen.Add(GroupKey(*values, row));
    });
  });
  std::vector<std::pair<std::string_view, int64_t>> sorted;
  sorted.reserve(seen.size());
  for (int64_t group = 0; group < seen.size(); ++group)
    sorted.emplace_back(seen.KeyOf(group), group);
  SortInterruptibly(sorted);
  std::vector<int64_t> place(sorted.size());
  for (int64_t i = 0; i < std::ssize(sorted); ++i) {
    CheckInterruptAt(i);
    place[sorted[i].second] = i;
  }
  for (size_t row = 0; row < groups.size(); ++row) {
    CheckInterruptAt(row);
    if (groups[row] >= 0) groups[row] = place[groups[row]];
  }
  return std::ssize(sorted);
}

}  // namespace

std::vector<Dataset> Dataset::RandomSplit(const std::vector<double>& fractions, uint64_t seed,
                                          const std::string& by) const {
  const double sum = std::accumulate(fractions.begin(), fractions.end(), 0.0);
  if (!(std::abs(sum - 1) < 1e-6) || std::ranges::min(fractions) < 0) {
    WrongCall("the fractions have to be at least 0 and add up to 1, not to {}", sum);
  }
  std::vector<int64_t> groups;
  const int64_t count = by.empty() ? size() : NumberGroups(*Select({by}).source(), groups);
  // Part i gets the groups whose shuffled numbers lie from ends[i - 1] up to ends[i].
  std::vector<uint64_t> ends;
  double so_far = 0;
  for (const double fraction : fractions) {
    so_far += fraction;
    ends.push_back(std::llround(so_far / sum * static_cast<double>(count)));
  }
  const Permutation shuffled(count, HashText(seed, "split"));
  std::vector<std::vector<int64_t>> rows(fractions.size());
  for (int64_t row = 0, end = size(); row < end; ++row) {
    CheckInterruptAt(row);
    const int64_t group = by.empty() ? row : groups[row];
    if (group < 0) continue;
    const size_t part = std::ranges::upper_bound(ends, shuffled(group)) - ends.begin();
    rows[part].push_back(row);
  }
  std::vector<Dataset> parts;
  for (std::vector<int64_t>& part : rows) parts.emplace_back(SubsetOf(source_, std::move(part)));
  return parts;
}

}  // namespace recordmill
