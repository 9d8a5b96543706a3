#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/bytes.h"

namespace recordmill {

/// A row as a chunk and a number within it.
struct Pick {
  int64_t chunk;
  int64_t row;
  auto operator<=>(const Pick&) const = default;
};

/// The chunks [begin, end).
struct Chain {
  int64_t begin;
  int64_t end;
};

/// How many rows each chunk has, and how much memory it takes once loaded: 12 bytes a chunk.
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
  /// `chained` puts the chunk in the chain of the one before it.
  void Add(int64_t rows, uint64_t bytes, bool chained = false) {
    if (chained && size() > 0) {
      if (chains_.empty() || chains_.back().end != size()) chains_.push_back({size() - 1, size()});
      ++chains_.back().end;
    }
    starts_.push_back(starts_.back() + rows);
    bytes_.push_back(static_cast<uint32_t>(std::clamp<uint64_t>(bytes, 1, UINT32_MAX)));
    total_bytes_ += bytes_.back();
  }

  /// For a view: adds a chunk that is loaded by loading `base_chunk` of `base`. The view's chunks
  /// must come in the order of the base's.
  void AddOver(const ChunkTable& base, int64_t base_chunk, int64_t rows, uint64_t bytes) {
    const int64_t chain = base.ChainOf(base_chunk).begin;
    Add(rows, bytes, base.has_chains() && chain == last_base_chain_);
    last_base_chain_ = chain;
    LimitOpenChains(base.open_chains());
  }
  void LimitOpenChains(int64_t most) { open_chains_ = std::clamp<int64_t>(most, 1, open_chains_); }

  int64_t size() const { return static_cast<int64_t>(bytes_.size()); }
  int64_t num_rows() const { return starts_.back(); }
  uint64_t total_bytes() const { return total_bytes_; }
  /// `chunk` may be size().
  int64_t first_row(int64_t chunk) const { return starts_[chunk]; }
  int64_t rows(int64_t chunk) const { return starts_[chunk + 1] - starts_[chunk]; }
  /// At least 1, and 4 GiB at most.
  uint64_t bytes(int64_t chunk) const { return bytes_[chunk]; }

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
  /// How many chains a shuffle reads side by side. Each takes a decoder, which may be large.
  int64_t open_chains() const { return open_chains_; }

 private:
  std::vector<int64_t> starts_{0};
  std::vector<uint32_t> bytes_;
  uint64_t total_bytes_ = 0;
  std::vector<Chain> chains_;  // Those of two chunks or more, ascending.
  int64_t open_chains_ = 16;   // The order of an epoch depends on it.
  int64_t last_base_chain_ = -1;
};

}  // namespace recordmill
