#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "payloads/example/decoder.h"

namespace recordmill {

/// One row of a tile, the block in which the decoder collects numbers. Each column of the tile has
/// one word with a presence bit per row, and then one word per row with its value.
struct TileRow {
  uint64_t* tile;
  size_t stride;  ///< Words per column.
  size_t row;     ///< Below 64.

  void Set(size_t column, uint64_t bits) const {
    uint64_t* const cells = tile + column * stride;
    cells[0] |= uint64_t{1} << row;
    cells[1 + row] = bits;
  }
};

/// The vector kernel for map entries that hold one number under a known key. Its portable twin is
/// MatchNumberEntry() with a look-up in a KeyTable, which takes twice the instructions.
///
/// Apart from the value's own bits, such an entry has one possible *pattern* per size of value: one
/// for a float, and ten for an integer. The kernel finds the pattern by a hash of the entry's first
/// bytes, and checks the whole entry against it in one comparison.
///
/// It is only a shortcut, and may leave any entry to the twin. It does so for a key of more than 44
/// bytes, and for the rare pattern that has the hash of another.
class NumberKernel {
 public:
  struct Key {
    std::string_view name;
    ValueKind kind;   ///< kFloat or kInt64.
    uint32_t column;  ///< Of the tile.
  };

  /// Whether this processor is fit for the kernel. If not, Decode() leaves every entry.
  static bool RunsHere();

  /// The names differ. If there are very many keys, the first ones are preferred.
  explicit NumberKernel(std::span<const Key> keys);

  /// Decodes entries from `at` on, and returns the start of the first that it leaves, or `end`.
  /// kPadding readable bytes follow `end`.
  const uint8_t* Decode(const uint8_t* at, const uint8_t* end, const TileRow& out) const {
    return decode_ != nullptr ? decode_(*this, at, end, out) : at;
  }

 private:
  /// An entry fits if its bits under `mask` are those of `bytes`.
  struct alignas(64) Pattern {
    struct Half {
      std::array<uint8_t, 32> bytes{};
      std::array<uint8_t, 32> mask{};
    };
    std::array<Half, 2> halves{};
    uint64_t low_bits = 0;   ///< Which bits of the value's first 8 bytes count.
    uint64_t high_bits = 0;  ///< Which of the next 8.
    uint32_t value_start = 0;
    uint32_t column = 0;
  };

  static Pattern MakePattern(const Key& key, size_t value_size);
  /// Sets `window_start_` so that the hash covers the bytes in which the keys differ.
  void ChooseWindows(std::span<const Key> keys);
  /// Fills `pattern_of_hash_`. Returns whether all hashes differ.
  bool PlacePatterns();
  /// Covers the entry's first 8 bytes, and a window of 8 more. The value is in neither.
  size_t Hash(const uint8_t* entry, uint64_t multiplier, int shift) const {
    const auto window = Load<uint64_t>(entry + window_start_[entry[3]]);
    return (window * multiplier + Load<uint64_t>(entry)) * multiplier >> shift;
  }
#if defined(__x86_64__)
  template <size_t Halves>
  [[gnu::target("avx2,bmi2")]] static const uint8_t* DecodeAvx2(const NumberKernel& self,
                                                                const uint8_t* at,
                                                                const uint8_t* end,
                                                                const TileRow& out);
#endif

  // Null if the processor is not fit for the kernel, or if too few keys are.
  const uint8_t* (*decode_)(const NumberKernel&, const uint8_t*, const uint8_t*,
                            const TileRow&) = nullptr;
  std::vector<Pattern> patterns_;
  // A hash that no pattern has leads to pattern 0, which then does not fit.
  std::vector<uint16_t> pattern_of_hash_;
  std::array<uint8_t, 256> window_start_{};  // By the size of the key.
  uint64_t multiplier_ = 1;
  int shift_ = 0;
};

}  // namespace recordmill
