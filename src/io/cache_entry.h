#pragma once

// An entry of the data cache is a file that holds one range of a remote file. Its name is
// "BEGIN-END", in decimal. Its content is the bytes of that range, followed by one CRC-32C per page
// of 16 KiB, so that a part of it can be verified without reading the rest.
//
// Each checksum is seeded with the remote file's key and the page's offset. An entry that has been
// moved to another name or folder therefore fails like a damaged one.

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/bytes.h"

namespace recordmill {

/// The bytes [begin, end) of a remote file.
struct CachedRange {
  uint64_t begin = 0;
  uint64_t end = 0;

  /// Returns nullopt if `name` is not an entry's.
  static std::optional<CachedRange> FromName(const std::string& name);
  std::string Name() const;
  uint64_t size() const { return end - begin; }
};

/// Returns the checksums that follow `bytes`, which lie at `offset` in the remote file.
std::string EntryChecksums(uint64_t key, uint64_t offset, Bytes bytes);

/// Fills `out` with the remote file's bytes at `offset`, which must all lie within `range`. Returns
/// false if the entry at `path` is missing, unreadable or damaged.
bool ReadEntry(const std::string& path, uint64_t key, CachedRange range, uint64_t offset,
               std::span<uint8_t> out);

}  // namespace recordmill
