#include "layouts/tfds/slices.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "base/fail.h"
#include "base/parse_number.h"

namespace recordmill {
namespace {

[[noreturn]] void Refuse(const std::string& cause) { throw BadData(Kind::kInvalidArgument, cause); }

[[noreturn]] void RefuseForm(std::string_view term) {
  Refuse(fmt::format(
      "split '{}' is not of the form train, train[10:20], train[:90%] or train[2shard]", term));
}

std::string SplitNames(const std::vector<TfdsSplit>& splits) {
  std::vector<std::string> names;
  for (const TfdsSplit& split : splits) names.push_back(split.name);
  return ListNames(names);
}

struct Bound {
  std::optional<double> value;
  std::string unit;
};

Bound ParseBound(std::string_view text, std::string_view term) {
  if (text.empty()) return {};
  const size_t digits = std::min(text.find_first_not_of("-0123456789._"), text.size());
  std::string number(text.substr(0, digits));
  std::erase(number, '_');
  const auto value = ParseNumber<double>(number);
  const std::string unit(text.substr(digits));
  if (!value || std::abs(*value) > 1e18 || !(unit.empty() || unit == "%" || unit == "shard")) {
    RefuseForm(term);
  }
  return {value, unit};
}

/// The record number that a bound stands for; negative ones count from the end.
int64_t Position(const TfdsSplit& split, double value, const std::string& unit,
                 std::string_view term) {
  const int64_t records = split.records();
  if (unit == "%") {
    if (std::abs(value) > 100) Refuse(fmt::format("split '{}' goes past 100%", term));
    // Halves go to the even side, as in Python.
    return std::llrint(value * static_cast<double>(records) / 100.0);
  }
  if (value != std::floor(value)) RefuseForm(term);
  const auto whole = static_cast<int64_t>(value);
  if (unit == "shard") {
    const int64_t shard =
        std::clamp<int64_t>(whole < 0 ? whole + split.shards : whole, 0, split.shards);
    return std::accumulate(split.lengths.begin(), split.lengths.begin() + shard, int64_t{0});
  }
  if (std::abs(whole) > records) {
    Refuse(fmt::format("split '{}' goes past the {} records of '{}'", term, records, split.name));
  }
  return whole;
}

std::pair<int64_t, int64_t> ParseRange(const TfdsSplit& split, std::string_view slice,
                                       std::string_view term) {
  const size_t colon = slice.find(':');
  const Bound from = ParseBound(slice.substr(0, colon), term);
  Bound to;
  if (colon != std::string_view::npos) {
    to = ParseBound(slice.substr(colon + 1), term);
  } else if (from.unit == "shard") {
    to.value = *from.value + 1;
  } else {
    RefuseForm(term);
  }
  if (!from.unit.empty() && !to.unit.empty() && from.unit != to.unit) RefuseForm(term);
  const std::string& unit = from.unit.empty() ? to.unit : from.unit;
  // To TFDS an end at shard 0 is the end of the split, which makes [-1shard] the last shard.
  if (unit == "shard" && to.value == 0.0) to.value.reset();

  const int64_t records = split.records();
  const int64_t begin = from.value ? Position(split, *from.value, unit, term) : 0;
  const int64_t end = to.value ? Position(split, *to.value, unit, term) : records;
  return {begin < 0 ? begin + records : begin, end < 0 ? end + records : end};
}

void AddWhole(const TfdsSplit& split, std::vector<ShardSlice>& out) {
  for (int64_t shard = 0; shard < split.shards; ++shard) {
    out.push_back({&split, shard, 0, split.counted() ? split.lengths[shard] : 0});
  }
}

void AddTerm(const std::vector<TfdsSplit>& splits, std::string_view term,
             std::vector<ShardSlice>& out) {
  const std::string_view name = term.substr(0, term.find('['));
  const auto split = std::ranges::find(splits, name, &TfdsSplit::name);
  if (split == splits.end()) {
    if (term != "all") {
      Refuse(fmt::format("no split '{}'; the splits are: {}", name, SplitNames(splits)));
    }
    for (const TfdsSplit& each : splits) AddWhole(each, out);
    return;
  }
  if (name == term) return AddWhole(*split, out);
  if (!term.ends_with(']')) RefuseForm(term);
  if (!split->counted()) Refuse(fmt::format("split '{}' has no shardLengths to slice by", name));

  const auto [begin, end] =
      ParseRange(*split, term.substr(name.size() + 1, term.size() - name.size() - 2), term);
  int64_t first = 0;
  for (int64_t shard = 0; shard < split->shards; first += split->lengths[shard++]) {
    const int64_t from = std::max<int64_t>(begin - first, 0);
    const int64_t to = std::min(end - first, split->lengths[shard]);
    if (from < to) out.push_back({&*split, shard, from, to});
  }
}

}  // namespace

std::vector<ShardSlice> ResolveTfdsSplit(const std::vector<TfdsSplit>& splits,
                                         std::string_view spec) {
  if (spec.empty() && splits.size() > 1) {
    Refuse(fmt::format("choose a split; the splits are: {}", SplitNames(splits)));
  }
  std::vector<ShardSlice> slices;
  std::string terms(spec.empty() ? "all" : spec);
  std::erase(terms, ' ');
  for (size_t at = 0; at <= terms.size();) {
    const size_t plus = std::min(terms.find('+', at), terms.size());
    AddTerm(splits, std::string_view(terms).substr(at, plus - at), slices);
    at = plus + 1;
  }
  if (slices.empty()) Refuse(fmt::format("split '{}' has no records", terms));
  return slices;
}

}  // namespace recordmill
