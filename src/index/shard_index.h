#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <algorithm>
#include "codecs/decompressor.h"
#include "io/file.h"
#include "recordmill/error.h"

namespace recordmill {

/// The memory that a loaded row takes beyond its bytes. It counts in the weight of a chunk, and so
/// in the order of an epoch: it never changes.
inline constexpr uint64_t kRowOverhead = 32;

/// Returns the memory that a chunk takes once it is loaded.
inline uint64_t ChunkWeight(int64_t rows, uint64_t frame_bytes, uint64_t payload_bytes) {
  return std::max(frame_bytes, payload_bytes) + rows * kRowOverhead;
}

/// The maps of one shard's chunks (see chunk_map.h), in memory or left in the stored index.
class ChunkMaps {
 public:
  void Add(std::string_view map);
  /// Returns nullopt if the stored index has been damaged or removed since it was opened.
  /// Thread-safe.
  std::optional<std::string> Get(size_t chunk) const;

 private:
  friend struct ShardIndex;
  struct Entry {
    uint32_t size;
    uint32_t crc;
    uint64_t start;
  };

  std::vector<Entry> entries_;
  std::string bytes_;
  std::shared_ptr<const File> file_;  // If set, it holds the maps, and bytes_ is empty.
  uint64_t file_offset_ = 0;
};

/// Where the records of one shard lie, and all else that indexing found out about it.
struct ShardIndex {
  struct ChunkSize {
    int64_t rows;
    uint64_t bytes;        ///< See ChunkWeight().
    bool chained = false;  ///< See ChunkTable.
  };

  Compression compression = Compression::kNone;
  uint64_t history = 0;  ///< See Decompressor::history().
  int64_t rows = 0;
  uint64_t content = 0;  ///< A hash of the chunks' sizes and checksums.
  std::string findings;  ///< See Survey::Findings().
  /// Each entry lacks the path, and has the number of rows before it in place of a record number.
  /// PlacedDamage() gives them as they are reported.
  std::vector<Damage> damage;
  std::vector<ChunkSize> chunks;
  ChunkMaps maps;
  /// False if a Locator gave the index, so that no record has been verified or surveyed.
  bool scanned = true;

  /// Returns the stored form. The maps must be in memory. `identity` names the shard's version
  /// and the options that the index depends on.
  std::string Serialize(std::string_view identity) const;
  /// Returns the start of a stored index, as far as Read() needs it.
  static std::string HeadOf(const File& stored);
  /// Returns the identity in a head, without verifying it, or "" if the head is malformed.
  static std::string_view IdentityIn(std::string_view head);
  /// Returns nullopt unless `stored` is sound and has that identity. Large maps stay in the file.
  static std::optional<ShardIndex> Read(const std::shared_ptr<const File>& stored,
                                        std::string_view head, std::string_view identity);
};

}  // namespace recordmill
