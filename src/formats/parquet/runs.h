#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/bytes.h"

namespace recordmill::pq {

/// Reads Parquet's hybrid of repeated and bit-packed runs, which holds levels and dictionary
/// indices. kPadding readable bytes must follow the input. Throws BadData.
class RunReader {
 public:
  /// Values of one run: `count` times the same, or else packed.
  struct Span {
    size_t count = 0;
    uint32_t repeated = 0;
    const uint8_t* packed = nullptr;
    size_t first_bit = 0;
  };

  RunReader() = default;
  RunReader(Bytes bytes, unsigned width);

  /// Returns the next values: at least 1, and at most `most`.
  Span Next(size_t most) {
    while (run_.count == 0) StartRun();
    Span span = run_;
    span.count = std::min(most, run_.count);
    run_.count -= span.count;
    run_.first_bit += span.count * width_;
    return span;
  }

  void Skip(size_t count) {
    while (count > 0) count -= Next(count).count;
  }

  /// Calls visit(position within the span, value) for each value of a packed span.
  template <typename Visit>
  void Unpack(const Span& span, const Visit& visit) const {
    const uint8_t* packed = span.packed;
    const size_t width = width_;
    const uint64_t mask = (uint64_t{1} << width) - 1;
    size_t bit = span.first_bit;
#pragma GCC unroll 4
    for (size_t i = 0, count = span.count; i < count; ++i, bit += width) {
      visit(i, (Load<uint64_t>(packed + bit / 8) >> (bit % 8)) & mask);
    }
  }

  /// Bytes after the current run.
  size_t unread() const { return rest_.size(); }

 private:
  void StartRun();

  Bytes rest_;
  unsigned width_ = 0;
  Span run_;
};

/// Fills `levels`, which kPadding writable bytes follow. Returns the number of input bytes left.
size_t DecodeLevels(Bytes runs, uint8_t max_level, std::span<uint8_t> levels);

/// How many of the levels equal `level`.
size_t CountLevel(Bytes levels, uint8_t level);

}  // namespace recordmill::pq
