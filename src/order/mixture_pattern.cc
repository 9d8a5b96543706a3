#include "order/mixture_pattern.h"

#include <cassert>

#include "base/permutation.h"

namespace recordmill {
namespace {

constexpr size_t kNoLeaf = SIZE_MAX;

/// a * b / c, rounded down.
int64_t Scale(int64_t a, int64_t b, int64_t c) {
  return static_cast<int64_t>(static_cast<__uint128_t>(a) * b / static_cast<uint64_t>(c));
}

}  // namespace

MixturePattern::MixturePattern(const std::vector<int64_t>& counts, uint64_t key)
    : key_(key), leaves_(counts.size(), kNoLeaf), before_{0} {
  const Permutation shuffled(counts.size(), key);
  for (size_t i = 0; i < counts.size(); ++i) {
    const size_t table = shuffled(i);
    if (counts[table] == 0) continue;
    leaves_[table] = tables_.size();
    tables_.push_back(table);
    before_.push_back(before_.back() + counts[table]);
  }
}

MixturePattern::Dealt MixturePattern::Deal(size_t low, size_t high, int64_t draw) const {
  const size_t middle = (low + high) / 2;
  const int64_t all = before_[high] - before_[low];
  const int64_t lower = before_[middle] - before_[low];
  // DrawsBefore() may ask about the end.
  if (draw == all) return {lower, false};
  const int64_t fewer = std::min(lower, all - lower);

  // Run r starts at draw r * all / fewer, rounded down. With 3 of 8 due, the runs start at 0, 2 and
  // 5, and draw 4 is in run (5 * 3 - 1) / 8 = 1.
  const auto run = static_cast<int64_t>((static_cast<__uint128_t>(draw + 1) * fewer - 1) / all);
  const int64_t begin = Scale(run, all, fewer);
  const int64_t end = Scale(run + 1, all, fewer);
  assert(begin <= draw && draw < end);
  // No two nodes have the same middle, so each has random numbers of its own.
  const uint64_t chance = HashCombine(key_ + middle, run);
  const int64_t chosen =
      begin + static_cast<int64_t>(static_cast<__uint128_t>(chance) * (end - begin) >> 64);

  const int64_t fewer_before = run + (chosen < draw ? 1 : 0);
  if (fewer == lower) return {fewer_before, chosen == draw};
  return {draw - fewer_before, chosen != draw};
}

std::pair<size_t, int64_t> MixturePattern::Draw(int64_t place) const {
  assert(place >= 0 && place < before_.back());
  size_t low = 0;
  for (size_t high = tables_.size(); high - low > 1;) {
    const Dealt dealt = Deal(low, high, place);
    if (dealt.goes_lower) {
      place = dealt.lower_before;
      high = (low + high) / 2;
    } else {
      place -= dealt.lower_before;
      low = (low + high) / 2;
    }
  }
  return {tables_[low], place};
}

int64_t MixturePattern::DrawsBefore(size_t table, int64_t place) const {
  const size_t leaf = leaves_[table];
  if (leaf == kNoLeaf) return 0;
  for (size_t low = 0, high = tables_.size(); high - low > 1;) {
    const int64_t lower_before = Deal(low, high, place).lower_before;
    const size_t middle = (low + high) / 2;
    if (leaf < middle) {
      place = lower_before;
      high = middle;
    } else {
      place -= lower_before;
      low = middle;
    }
  }
  return place;
}

}  // namespace recordmill
