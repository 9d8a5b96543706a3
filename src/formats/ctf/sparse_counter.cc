#include "formats/ctf/sparse_counter.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <span>

#include "formats/ctf/syntax.h"

namespace recordmill::ctf {

void SparseCounter::Word::Assign(std::string_view text) {
  assert(text.size() <= kLongestWord);
  size = text.size();
  for (size_t i = 0; i < size; ++i) bytes[i].fill(text[i]);
}

bool SparseCounter::SetStreams(std::vector<StreamFigures*> all) {
  const auto suits = [](const StreamFigures* figures) {
    // A colon in a name would be counted as an entry.
    return figures->past_indices > 0 && figures->name.size() <= kLongestWord &&
           figures->name.find(':') == std::string::npos;
  };
  if (all.size() > kMostStreams || !std::ranges::all_of(all, suits)) return false;
  std::ranges::sort(all, {}, &StreamFigures::past_indices);
  stream_count_ = all.size();
  for (size_t i = 0; i < all.size(); ++i) {
    std::string digits = std::to_string(all[i]->past_indices - 1);
    std::ranges::reverse(digits);
    streams_[i].figures = all[i];
    streams_[i].name.Assign(all[i]->name);
    streams_[i].largest_index.Assign(digits);
  }
  return true;
}

#if defined(__x86_64__)
namespace {

[[gnu::target("avx2")]] __m256i LoadLanes(const char* at) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
}

[[gnu::target("avx2")]] uint64_t MaskOf(__m256i low, __m256i high) {
  return static_cast<uint32_t>(_mm256_movemask_epi8(low)) |
         uint64_t{static_cast<uint32_t>(_mm256_movemask_epi8(high))} << kLanes;
}

// Clears each run of ones in `runs` from its first bit in `starts` on, and sets the bit after it.
// `carry` is 1 while a cleared stretch goes on from one block into the next.
uint64_t ClearFrom(uint64_t runs, uint64_t starts, uint64_t& carry) {
  const uint64_t sum = runs + (starts | carry);
  carry = sum < runs;
  return sum;
}

// Whether the block may hold a value that is too large for float32.
bool HasDoubtfulExponent(const char* at, const Block<VectorLanes>& block) {
  const uint64_t marks = block.EqualLetter('e');
  if (marks == 0) return false;
  const Block<VectorLanes> before(at - 1);
  const uint64_t after_numbers = before.AtMost('9') & ~before.AtMost(' ');
  return (marks & after_numbers & ~HarmlessExponents<VectorLanes>(at)) != 0;
}

}  // namespace

// Marks each of 64 bytes that is followed by the name and then a gap.
[[gnu::target("avx2")]] uint64_t SparseCounter::NameFollows(const char* at, const Word& name) {
  __m256i low = _mm256_set1_epi8(-1);
  __m256i high = low;
  for (size_t i = 0; i < name.size; ++i) {
    const __m256i letter = LoadLanes(name.bytes[i].data());
    low &= _mm256_cmpeq_epi8(letter, LoadLanes(at + 1 + i));
    high &= _mm256_cmpeq_epi8(letter, LoadLanes(at + 1 + i + kLanes));
  }
  return MaskOf(low, high) & Block<VectorLanes>(at + 1 + name.size).AtMost(' ');
}

// Marks each of 64 bytes that follows a number larger than `largest`. It may mark others too, such
// as those after leading zeros, which only sends their sequence to the walker.
//
// The digits are compared from the last to the first, and each result is carried into the next
// comparison. With a largest index of 472:
//
//   text    last digit    middle digit    first digit    marked
//   480:    0 > 2? no     8 > 7? yes      4+1 > 4? yes   yes
//   469:    9 > 2? yes    6+1 > 7? no     4 > 4? no      no
[[gnu::target("avx2")]] uint64_t SparseCounter::LargerIndexPrecedes(const char* at,
                                                                    const Word& largest) {
  const char* place = at - 1;
  const __m256i below_digits = _mm256_set1_epi8('0' - 1);
  __m256i larger[2] = {};
  __m256i least[2] = {_mm256_set1_epi8('0'), _mm256_set1_epi8('0')};
  for (const auto& repeated : std::span(largest.bytes.data(), largest.size)) {
    const __m256i digit = LoadLanes(repeated.data());
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; ++half) {
      const __m256i text = LoadLanes(place + half * kLanes);
      // A comparison gives -1 for yes, so subtracting it adds the carry.
      larger[half] = _mm256_cmpgt_epi8(_mm256_sub_epi8(text, larger[half]), digit);
      least[half] = _mm256_min_epi8(least[half], text);
    }
    --place;
  }
#pragma GCC unroll 2
  for (size_t half = 0; half < 2; ++half) {
    // One more digit in front makes a number larger. A gap among the digits makes it smaller.
    larger[half] |= _mm256_cmpgt_epi8(LoadLanes(place + half * kLanes), below_digits);
    larger[half] &= _mm256_cmpgt_epi8(least[half], below_digits);
  }
  return MaskOf(larger[0], larger[1]);
}

