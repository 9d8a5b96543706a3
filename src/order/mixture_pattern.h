#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace recordmill {

/// Which table each place of one lane draws from, in a shuffled mixture of order version 2. Saved
/// states depend on it. Immutable.
///
/// The tables are shuffled, and become the leaves of a binary tree. Each node of the tree divides
/// its draws between its two halves by stratified sampling: the draws are cut into as many equal
/// runs as the smaller half is due, and that half gets one draw of each run, at random. With 2 of 8
/// due, `..x.|x...` and `x...|...x` are both possible. So the pattern differs with the key, while
/// any run of places has nearly each table's share.
class MixturePattern {
 public:
  /// Table t gets exactly `counts[t]` of the lane's places.
  MixturePattern(const std::vector<int64_t>& counts, uint64_t key);

  /// Returns the table of a place, and how many places before it draw from that table too.
  std::pair<size_t, int64_t> Draw(int64_t place) const;
  /// How many places before `place`, which may be the lane's size, draw from `table`.
  int64_t DrawsBefore(size_t table, int64_t place) const;

 private:
  /// What the node over the leaves [low, high) does with one of its draws.
  struct Dealt {
    int64_t lower_before;  ///< Of the draws before it, how many go to the lower half.
    bool goes_lower;
  };
  Dealt Deal(size_t low, size_t high, int64_t draw) const;

  uint64_t key_;
  std::vector<size_t> tables_;   // By leaf. Tables without draws have none.
  std::vector<size_t> leaves_;   // By table.
  std::vector<int64_t> before_;  // For each leaf, the draws of those before it; then all draws.
};

}  // namespace recordmill
