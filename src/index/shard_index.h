#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codecs/decompressor.h"
#include "io/file.h"
#include "recordmill/error.h"

namespace recordmill {

/// The maps of one file's chunks (see chunk_map.h), in memory or left in the stored index.
class ChunkMaps {
 public:
  void Add(std::string_view map);
  /// Nullopt if the stored index has been damaged or removed since it was opened. Thread-safe.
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
  std::shared_ptr<const File> file_;  // Holds the bytes instead, from file_offset_ on.
  uint64_t file_offset_ = 0;
};

/// All that one pass over a file found.
struct ShardIndex {
  struct ChunkSize {
    int64_t rows;
    uint64_t bytes;        ///< In memory, once loaded.
    bool chained = false;  ///< See ChunkTable.
  };

  Compression compression = Compression::kNone;
  uint64_t history = 0;  ///< See Decompressor::history().
  int64_t rows = 0;
  uint64_t content = 0;  ///< A hash of the chunks' sizes and checksums.
  std::string findings;
  /// Without the path, and with the number of rows before it for a record: see PlacedDamage().
  std::vector<Damage> damage;
  std::vector<ChunkSize> chunks;
  ChunkMaps maps;

  /// The stored form, of an index whose maps are in memory. `identity` names the file's version
  /// and the options that the index depends on.
  std::string Serialize(std::string_view identity) const;
  /// The start of a stored index, as far as Read() needs it.
  static std::string HeadOf(const File& stored);
  /// Nullopt unless `stored` is sound and has that identity. Large maps stay in the file.
  static std::optional<ShardIndex> Read(const std::shared_ptr<const File>& stored,
                                        std::string_view head, std::string_view identity);
};

}  // namespace recordmill
