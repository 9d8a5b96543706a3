#pragma once

// What ArrayRecord adds to Riegeli. After the data comes the footer, a chunk that lists the data
// chunks. The postscript, a chunk at the start of the file's last block, gives the footer's offset.
// Both have the type of data chunks, and only their content tells them apart.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "io/file.h"

namespace recordmill::arrayrecord {

struct Footer {
  /// One data chunk.
  struct Entry {
    uint64_t offset = 0;
    uint64_t decoded_size = 0;
    uint64_t records = 0;
  };

  uint64_t offset = 0;           ///< Of the footer itself, and so the end of the data.
  std::string writer_options{};  ///< Such as "group_size:1,zstd:3". Old files have none.
  std::vector<Entry> entries{};  ///< Their offsets ascend, and are below `offset`.
};

/// Nullopt unless `records`, which are those of the chunk at `offset`, are a footer in all details.
std::optional<Footer> ParseFooter(std::span<const Bytes> records, uint64_t offset);

/// The footer's offset, if `records`, which are those of the chunk at `offset`, are a postscript.
std::optional<uint64_t> ParsePostscript(std::span<const Bytes> records, uint64_t offset);

/// The footer's offset, by the postscript at the file's end. Nullopt if no sound one is there.
std::optional<uint64_t> FindFooter(const File& file);

/// Nullopt if the file does not end with a sound footer and postscript. A scan then tells why.
std::optional<Footer> ReadFooter(const File& file);

/// All that follows the data in a closed file: the footer, the postscript and their padding.
std::string StoreEnding(const Footer& footer);

}  // namespace recordmill::arrayrecord
