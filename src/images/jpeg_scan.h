#pragma once

// Huffman decoding of a baseline JPEG's scan, which is most of the work of decoding a photograph.

#include <array>
#include <cstdint>
#include <span>

#include "base/buffer.h"

namespace recordmill {

/// A Huffman table, prepared so that one look-up decodes a symbol and the number that follows it.
///
/// A symbol says how many zero coefficients to pass over, and how many bits the next coefficient
/// has. Those bits follow the symbol's code. If the first is 1 they are the value, and if it is 0
/// the value is negative: the bits minus (2^size - 1).
class JpegHuffmanTable {
 public:
  /// How to decode one symbol with its coefficient.
  struct Step {
    uint8_t bits = 0;     ///< Of the code and the coefficient together. 0 if no code matches.
    uint8_t advance = 0;  ///< To the coefficient's place from the one before, or kEndOfBlock.
    /// Added to those bits as a 16-bit number, this cancels the code and leaves the coefficient.
    uint16_t offset = 0;
  };
  static constexpr int kEndOfBlock = 128;

  /// `counts[i]` is the number of codes of i + 1 bits, and `symbols` lists theirs in order. libjpeg
  /// has checked that they make a prefix code.
  JpegHuffmanTable(std::span<const uint8_t, 16> counts, std::span<const uint8_t, 256> symbols);

  static constexpr int kLookupBits = 11;
  /// The most bits of a step that FindQuickly() gives.
  static constexpr int kMostQuickBits = 15;

  /// `window` has the scan's next kLookupBits bits at its top. Gives 0 bits unless the code is
  /// short.
  Step FindQuickly(uint64_t window) const { return quick_steps_[window >> (64 - kLookupBits)]; }
  /// For where FindQuickly() has failed. `window` has 17 bits at least.
  Step FindSlowly(uint64_t window) const;

 private:
  // By the next bits, for each code that leaves room in them for the coefficient's first bit.
  std::array<Step, 1 << kLookupBits> quick_steps_{};
  int shortest_slow_code_ = kLookupBits;  // No shorter code is missing from `quick_steps_`.
  // By length: the first number past its codes, and what turns a code into its place in `symbols_`.
  std::array<int32_t, 17> ends_{};
  std::array<int32_t, 17> to_symbol_{};
  std::span<const uint8_t, 256> symbols_;
};

/// Reads the blocks of a scan that has no restart markers. It handles only what is strictly valid:
/// once it meets anything else it stops and says so, and the caller asks libjpeg to judge the file.
/// It needs UseAvx2(). One thread at a time.
class JpegScan {
 public:
  /// The tables and the running DC value of one component.
  struct Component {
    const JpegHuffmanTable* dc = nullptr;
    const JpegHuffmanTable* ac = nullptr;
    uint16_t last_dc = 0;
  };

  /// `data` starts at the scan's first byte, and goes on to the end of the file.
  explicit JpegScan(Bytes data);

  /// Writes the next block's coefficients to `block`, which holds 64 zeros in natural order. With a
  /// null `block` it only passes over them, which is quicker.
  void ReadBlock(Component& component, int16_t* block);

  /// Whether some block was not valid, or ran past the end. Nothing read is then of any use.
  bool failed() const { return failed_; }

 private:
  Buffer bytes_;           // The scan without its stuffed zeros, and then zeros for a whole block.
  uint64_t size_ = 0;      // Of the scan, in bits.
  uint64_t position_ = 0;  // In bits. At most `size_`, unless `failed_`.
  bool failed_ = false;
};

}  // namespace recordmill
