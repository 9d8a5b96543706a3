#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "codecs/compression.h"
#include "contracts/shard.h"
#include "formats/mds/encoding.h"

namespace recordmill::mds {

/// What index.json says about one shard. "The file" is the one that is read: raw or compressed.
struct ListedShard final : ShardContext {
  /// Shared between neighbours that declare the same, since an index may list very many shards.
  std::shared_ptr<const Columns> columns;
  uint64_t records = 0;
  uint64_t raw_size = 0;  ///< Of the shard once it is decompressed.
  uint64_t file_size = 0;
  Compression compression = Compression::kNone;  ///< Of the file.
  /// The file's hexadecimal digests, by the name of the function. MakeDigest() knows each name.
  std::map<std::string, std::string> digests;

  std::string Version() const override;
};

/// Throws BadData if the size or a digest of `file` is not the listed one. Reads the whole file if
/// there are digests.
void CheckAgainstListing(const File& file, const ListedShard& listed);

}  // namespace recordmill::mds
