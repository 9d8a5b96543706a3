#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/bytes.h"

namespace recordmill {

/// The address of a row: its chunk, and its number within that chunk.
struct Pick {
  int64_t chunk;
  int64_t row;
  auto operator<=>(const Pick&) const = default;
};

/// The chunks [begin, end) of one chain. See ChunkTable.
struct Chain {
  int64_t begin;
  int64_t end;
};

/// For each chunk of a source, its number of rows and the memory that it takes once loaded. The
/// table itself takes 12 bytes per chunk.
///
/// A chunk in the middle of a zstd frame can be reached only by decoding the chunks before it. Such
/// chunks form a *chain*, which costs one pass if it is loaded in ascending order. Any other chunk
/// is a chain of its own.
class ChunkTable {
 public:
  void Reserve(size_t chunks) {
    starts_.reserve(chunks + 1);
    bytes_.reserve(chunks);
  }
  /// Appends a chunk. `chained` puts it in the same chain as the chunk before it.
  void Add(int64_t rows, uint64_t bytes, bool chained = false) {
    if (chained && size() > 0) {
      const bool extends_a_chain = !chains_.empty() && chains_.back().end == size();
      if (!extends_a_chain) chains_.push_back({size() - 1, size()});
      ++chains_.back().end;
    }
    starts_.push_back(starts_.back() + rows);
    bytes_.push_back(static_cast<uint32_t>(std::clamp<uint64_t>(bytes, 1, UINT32_MAX)));
    total_bytes_ += bytes_.back();
  }

  /// Appends a chunk of a view, which is loaded by loading `base_chunk` of `base`. It inherits that
  /// chunk's chain, so the view's chunks must be added in the order of the base's.
  void AddOver(const ChunkTable& base, int64_t base_chunk, int64_t rows, uint64_t bytes) {
    const int64_t chain = base.ChainOf(base_chunk).begin;
    Add(rows, bytes, base.has_chains() && chain == last_base_chain_);
    last_base_chain_ = chain;
    LimitOpenChains(base.open_chains());
  }
  /// Lowers open_chains() to `most`, but not below 1.
  void LimitOpenChains(int64_t most) { open_chains_ = std::clamp<int64_t>(most, 1, open_chains_); }

  /// The number of chunks.
  int64_t size() const { return static_cast<int64_t>(bytes_.size()); }
  int64_t num_rows() const { return starts_.back(); }
  uint64_t total_bytes() const { return total_bytes_; }
  /// The number of rows before `chunk`, which may be size().
  int64_t first_row(int64_t chunk) const { return starts_[chunk]; }
  int64_t rows(int64_t chunk) const { return starts_[chunk + 1] - starts_[chunk]; }
  /// The chunk's memory once loaded, clamped to between 1 byte and 4 GiB.
  uint64_t bytes(int64_t chunk) const { return bytes_[chunk]; }

  /// The address of the row that has this number in the whole table.
  Pick Find(int64_t row) const {
    const int64_t chunk = std::ranges::upper_bound(starts_, row) - starts_.begin() - 1;
    return {chunk, row - starts_[chunk]};
  }

  /// Whether any chain has more than one chunk.
  bool has_chains() const { return !chains_.empty(); }
  Chain ChainOf(int64_t chunk) const {
    const auto found = std::ranges::upper_bound(chains_, chunk, {}, &Chain::end);
    return found != chains_.end() && found->begin <= chunk ? *found : Chain{chunk, chunk + 1};
  }
  /// How many chains a shuffle reads at a time. Each needs a decompressor, which may be large.
  int64_t open_chains() const { return open_chains_; }

 private:
  std::vector<int64_t> starts_{0};  // Each chunk's first row, and then the number of rows.
  std::vector<uint32_t> bytes_;
  uint64_t total_bytes_ = 0;
  std::vector<Chain> chains_;     // Only those of two chunks or more, in ascending order.
  int64_t open_chains_ = 16;      // The order of an epoch depends on it.
  int64_t last_base_chain_ = -1;  // The base's chain in the last call of AddOver().
};

}  // namespace recordmill
