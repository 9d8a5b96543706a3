#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/ctf/findings.h"
#include "formats/ctf/lanes.h"

namespace recordmill::ctf {

struct LineCounts {
  uint64_t ended = 0;
  uint64_t with_fields = 0;  ///< Comments do not count. The last such line may lack its newline.
};

/// Surveys a sequence of sparse fields 64 bytes at a time, with no step per field or per index.
///
/// It takes only a sequence that changes nothing but the counts: every field belongs to a known
/// stream, and no index is larger than those before. That is nearly every sequence of a large file.
/// It declines the others, which StreamTable::Walker must then take. The walker is also its
/// portable twin, so use this class only if UseAvx2().
class SparseCounter {
 public:
  /// Each stream adds to the cost of every block, so files with more are left to the walker.
  static constexpr size_t kMostStreams = 4;

  explicit SparseCounter(char prefix) : prefix_(prefix) {}

  /// Takes the names and the present largest indices of a file's streams, whose figures must stay
  /// in place. Returns false if one has had no index, or if they are past a limit of this class.
  /// Count() may be called only if the last call of this returned true.
  bool SetStreams(std::vector<StreamFigures*> all);

  /// Adds one sequence to the figures of its streams, or returns nullopt and changes none of them.
  std::optional<LineCounts> Count(std::string_view sequence);

 private:
  // The longest name or index. The comparisons reach this far, plus one byte, beyond a block.
  static constexpr size_t kLongestWord = 24;

  /// A name or a number, with each byte repeated across a vector.
  struct Word {
    void Assign(std::string_view text);

    alignas(kLanes) std::array<std::array<char, kLanes>, kLongestWord> bytes;
    size_t size = 0;
  };

  struct Stream {
    StreamFigures* figures = nullptr;
    Word name;
    Word largest_index;  // Last digit first.
    // Of the current sequence.
    uint64_t samples = 0;
    uint64_t items = 0;
    uint64_t colons = 0;
    uint64_t carry = 0;  // 1 if one of its fields runs on into the next block.
  };

  static uint64_t NameFollows(const char* at, const Word& name);
  static uint64_t LargerIndexPrecedes(const char* at, const Word& largest);
  std::optional<LineCounts> CountBlocks(const char* text, size_t size);

  char prefix_;
  std::array<Stream, kMostStreams> streams_;  // From the smallest dimension to the largest.
  size_t stream_count_ = 0;
  std::string padded_;  // The current sequence, between blanks.
};

}  // namespace recordmill::ctf
