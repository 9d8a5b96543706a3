#include "codecs/inflated_size.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "base/fail.h"

namespace recordmill {
namespace {

// The numbers in this file are those of RFC 1951.
constexpr unsigned kLongestCode = 15;
constexpr unsigned kEndOfBlock = 256;
constexpr unsigned kLiteralsAndLengths = 288;
constexpr unsigned kDistances = 32;

/// Thrown where nothing further can be counted.
struct Stuck {};

class BitReader {
 public:
  explicit BitReader(Bytes bytes) : bytes_(bytes) {}

  unsigned Bit() {
    if (at_ / 8 >= bytes_.size()) throw Stuck();
    const unsigned bit = bytes_[at_ / 8] >> at_ % 8 & 1;
    ++at_;
    return bit;
  }
  unsigned Number(unsigned bits) {
    unsigned number = 0;
    for (unsigned i = 0; i < bits; ++i) number |= Bit() << i;
    return number;
  }
  void Skip(uint64_t bits) { at_ += bits; }
  void SkipToByte() { at_ += -at_ % 8; }

 private:
  Bytes bytes_;
  uint64_t at_ = 0;
};

/// A Huffman code, read a bit at a time. A lookup table would cost more to build than a block of
/// a few bytes is worth.
class Code {
 public:
  /// `lengths` has each symbol's number of bits, or 0 if it is unused.
  explicit Code(Bytes lengths) {
    for (const uint8_t length : lengths) counts_[length] += length != 0 ? 1 : 0;
    std::array<unsigned, kLongestCode + 1> next{};
    std::exclusive_scan(counts_.begin(), counts_.end(), next.begin(), 0U);
    for (unsigned symbol = 0; symbol < lengths.size(); ++symbol) {
      if (lengths[symbol] != 0) symbols_[next[lengths[symbol]]++] = symbol;
    }
  }

  unsigned Read(BitReader& in) const {
    unsigned shorter = 0;
    unsigned rank = 0;  // Among the bit strings of this length that no shorter code begins.
    for (unsigned length = 1; length <= kLongestCode; ++length) {
      rank = 2 * rank + in.Bit();
      if (rank < counts_[length]) return symbols_[shorter + rank];
      rank -= counts_[length];
      shorter += counts_[length];
    }
    throw Stuck();
  }

 private:
  std::array<unsigned, kLongestCode + 1> counts_{};
  std::array<uint16_t, kLiteralsAndLengths> symbols_{};  // Shortest code first.
};

struct BlockCodes {
  Code symbols;
  Code distances;
};

BlockCodes FixedCodes() {
  std::array<uint8_t, kLiteralsAndLengths> symbols{};
  symbols.fill(8);
  std::fill(&symbols[144], &symbols[256], 9);
  std::fill(&symbols[256], &symbols[280], 7);
  std::array<uint8_t, kDistances> distances{};
  distances.fill(5);
  return {Code(symbols), Code(distances)};
}

BlockCodes ReadCodes(BitReader& in) {
  constexpr std::array<uint8_t, 19> kOrder = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                              11, 4,  12, 3, 13, 2, 14, 1, 15};
  const unsigned symbols = 257 + in.Number(5);
  const unsigned distances = 1 + in.Number(5);
  std::array<uint8_t, kOrder.size()> header{};
  for (const uint8_t at : std::span(kOrder).first(4 + in.Number(4))) header[at] = in.Number(3);

  const Code code(header);
  std::array<uint8_t, kLiteralsAndLengths + kDistances> lengths{};
  for (unsigned at = 0; at < symbols + distances;) {
    const unsigned symbol = code.Read(in);
    if (symbol <= kLongestCode) {
      lengths[at++] = symbol;
      continue;
    }
    const bool zeros = symbol != 16;
    const unsigned repeats = symbol == 18 ? 11 + in.Number(7) : 3 + in.Number(zeros ? 3 : 2);
    if (at + repeats > symbols + distances || (!zeros && at == 0)) throw Stuck();
    std::fill_n(&lengths[at], repeats, zeros ? 0 : lengths[at - 1]);
    at += repeats;
  }
  return {Code(Bytes(lengths).first(symbols)), Code(Bytes(lengths).subspan(symbols, distances))};
}

unsigned ReadMatchLength(unsigned symbol, BitReader& in) {
  if (symbol < 265) return symbol - 254;
  if (symbol == 285) return 258;
  if (symbol > 285) throw Stuck();
  const unsigned extra = (symbol - 261) / 4;
  return 3 + ((4 + (symbol - 261) % 4) << extra) + in.Number(extra);
}

void CountCodedBlock(const BlockCodes& codes, BitReader& in, uint64_t most, uint64_t& size) {
  while (size <= most) {
    const unsigned symbol = codes.symbols.Read(in);
    if (symbol == kEndOfBlock) return;
    if (symbol < kEndOfBlock) {
      ++size;
    } else {
      size += ReadMatchLength(symbol, in);
      in.Skip(std::max(codes.distances.Read(in) / 2, 1U) - 1);
    }
  }
}

unsigned SkipStoredBlock(BitReader& in) {
  in.SkipToByte();
  const unsigned size = in.Number(16);
  if ((size ^ in.Number(16)) != 0xFFFF) throw Stuck();
  in.Skip(8 * size);
  return size;
}

}  // namespace

uint64_t InflatedSize(Bytes deflated, uint64_t most) {
  const BlockCodes fixed = FixedCodes();
  BitReader in(deflated);
  uint64_t size = 0;
  try {
    for (bool last = false; !last && size <= most;) {
      CheckInterrupt();
      last = in.Bit() != 0;
      const unsigned kind = in.Number(2);
      if (kind == 0) size += SkipStoredBlock(in);
      if (kind == 1) CountCodedBlock(fixed, in, most, size);
      if (kind == 2) CountCodedBlock(ReadCodes(in), in, most, size);
      if (kind == 3) break;
    }
  } catch (const Stuck&) {
    return size;
  }
  return size;
}

}  // namespace recordmill
