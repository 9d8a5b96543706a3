#include "formats/arrayrecord/format.h"

#include "base/fail.h"
#include "formats/arrayrecord/chunk.h"
#include "formats/arrayrecord/footer.h"
#include "formats/arrayrecord/framing.h"
#include "io/output.h"
#include "payloads/registry.h"

namespace recordmill {
namespace arrayrecord {
namespace {

class FooterLocator final : public Locator {
 public:
  explicit FooterLocator(Footer footer) : footer_(std::move(footer)) {}

  std::optional<StoredFrame> NextFrame() override {
    if (next_ == footer_.entries.size()) return std::nullopt;
    const Footer::Entry& entry = footer_.entries[next_++];
    // The footer has no sizes, so a frame is taken to end where the next starts.
    const bool last = next_ == footer_.entries.size();
    const uint64_t end = last ? footer_.offset : footer_.entries[next_].offset;
    return StoredFrame{entry.offset, end - entry.offset, entry.records, entry.decoded_size};
  }

 private:
  Footer footer_;
  size_t next_ = 0;
};

/// Moves each data chunk as it is stored, and closes the file with a new footer.
class ChunkCopier final : public FrameCopier {
 public:
  ChunkCopier(std::string path, Output& out) : path_(std::move(path)), out_(out) {
    Write(Signature());
  }

  void Add(Bytes frame, uint64_t offset, std::span<const Bytes> payloads) override {
    if (payloads.empty()) {
      const bool metadata = PeekChunkHeader(frame, offset)->type == ChunkType::kMetadata;
      if (metadata && footer_.entries.empty()) Write(MoveChunk(frame, offset, footer_.offset));
      return;
    }
    Footer::Entry entry{.offset = footer_.offset, .records = payloads.size()};
    for (const Bytes record : payloads) entry.decoded_size += record.size();
    footer_.entries.push_back(entry);
    Write(MoveChunk(frame, offset, entry.offset));
  }

  void Finish() override {
    const std::vector<Footer::Entry>& entries = footer_.entries;
    const uint64_t group_size = entries.empty() ? 1 : entries[0].records;
    for (size_t i = 0; i < entries.size(); ++i) {
      const bool short_last = i + 1 == entries.size() && entries[i].records < group_size;
      if (entries[i].records == group_size || short_last) continue;
      Warn(path_ +
           ": its chunks differ in their number of records. Recordmill reads the copy correctly, "
           "but ArrayRecordReader assumes equal groups");
      break;
    }
    footer_.writer_options = fmt::format("group_size:{}", group_size);
    out_.Write(AsBytes(StoreEnding(footer_)));
  }

 private:
  void Write(std::string_view chunk) {
    out_.Write(AsBytes(chunk));
    footer_.offset += chunk.size();
  }

  std::string path_;
  Output& out_;
  Footer footer_;  // Its offset is the size of the copy so far.
};

class ArrayRecord final : public RecordFormat {
 public:
  ArrayRecord()
      : RecordFormat({.name = "arrayrecord",
                      .extensions = {".array_record", ".arrayrecord", ".riegeli"},
                      .payloads = {"example", "sequence_example", "json"},
                      .checksums = true}) {}

  Match Detect(Bytes head, bool whole) const override {
    const std::string_view start = AsText(head).substr(0, Signature().size());
    if (start == Signature()) return Match::kYes;
    // The signature starts with a block header and then a chunk header, and either is telling.
    const bool cut = whole && Signature().starts_with(start) && start.size() >= sizeof(uint64_t);
    const bool hit = start.starts_with(Signature().substr(0, kBlockHeaderSize)) ||
                     start.ends_with(Signature().substr(kBlockHeaderSize));
    return cut || hit ? Match::kDamaged : Match::kNo;
  }

  std::unique_ptr<Framing> MakeFraming(const Shard& shard,
                                       const OpenOptions& /*options*/) const override {
    return arrayrecord::MakeFraming(shard);
  }

  std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions& options) const override {
    return MakeGeneralPayload(options);
  }

  std::unique_ptr<Locator> MakeLocator(const Shard& shard,
                                       const OpenOptions& /*options*/) const override {
    std::optional<Footer> footer = ReadFooter(*shard.file);
    // The scan refuses a transposed file at its first chunk, which is better than at each read.
    if (!footer || footer->writer_options.find("transpose:true") != std::string::npos) {
      return nullptr;
    }
    return std::make_unique<FooterLocator>(*std::move(footer));
  }

  std::unique_ptr<FrameCopier> MakeCopier(const Shard& shard, Output& out) const override {
    return std::make_unique<ChunkCopier>(shard.path, out);
  }
};

}  // namespace
}  // namespace arrayrecord

const RecordFormat& ArrayRecordFormat() {
  static const arrayrecord::ArrayRecord format;
  return format;
}

}  // namespace recordmill