// Each mask has one bit per byte:
//
//   text      7 |a 3:1 40:1 |b 5:1 |# c\n
//   stops     ..1...........1......1...1     where a field or a comment ends
//   fields    ..1...........1...........
//   starts    ..1.......................     the fields of stream a
//   inside    ...11111111111............     from those to the next stop
//   items     ..1..1...1....1..1...1..1.     the first byte after each gap
RECORDMILL_CTF_VECTOR std::optional<LineCounts> SparseCounter::CountBlocks(const char* text,
                                                                           size_t size) {
  const std::span streams(streams_.data(), stream_count_);
  const char prefix = prefix_;
  LineCounts lines;
  uint64_t line_carry = 0;
  uint64_t colon_carry = 0;
  uint64_t gap_before = 0;
  for (const char* at = text; at < text + size; at += 64) {
    const Block<VectorLanes> block(at);
    const uint64_t ends = block.Equal('\n');
    const uint64_t prefixes = block.Equal(prefix);
    const uint64_t stops = ends | prefixes;
    const uint64_t colons = block.Equal(':');
    const uint64_t gaps = block.AtMost(' ');
    const uint64_t items = (gaps << 1 | gap_before) & ~gaps;
    gap_before = gaps >> 63;

    uint64_t unknown = prefixes;
    uint64_t too_large = ~uint64_t{0};
    for (Stream& stream : streams) {
      uint64_t starts = 0;
      if (unknown != 0) {
        starts = unknown & NameFollows(at, stream.name);
        unknown &= ~starts;
        stream.samples += std::popcount(starts);
      }
      const uint64_t inside = ~(ClearFrom(~stops | starts, starts, stream.carry) | stops);
      stream.items += std::popcount(items & inside);
      const uint64_t own_colons = colons & inside;
      // An index that fits the previous stream also fits this one, which is no smaller.
      if ((own_colons & too_large) != 0) {
        too_large = LargerIndexPrecedes(at, stream.largest_index);
        if ((own_colons & too_large) != 0) return std::nullopt;
      }
      stream.colons += std::popcount(own_colons);
    }
    if (unknown != 0 && (unknown & ~Block<VectorLanes>(at + 1).Equal(kCommentMark)) != 0) {
      return std::nullopt;
    }

    // A carry from a field's start reaches a stop only if no colon lies between. Such a field may
    // be a dense sample, whose values the walker has to count.
    const uint64_t fields = prefixes & ~unknown;
    const uint64_t bare = AddCarrying(~(stops | colons) | fields, fields, colon_carry) & stops;
    if (bare != 0 || HasDoubtfulExponent(at, block)) return std::nullopt;
    lines.ended += std::popcount(ends);
    lines.with_fields += std::popcount(ClearFrom(~ends, fields, line_carry) & ends);
  }
  return lines;
}
#else
std::optional<LineCounts> SparseCounter::CountBlocks(const char*, size_t) { return std::nullopt; }
#endif

std::optional<LineCounts> SparseCounter::Count(std::string_view sequence) {
  // The comparisons read before and after the text, so they get a copy of it between blanks. A
  // very long sequence is not worth the memory, and only a file's last line can lack its newline.
  constexpr size_t kLongestCopy = kMiB;
  constexpr size_t kBefore = 32;
  constexpr size_t kAfter = 96;
  static_assert(kBefore > kLongestWord && kAfter > 64 + kLongestWord);
  if (sequence.size() > kLongestCopy || !sequence.ends_with('\n')) return std::nullopt;
  const size_t padded_size = kBefore + sequence.size() + kAfter;
  if (padded_.size() < padded_size) padded_.resize(padded_size, ' ');
  char* const text = &padded_[kBefore];
  std::memcpy(text, sequence.data(), sequence.size());
  std::memset(text + sequence.size(), ' ', kAfter);

  const std::span streams(streams_.data(), stream_count_);
  for (Stream& stream : streams) stream.samples = stream.items = stream.colons = stream.carry = 0;
  const std::optional<LineCounts> lines = CountBlocks(text, sequence.size());
  if (!lines) return std::nullopt;
  for (const Stream& stream : streams) {
    // The first sequence with several samples changes a stream's shape, unless they share a line,
    // which is an error. Only the walker can tell.
    const bool single_so_far = stream.figures->samples == stream.figures->sequences;
    if (stream.samples > 1 && single_so_far) return std::nullopt;
  }
  for (const Stream& stream : streams) {
    stream.figures->sequences += stream.samples > 0;
    stream.figures->samples += stream.samples;
    stream.figures->items += stream.items;
    stream.figures->colons += stream.colons;
  }
  return lines;
}

}  // namespace recordmill::ctf
