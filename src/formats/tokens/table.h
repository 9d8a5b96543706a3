#pragma once

#include <vector>

#include "base/chunk_table.h"
#include "contracts/flat_lists.h"
#include "formats/tokens/shard.h"

namespace recordmill::tokens {

/// The documents of several token files, with chunks and tokens numbered through them all.
class TokenTable final : public FlatLists {
 public:
  /// A chunk or a token, by its shard and its number there.
  struct InShard {
    const TokenShard& shard;
    uint64_t number;
  };

  /// Throws Error unless the shards agree in their type.
  explicit TokenTable(std::vector<TokenShard> shards);

  const std::vector<TokenShard>& shards() const { return shards_; }
  const TypePtr& type() const { return type_; }
  const ChunkTable& chunks() const { return chunks_; }
  uint64_t tokens() const { return first_token_.back(); }
  uint64_t fingerprint() const { return fingerprint_; }

  InShard FindChunk(int64_t chunk) const { return FindIn(first_chunk_, chunk); }
  /// DocumentIndex::Bounds() of a chunk, in the table's numbers.
  std::vector<uint64_t> Bounds(int64_t chunk) const;

  std::vector<Extent> Find(std::span<const int64_t> rows) const override;
  void Read(uint64_t first, std::span<uint8_t> out) const override;

 private:
  InShard FindIn(const std::vector<uint64_t>& firsts, uint64_t number) const;

  std::vector<TokenShard> shards_;
  TypePtr type_;
  ChunkTable chunks_;
  // Each has one entry per shard, and then one for the end.
  std::vector<uint64_t> first_chunk_{0};
  std::vector<uint64_t> first_token_{0};
  uint64_t fingerprint_ = 0;
};

}  // namespace recordmill::tokens
