#pragma once

// The start of a shard: a count N, N + 1 offsets, and JSON that declares the columns.

#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "formats/mds/encoding.h"

namespace recordmill::mds {

/// The count and the first offset, from which the size of the whole header follows.
inline constexpr size_t kHeaderPrefixSize = 8;

struct Header {
  /// Where each record starts, and last where the shard ends. They are as stored: not checked, and
  /// modulo 2^32 in a shard of 4 GiB or more.
  std::vector<uint32_t> offsets;
  std::string declaration;  ///< The JSON text.
  Columns columns;

  size_t records() const { return offsets.size() - 1; }
};

/// The size of the header that starts with `prefix`, which has kHeaderPrefixSize bytes at least.
/// Throws BadData if the count and the first offset do not fit together.
uint64_t HeaderSize(Bytes prefix);

/// `bytes` is the whole header. Throws BadData.
Header ParseHeader(Bytes bytes);

/// Whether a file that starts with `head` is a shard. There is no magic number to go by.
bool StartsWithHeader(Bytes head);

}  // namespace recordmill::mds
