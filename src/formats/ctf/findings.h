#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace recordmill::ctf {

/// How a stream looks, told from its punctuation.
struct StreamFigures {
  std::string name{};
  uint64_t sequences = 0;  ///< That have a sample of it.
  uint64_t samples = 0;
  uint64_t items = 0;
  uint64_t colons = 0;
  // Of sound samples alone.
  uint64_t most_items = 0;  ///< In a dense one.
  uint64_t past_indices = 0;
  bool past_float = false;  ///< A value is too large for float32.

  /// A stray colon, or one that is missing, is then an error in its sample.
  bool sparse() const { return 2 * colons >= items; }
  uint64_t dimension() const { return sparse() ? past_indices : std::max<uint64_t>(most_items, 1); }
  void Merge(const StreamFigures& more);
};

/// What one file holds.
struct Findings {
  bool keyed = false;
  bool symbolic = false;  ///< Some key is no number.
  bool binary_keys = false;
  bool unsigned_keys = false;  ///< Some key is past the range of int64.
  uint64_t first_line = 0;     ///< Of the first sequence, from 0.
  uint64_t samples = 0;
  std::vector<StreamFigures> streams{};  ///< In order of first sight, if they were surveyed.

  std::string Encode() const;
  static Findings Decode(std::string_view encoded);
};

}  // namespace recordmill::ctf
