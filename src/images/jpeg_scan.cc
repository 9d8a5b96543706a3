#include "images/jpeg_scan.h"

#include <algorithm>
#include <cstring>
#include <string_view>

namespace recordmill {
namespace {

using Step = JpegHuffmanTable::Step;

constexpr size_t kLast = 63;       // The place of a block's last coefficient.
constexpr int kMostStepBits = 27;  // A code of 16 bits, and a coefficient of 11.
/// A block has up to 64 steps, and the reader loads the 8 bytes that follow the last.
constexpr size_t kMostBlockBytes = 64 * kMostStepBits / 8 + 8;
/// It takes no bits, and ends the block.
constexpr Step kInvalid{.bits = 0, .advance = JpegHuffmanTable::kEndOfBlock};

/// By place in the scan, a coefficient's place in the block. The scan follows the block's diagonals
/// in alternate directions.
constexpr std::array<uint8_t, 64> kNaturalOrder = [] {
  std::array<uint8_t, 64> order{};
  int place = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int i = std::max(diagonal - 7, 0); i <= std::min(diagonal, 7); ++i) {
      const int row = diagonal % 2 == 1 ? i : diagonal - i;
      order[place++] = static_cast<uint8_t>(row * 8 + diagonal - row);
    }
  }
  return order;
}();

/// The step for a code of `length` bits. `positive` is the coefficient's first bit.
Step MakeStep(uint32_t code, int length, uint8_t symbol, bool positive) {
  const int zeros = symbol >> 4;
  const int size = symbol & 15;
  if (length + size > kMostStepBits) return kInvalid;
  // Of the symbols with no coefficient, one stands for sixteen zeros and the others end the block.
  const int advance = size == 0 && zeros != 15 ? JpegHuffmanTable::kEndOfBlock : zeros + 1;
  const uint32_t bias = positive ? 0 : (1U << size) - 1;
  return {static_cast<uint8_t>(length + size), static_cast<uint8_t>(advance),
          static_cast<uint16_t>(0 - (code << size) - bias)};
}

/// Keeps the next bits of a scan at the top of a register.
class BitReader {
 public:
  BitReader(const uint8_t* bytes, uint64_t position) : bytes_(bytes), position_(position) {
    Refill();
  }

  uint64_t position() const { return position_; }
  uint16_t coefficient() const { return coefficient_; }

  /// Reads a symbol and its coefficient. One call in three has to `refill`.
  Step Read(const JpegHuffmanTable& table, bool refill) {
    static_assert(3 * JpegHuffmanTable::kMostQuickBits + JpegHuffmanTable::kLookupBits <= 57);
    // The look-up goes by the bits that are left, so that it need not wait for the refill.
    Step step = table.FindQuickly(window_);
    if (__builtin_expect(step.bits == 0, 0)) {
      Refill();
      step = table.FindSlowly(window_);
      Take(step);
      Refill();
      return step;
    }
    if (refill) Refill();
    Take(step);
    return step;
  }

 private:
  /// Gives the window 57 bits or more.
  void Refill() {
    window_ = __builtin_bswap64(Load<uint64_t>(bytes_ + position_ / 8)) << (position_ % 8);
  }

  void Take(Step step) {
    const uint64_t bits = window_ >> (-step.bits & 63);  // The top step.bits bits.
    coefficient_ = static_cast<uint16_t>(bits + step.offset);
    window_ <<= step.bits;
    position_ += step.bits;
  }

  const uint8_t* bytes_;
  uint64_t position_;
  uint64_t window_ = 0;
  uint16_t coefficient_ = 0;
};

/// Moves `position` past one block, and returns whether that was valid.
template <bool kStore>
#if defined(__x86_64__)
// A shift by a variable count is a third of the work with BMI2.
[[gnu::target("bmi2"), gnu::flatten]]
#endif
bool DecodeBlock(const uint8_t* bytes, uint64_t& position, JpegScan::Component& component,
                 int16_t* block) {
  BitReader reader(bytes, position);
  const Step first = reader.Read(*component.dc, false);
  component.last_dc += reader.coefficient();
  if constexpr (kStore) block[0] = static_cast<int16_t>(component.last_dc);

  const JpegHuffmanTable& table = *component.ac;
  Step step;
  size_t place = 0;
  // Returns false if that was the block's last step.
  const auto read = [&](bool refill) {
    step = reader.Read(table, refill);
    place += step.advance;
    if (place >= kLast) return false;
    if constexpr (kStore) block[kNaturalOrder[place]] = static_cast<int16_t>(reader.coefficient());
    return true;
  };
  bool more = true;
  while (more) more = read(false) && read(false) && read(true);
  position = reader.position();
  if constexpr (kStore) {
    if (place == kLast) block[kLast] = static_cast<int16_t>(reader.coefficient());
  }
  const bool ended = place == kLast || step.advance == JpegHuffmanTable::kEndOfBlock;
  return first.bits != 0 && step.bits != 0 && ended;
}

}  // namespace

JpegHuffmanTable::JpegHuffmanTable(std::span<const uint8_t, 16> counts,
                                   std::span<const uint8_t, 256> symbols)
    : symbols_(symbols) {
  // The codes of one length are consecutive numbers, which go on from those of the length before.
  int32_t code = 0;
  int32_t symbol = 0;
  for (int length = 1; length <= 16; ++length, code *= 2) {
    to_symbol_[length] = symbol - code;
    for (int i = 0; i < counts[length - 1]; ++i, ++code, ++symbol) {
      if (length >= kLookupBits || length + symbols[symbol] % 16 > kMostQuickBits) {
        shortest_slow_code_ = std::min(shortest_slow_code_, length);
        continue;
      }
      const int half = 1 << (kLookupBits - length - 1);
      Step* const entries = &quick_steps_[code << (kLookupBits - length)];
      std::fill_n(entries, half, MakeStep(code, length, symbols[symbol], false));
      std::fill_n(entries + half, half, MakeStep(code, length, symbols[symbol], true));
    }
    ends_[length] = code;
  }
}

[[gnu::noinline]] Step JpegHuffmanTable::FindSlowly(uint64_t window) const {
  for (int length = shortest_slow_code_; length <= 16; ++length) {
    const auto code = static_cast<int32_t>(window >> (64 - length));
    if (code >= ends_[length]) continue;
    const bool positive = window << length >> 63 != 0;
    return MakeStep(code, length, symbols_[code + to_symbol_[length]], positive);
  }
  return kInvalid;
}

JpegScan::JpegScan(Bytes data) {
  // In the scan a zero follows each byte 0xFF. Any other byte after 0xFF ends the scan.
  bytes_.Reserve(data.size() + kMostBlockBytes);
  while (true) {
    const size_t mark = AsText(data).find('\xFF');
    if (mark == std::string_view::npos || mark + 1 == data.size()) {
      failed_ = true;  // The file is cut short.
      return;
    }
    if (data[mark + 1] != 0) {
      bytes_.Append(data.first(mark));
      break;
    }
    bytes_.Append(data.first(mark + 1));
    data = data.subspan(mark + 2);
  }
  size_ = bytes_.size() * 8;
  std::memset(bytes_.Extend(kMostBlockBytes), 0, kMostBlockBytes);
}

void JpegScan::ReadBlock(Component& component, int16_t* block) {
  if (failed_) return;
  const bool valid = block != nullptr
                         ? DecodeBlock<true>(bytes_.data(), position_, component, block)
                         : DecodeBlock<false>(bytes_.data(), position_, component, nullptr);
  failed_ = !valid || position_ > size_;
}

}  // namespace recordmill
