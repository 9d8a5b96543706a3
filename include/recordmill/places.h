#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace recordmill {

/// Where one row is stored. Offsets and sizes count uncompressed bytes and include the framing.
struct RowLocation {
  std::string file{};
  uint64_t offset = 0;
  uint64_t size = 0;
  int64_t chunk = 0;                 ///< Its number in Dataset::chunks().
  int64_t record = 0;                ///< Its number within the file, counting skipped records too.
  std::optional<int64_t> samples{};  ///< In formats whose rows are sequences.
};

/// A run of rows that is read, and shuffled, as a unit.
struct ChunkLocation {
  std::string file{};
  uint64_t offset = 0;
  uint64_t size = 0;
  int64_t records = 0;
  std::optional<int64_t> samples{};
};

}  // namespace recordmill
