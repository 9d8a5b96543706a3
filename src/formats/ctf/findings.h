#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace recordmill::ctf {

/// What the survey infers about one stream, by counting its spaces and colons.
struct StreamFigures {
  std::string name{};
  uint64_t sequences = 0;  ///< Sequences that have a sample of this stream.
  uint64_t samples = 0;
  uint64_t items = 0;
  uint64_t colons = 0;
  // The next three are taken only from samples that parse.
  uint64_t most_items = 0;    ///< The most values in a dense sample.
  uint64_t past_indices = 0;  ///< One more than the largest index in a sparse sample.
  bool past_float = false;    ///< A value is too large for float32.

  /// Decided by majority, so that a stray or missing colon is an error only in its own sample.
  bool sparse() const { return 2 * colons >= items; }
  uint64_t dimension() const { return sparse() ? past_indices : std::max<uint64_t>(most_items, 1); }
  void Merge(const StreamFigures& more);
};

/// What one file holds.
struct Findings {
  bool keyed = false;
  bool symbolic = false;  ///< Some key is not a number.
  bool binary_keys = false;
  bool unsigned_keys = false;  ///< Some key is past the range of int64.
  uint64_t first_line = 0;     ///< The line of the first sequence, counted from 0.
  uint64_t samples = 0;
  std::vector<StreamFigures> streams{};  ///< In order of first sight, if they were surveyed.

  std::string Encode() const;
  static Findings Decode(std::string_view encoded);
};

}  // namespace recordmill::ctf
