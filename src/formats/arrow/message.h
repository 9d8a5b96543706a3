#pragma once

// The messages of Arrow's IPC formats. Each is a prefix with the size of its metadata, the
// metadata, and a body of buffers. All calls throw BadData.

#include <arrow/util/type_fwd.h>

#include <vector>

#include "formats/arrow/flat_table.h"

namespace recordmill::ipc {

inline constexpr std::string_view kFileMagic = "ARROW1";
/// The magic and its padding, after which a file holds a stream.
inline constexpr uint64_t kFileLead = 8;
inline constexpr std::string_view kEndMarker{"\xFF\xFF\xFF\xFF\0\0\0\0", 8};

/// The footer's lists of blocks. Each block starts with the offset of its message.
inline constexpr int kFooterDictionaries = 2;
inline constexpr int kFooterBatches = 3;
inline constexpr size_t kFooterBlockSize = 24;

struct Prefix {
  uint64_t size;           ///< 8, or 4 as Arrow wrote it before version 0.15.
  uint64_t metadata_size;  ///< 0 marks the end of a stream.
};

/// Parses the first 4 or 8 bytes. Throws kTruncated if there are too few.
Prefix ParsePrefix(Bytes bytes);

/// The array of one field, at any depth, in one batch.
struct ArrayNode {
  int64_t length;
  int64_t nulls;
};

struct BufferPlace {
  uint64_t offset;  ///< From the start of the body.
  uint64_t size;
};

/// What a message says of its record batch or dictionary. Its buffers lie within the body.
struct BatchHeader {
  int64_t rows = 0;
  std::vector<ArrayNode> nodes{};
  std::vector<BufferPlace> buffers{};
  /// For each array of string views, in order: how many buffers of text it has.
  std::vector<uint64_t> text_buffers{};
  arrow::Compression::type codec = arrow::Compression::UNCOMPRESSED;
};

/// A view of a message's metadata. The bytes must outlive it.
class Message {
 public:
  enum class Type : uint8_t { kSchema = 1, kDictionary = 2, kBatch = 3 };

  explicit Message(Bytes metadata);

  Type type() const { return type_; }
  uint64_t body_size() const { return body_size_; }
  const FlatTable& header() const { return header_; }

  /// The message must be a batch or a dictionary.
  BatchHeader Batch() const;
  int64_t dictionary_id() const { return header_.Scalar<int64_t>(0); }
  /// Whether it adds to its dictionary, rather than replacing that.
  bool is_delta() const { return header_.Scalar<uint8_t>(2) != 0; }

 private:
  FlatTable header_;
  Type type_;
  uint64_t body_size_;
};

}  // namespace recordmill::ipc
