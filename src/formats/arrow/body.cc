#include "formats/arrow/body.h"

#include <arrow/buffer.h>
#include <arrow/util/compression.h>

#include <numeric>

#include "base/checksum.h"
#include "base/limits.h"
#include "base/status.h"

namespace recordmill::ipc {

Body::Body(const File& file, const Block& block, const MessageFields& fields, Fetched fetched)
    : file_(file), block_(block), fetched_(std::move(fetched)) {
  Buffer head;
  Copy(block.offset, block.head_size, head);
  if (Crc32c(head.bytes()) != block.head_crc) {
    Fail(Kind::kChanged, {file.path(), block.offset}, "the file has changed since it was opened");
  }
  header_ = Message(head.bytes().subspan(ParsePrefix(head.bytes()).size)).Batch();
  fields.Check(header_);
}

void Body::Append(const StoredField& field, size_t buffer, uint64_t offset, uint64_t size,
                  Buffer& out) {
  if (size == 0) return;
  const auto texts = header_.text_buffers.begin();
  const size_t number = std::accumulate(texts, texts + field.at.views, field.at.buffers + buffer);
  const BufferPlace& place = header_.buffers[number];
  const Bytes decoded = block_.compressed ? Decompressed(number) : Bytes();
  const uint64_t held = block_.compressed ? decoded.size() : place.size;
  if (offset > held || size > held - offset) {
    Corrupt("{} bytes from {} do not lie in a buffer of {}", size, offset, held);
  }
  if (block_.compressed) return out.Append(decoded.subspan(offset, size));
  Copy(block_.offset + block_.head_size + place.offset + offset, size, out);
}

void Body::Copy(uint64_t offset, uint64_t size, Buffer& out) const {
  if (fetched_.bytes && offset >= fetched_.offset &&
      offset + size <= fetched_.offset + fetched_.bytes->size()) {
    out.Append(fetched_.bytes->span_as<uint8_t>().subspan(offset - fetched_.offset, size));
  } else {
    file_.ReadAt(offset, {out.Extend(size), size});
  }
}

Bytes Body::Decompressed(size_t buffer) {
  const auto [entry, fresh] = decompressed_.try_emplace(buffer);
  Buffer& out = entry->second;
  const BufferPlace& place = header_.buffers[buffer];
  if (!fresh || place.size == 0) return out.bytes();
  if (place.size < sizeof(int64_t)) Corrupt("a compressed buffer has only {} bytes", place.size);
  Buffer stored;
  Copy(block_.offset + block_.head_size + place.offset, place.size, stored);
  const auto size = Load<int64_t>(stored.data());
  const Bytes packed = stored.bytes().subspan(sizeof(size));
  if (size == -1) out.Append(packed);
  if (size == -1 || size == 0) return out.bytes();

  // zstd's densest block holds 128 KiB in 4 bytes.
  constexpr uint64_t kMostRatio = 32 * kKiB;
  if (static_cast<uint64_t>(size) / kMostRatio > packed.size()) {
    Corrupt("{} compressed bytes cannot hold {}", packed.size(), size);
  }
  kMaxRecordBytes.Check("a decoded buffer", size);
  out.Resize(size);
  const arrow::Result<int64_t> got =
      Unwrap(arrow::util::Codec::Create(header_.codec))
          ->Decompress(std::ssize(packed), packed.data(), size, out.data());
  if (!got.ok()) Corrupt("a buffer cannot be decompressed: {}", got.status().message());
  if (*got != size) Corrupt("a buffer decompresses to {} bytes, not {}", *got, size);
  return out.bytes();
}

}  // namespace recordmill::ipc
