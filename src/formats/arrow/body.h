#pragma once

#include <map>
#include <memory>

#include "formats/arrow/listing.h"

namespace recordmill::ipc {

/// Bytes of a file that were read in one go.
struct Fetched {
  uint64_t offset = 0;
  std::shared_ptr<arrow::Buffer> bytes{};
};

/// The buffers of one batch or dictionary. Only the ranges asked for are read, but a compressed
/// buffer is decoded whole. All calls throw BadData. One thread at a time.
class Body {
 public:
  /// Whatever lies within `fetched` is taken from there. The other arguments must outlive this.
  Body(const File& file, const Block& block, const MessageFields& fields, Fetched fetched);

  const Block& block() const { return block_; }
  const ArrayNode& node(const StoredField& field) const { return header_.nodes[field.at.nodes]; }
  /// For a field of string views: how many buffers of text follow its first two.
  uint64_t CountTextBuffers(const StoredField& field) const {
    return header_.text_buffers[field.at.views];
  }

  /// Appends `size` bytes from `offset` in one of the field's buffers to `out`.
  void Append(const StoredField& field, size_t buffer, uint64_t offset, uint64_t size, Buffer& out);

 private:
  /// `offset` counts from the start of the file.
  void Copy(uint64_t offset, uint64_t size, Buffer& out) const;
  Bytes Decompressed(size_t buffer);

  const File& file_;
  const Block& block_;
  Fetched fetched_;
  BatchHeader header_;
  std::map<size_t, Buffer> decompressed_;
};

}  // namespace recordmill::ipc
