#include "formats/arrayrecord/framing.h"

#include "base/fail.h"
#include "base/limits.h"
#include "formats/arrayrecord/chunk.h"
#include "formats/arrayrecord/footer.h"

namespace recordmill::arrayrecord {
namespace {

class ChunkFraming final : public Framing {
 public:
  explicit ChunkFraming(std::shared_ptr<const File> file) : file_(std::move(file)) {}

  void BeginScan() override {
    if (file_) footer_offset_ = FindFooter(*file_).value_or(UINT64_MAX);
  }

  Extent Measure(Bytes bytes, uint64_t offset, bool /*final*/) override {
    if (bytes.size() < StoredHeaderSize(offset)) return {Extent::kIncomplete, 0};
    const std::optional<ChunkHeader> header = PeekChunkHeader(bytes, offset);
    if (!header) Corrupt("the hash of the chunk's header does not match");
    // Not BadData: the file is sound, and skipping would only drop every record in it.
    if (header->type == ChunkType::kTransposed)
      throw Error(Kind::kUnsupported, {}, kTransposedCause);
    const uint64_t size = header->End(offset) - offset;
    if (size > bytes.size()) return {Extent::kIncomplete, size};
    if (header->records > 0) closed_ = CouldBePostscript(bytes.first(size), offset);
    return {Extent::kFrame, size};
  }

  void Unpack(Bytes frame, uint64_t offset, Payloads& out) const override {
    const size_t before = out.items().size();
    UnpackChunk(frame, offset, max_bytes_, out);
    const std::span<const Bytes> records = std::span(out.items()).subspan(before);
    // A pipe or an unfinished file has no postscript to go by, so these are known by their content.
    if (ParseFooter(records, offset) || ParsePostscript(records, offset)) out.ClearItems(before);
  }

  void CheckEnd(uint64_t offset) const override {
    if (closed_ && offset % kBlockSize == 0) return;
    throw BadData(
        Kind::kTruncated,
        "the file ends without ArrayRecord's footer: its writer was not closed, it is cut "
        "short, or it is plain Riegeli; `recordmill recover` writes a whole copy");
  }

  size_t FindFrame(Bytes bytes, uint64_t offset) const override {
    size_t at = 0;
    for (; at + StoredHeaderSize(offset + at) <= bytes.size(); ++at) {
      // Where no block header moves them, the type and a size below 2^40 spare most places a hash.
      if (StoredHeaderSize(offset + at) == kChunkHeaderSize) {
        const uint8_t type = bytes[at + 24];
        if (type < 'a' || type > 'z' || Load<uint64_t>(&bytes[at + 8]) >> 40 != 0) continue;
      }
      if (PeekChunkHeader(bytes.subspan(at), offset + at)) break;
    }
    return at;
  }

  std::optional<uint64_t> CountLost(Bytes range, uint64_t offset, bool measured) const override {
    if (offset >= footer_offset_) return 0;
    const std::optional<ChunkHeader> header = PeekChunkHeader(range, offset);
    if (!measured || !header) return std::nullopt;
    // Without a sound postscript, this chunk may be the postscript, whose records are not data.
    const bool footer_unknown = footer_offset_ == UINT64_MAX;
    if (footer_unknown && offset % kBlockSize == 0 && range.size() <= kKiB) return std::nullopt;
    return header->records;
  }

 private:
  bool CouldBePostscript(Bytes chunk, uint64_t offset) const try {
    if (offset % kBlockSize != 0 || chunk.size() > kKiB) return false;
    Payloads records;
    UnpackChunk(chunk, offset, max_bytes_, records);
    return ParsePostscript(records.items(), offset).has_value();
  } catch (const BadData&) {
    return true;  // Unpack() will report this damage, and once is enough.
  }

  const std::shared_ptr<const File> file_;  // Null for a pipe.
  // A damaged footer cannot be told from data by its content, but a sound postscript places it.
  uint64_t footer_offset_ = UINT64_MAX;
  const uint64_t max_bytes_ = kMaxRecordBytes.value();
  bool closed_ = false;  // Whether the latest chunk that had records was a postscript.
};

}  // namespace

std::unique_ptr<Framing> MakeFraming(const Shard& shard) {
  return std::make_unique<ChunkFraming>(shard.file);
}

}  // namespace recordmill::arrayrecord
