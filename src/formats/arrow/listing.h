#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/arrow/schema.h"
#include "index/shard_index.h"

namespace recordmill::ipc {

/// Where one record batch or dictionary lies.
struct Block {
  uint64_t offset = 0;
  uint64_t head_size = 0;  ///< The size of its prefix and metadata.
  uint64_t body_size = 0;
  int64_t rows = 0;
  uint64_t decoded_bytes = 0;  ///< An estimate.
  uint32_t head_crc = 0;
  bool compressed = false;
  /// For a dictionary: whether it extends the previous one, rather than replacing it.
  bool delta = false;

  uint64_t end() const { return offset + head_size + body_size; }
};

/// The schema and the blocks of one file. It is made from metadata alone, without reading a body.
struct Listing {
  /// Changes with the layout of Stored().
  static constexpr const char* kVersion = "1";

  std::shared_ptr<const File> file{};
  /// Whether it is the file format, with a footer. A dictionary then holds for all batches.
  bool has_footer = false;
  std::string schema_bytes{};  ///< What `schema` was made from. Empty if that failed.
  FileSchema schema{};
  std::vector<Block> batches{};                          ///< Empty batches are left out.
  std::map<int64_t, std::vector<Block>> dictionaries{};  ///< By id, in order.
  NullFlags nulls{};
  std::map<int64_t, NullFlags> dictionary_nulls{};
  std::string codec = "none";
  /// The checksum of the file's first and last bytes. It tells apart files that have equal
  /// metadata.
  uint32_t ends_crc = 0;
  /// Where the sound messages at the start of a stream end.
  uint64_t sound_end = 0;
  std::vector<Damage> damage{};

  /// Damage goes into `damage`. It throws only for a failed read, a limit, or an unsupported file.
  static Listing Read(std::shared_ptr<const File> file);

  /// Returns the form that the index cache keeps. The listing must have no damage.
  ShardIndex Stored() const;
  /// Throws BadData.
  static Listing FromStored(std::shared_ptr<const File> file, const ShardIndex& stored);

  int64_t CountRows() const;
  /// The blocks that make up a dictionary, as it is for the batch at `offset`.
  std::span<const Block> DictionaryAt(int64_t id, uint64_t offset) const;
  /// Throws Error of kind kChanged unless the file is still the one that was listed.
  void CheckUnchanged() const;
};

}  // namespace recordmill::ipc
