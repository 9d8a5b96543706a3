#include "formats/arrow/listing.h"

#include <arrow/buffer.h>

#include "base/checksum.h"
#include "base/limits.h"
#include "base/wire.h"
#include "index/sniff.h"
#include "io/unchanged.h"

namespace recordmill::ipc {
namespace {

constexpr uint64_t kTrailerSize = sizeof(int32_t) + kFileMagic.size();

uint32_t CrcOfEnds(const File& file) {
  const uint64_t size = std::min(file.size(), 64 * kKiB);
  if (size == 0) return 0;
  const uint32_t head = Crc32c(file.Read(0, size)->span_as<uint8_t>());
  return Crc32c(file.Read(file.size() - size, size)->span_as<uint8_t>(), head);
}

void SetSchema(Listing& listing, Bytes bytes) {
  listing.schema =
      listing.has_footer ? FileSchema::FromFooter(bytes) : FileSchema::FromMessage(bytes);
  listing.schema_bytes = AsText(bytes);
  listing.nulls.assign(listing.schema.batch.end.nodes, false);
  for (const auto& [id, fields] : listing.schema.dictionaries) {
    listing.dictionary_nulls[id].assign(fields.end.nodes, false);
    listing.dictionaries[id] = {};
  }
}

/// Walks a file's messages, and fills in its listing.
class Lister {
 public:
  explicit Lister(Listing& listing)
      : listing_(listing),
        file_(*listing.file),
        read_ahead_(file_.remote() ? 256 * kKiB : 8 * kKiB) {}

  void List() {
    const std::string head = ReadHead(file_, kKiB);
    RefuseLfsPointer(file_.path(), head);
    if (!head.starts_with(kFileMagic)) return ListStream(0);
    std::vector<uint64_t> offsets;
    try {
      offsets = ReadFooter();
    } catch (const BadData& bad) {
      // The stream within the file has all that the footer had.
      listing_.has_footer = false;
      ListStream(kFileLead);
      listing_.damage.clear();
      return Lose(bad, listing_.sound_end, file_.size());
    }
    for (const uint64_t offset : offsets) {
      try {
        if (!AddMessage(offset)) Corrupt("the footer lists a batch where the stream ends");
      } catch (const BadData& bad) {
        Lose(bad, offset, offset);
      }
    }
  }

 private:
  /// Lasts until the next call. Small messages come several to a read.
  Bytes View(uint64_t offset, uint64_t size) {
    if (offset > file_.size() || size > file_.size() - offset) {
      throw BadData(Kind::kTruncated, "the file ends inside a message");
    }
    if (size == 0) return {};
    if (!held_ || offset < held_at_ || offset + size > held_at_ + held_->size()) {
      kMaxRecordBytes.Check("a message's metadata", size);
      held_ = file_.Read(offset, std::min(std::max(size, read_ahead_), file_.size() - offset));
      held_at_ = offset;
    }
    return held_->span_as<uint8_t>().subspan(offset - held_at_, size);
  }

  Prefix PrefixAt(uint64_t offset) {
    return ParsePrefix(View(offset, std::min<uint64_t>(8, file_.size() - offset)));
  }

  void Lose(const BadData& bad, uint64_t begin, uint64_t end) {
    if (bad.kind() == Kind::kLimit || bad.kind() == Kind::kUnsupported) {
      throw Error(bad.kind(), {file_.path(), begin}, bad.what());
    }
    listing_.damage.push_back(
        {bad.kind(), {file_.path(), begin, rows_}, end - begin, {}, bad.what()});
  }

  /// Sets the schema, and gives the offsets of the dictionaries and then of the batches.
  std::vector<uint64_t> ReadFooter() {
    if (file_.size() < kFileLead + kTrailerSize ||
        !AsText(View(file_.size() - kTrailerSize, kTrailerSize)).ends_with(kFileMagic)) {
      throw BadData(Kind::kTruncated,
                    "the Arrow footer is missing: the file is cut short, or still being written");
    }
    const uint64_t size =
        Load<uint32_t>(View(file_.size() - kTrailerSize, 4).data()) + kTrailerSize;
    if (size > file_.size() - kFileLead)
      Corrupt("a footer of {} bytes does not fit the file", size);
    const Bytes ending = View(file_.size() - size, size);
    std::vector<uint64_t> offsets;
    for (const int field : {kFooterDictionaries, kFooterBatches}) {
      const Bytes blocks = FlatTable::Root(ending).Vector(field, kFooterBlockSize);
      for (size_t at = 0; at < blocks.size(); at += kFooterBlockSize) {
        offsets.push_back(Load<uint64_t>(&blocks[at]));
        if (offsets.back() >= file_.size()) Corrupt("the footer lists a batch outside the file");
      }
    }
    listing_.has_footer = true;
    SetSchema(listing_, ending);
    return offsets;
  }

  /// Messages have no marks to find them by, so damage takes the rest of the stream.
  void ListStream(uint64_t offset) {
    try {
      const Prefix prefix = PrefixAt(offset);
      SetSchema(listing_, View(offset + prefix.size, prefix.metadata_size));
      offset += prefix.size + prefix.metadata_size;
      listing_.sound_end = offset;
      while (true) {
        if (offset == file_.size()) {
          throw BadData(
              Kind::kTruncated,
              "the stream has no end marker: the file is cut short, or still being written");
        }
        const std::optional<uint64_t> end = AddMessage(offset);
        if (!end) break;
        offset = *end;
        listing_.sound_end = *end;
      }
      if (offset + PrefixAt(offset).size < file_.size()) {
        Corrupt("more follows the end of the stream; if files are laid end to end, split them");
      }
    } catch (const BadData& bad) {
      Lose(bad, std::min(offset, file_.size()), file_.size());
    }
  }

  /// Gives where the message ends, or nullopt for the end marker.
  std::optional<uint64_t> AddMessage(uint64_t offset) {
    CheckInterrupt();
    const Prefix prefix = PrefixAt(offset);
    if (prefix.metadata_size == 0) return std::nullopt;
    const Bytes head = View(offset, prefix.size + prefix.metadata_size);
    const Message message(head.subspan(prefix.size));
    const BatchHeader header = message.Batch();
    Block block{.offset = offset,
                .head_size = head.size(),
                .body_size = message.body_size(),
                .rows = header.rows,
                .head_crc = Crc32c(head),
                .compressed = header.codec != arrow::Compression::UNCOMPRESSED};
    if (block.end() > file_.size()) throw BadData(Kind::kTruncated, "the file ends inside a batch");
    if (block.compressed)
      listing_.codec = header.codec == arrow::Compression::ZSTD ? "zstd" : "lz4";

    if (message.type() == Message::Type::kBatch) {
      Measure(listing_.schema.batch, header, block, listing_.nulls);
      if (block.rows > 0) listing_.batches.push_back(block);
      rows_ += block.rows;
      if (rows_ > kMostRows) throw BadData(Kind::kLimit, "the file claims over 2^44 rows");
      return block.end();
    }
    const int64_t id = message.dictionary_id();
    block.delta = message.is_delta();
    if (!listing_.dictionaries.contains(id)) Corrupt("no column uses dictionary {}", id);
    Measure(listing_.schema.dictionaries.at(id), header, block, listing_.dictionary_nulls[id]);
    listing_.dictionaries[id].push_back(block);
    return block.end();
  }

  /// Notes the nulls, and the block's decoded size. The order of an epoch depends on that.
  void Measure(const MessageFields& fields, const BatchHeader& header, Block& block,
               NullFlags& nulls) {
    fields.Check(header);
    for (const BufferPlace& buffer : header.buffers) {
      int64_t size = -1;
      // A compressed buffer starts with its decoded size, or with -1 if it is stored as it is.
      if (block.compressed && buffer.size >= sizeof(size)) {
        size = Load<int64_t>(View(block.offset + block.head_size + buffer.offset, 8).data());
      }
      block.decoded_bytes += size < 0 ? buffer.size : std::min<uint64_t>(size, 4 * kGiB);
    }
    for (const StoredField& field : fields.fields) block.decoded_bytes += LookedUp(field, header);
    for (size_t node = 0; node < nulls.size(); ++node) {
      if (header.nodes[node].nulls > 0) nulls[node] = true;
    }
  }

  /// What the field's indices take once their values stand in their place.
  uint64_t LookedUp(const StoredField& field, const BatchHeader& header) const {
    uint64_t bytes = 0;
    for (const StoredField& child : field.children) bytes += LookedUp(child, header);
    if (!field.dictionary || listing_.dictionaries[*field.dictionary].empty()) return bytes;
    const Block& values = listing_.dictionaries[*field.dictionary].back();
    const uint64_t each = std::min(values.decoded_bytes / std::max<int64_t>(values.rows, 1), kMiB);
    return std::min<uint64_t>(header.nodes[field.at.nodes].length, kGiB) * each;
  }

  static constexpr uint64_t kMostRows = uint64_t{1} << 44;

  Listing& listing_;
  const File& file_;
  const uint64_t read_ahead_;
  std::shared_ptr<arrow::Buffer> held_;
  uint64_t held_at_ = 0;
  uint64_t rows_ = 0;
};

void StoreBlocks(std::span<const Block> blocks, const NullFlags& nulls, std::string& out) {
  for (const bool flag : nulls) AppendVarint(out, flag ? 1 : 0);
  AppendVarint(out, blocks.size());
  for (const Block& block : blocks) {
    for (const uint64_t number :
         {block.offset, block.head_size, block.body_size, static_cast<uint64_t>(block.rows),
          block.decoded_bytes, uint64_t{block.head_crc}, uint64_t{block.compressed},
          uint64_t{block.delta}}) {
      AppendVarint(out, number);
    }
  }
}

void LoadBlocks(ByteReader& in, std::vector<Block>& blocks, NullFlags& nulls) {
  for (auto&& flag : nulls) flag = in.Varint() != 0;
  for (uint64_t left = in.Varint(); left > 0; --left) {
    blocks.push_back({in.Varint(), in.Varint(), in.Varint(), static_cast<int64_t>(in.Varint()),
                      in.Varint(), static_cast<uint32_t>(in.Varint()), in.Varint() != 0,
                      in.Varint() != 0});
  }
}

}  // namespace

Listing Listing::Read(std::shared_ptr<const File> file) {
  file->AwaitStableVersion();
  Listing listing{.file = std::move(file)};
  listing.ends_crc = CrcOfEnds(*listing.file);
  Lister(listing).List();
  return listing;
}

ShardIndex Listing::Stored() const {
  ShardIndex index;
  std::string& out = index.findings;
  AppendVarint(out, has_footer ? 1 : 0);
  AppendVarint(out, ends_crc);
  AppendSized(out, codec);
  AppendSized(out, schema_bytes);
  StoreBlocks(batches, nulls, out);
  for (const auto& [id, blocks] : dictionaries) StoreBlocks(blocks, dictionary_nulls.at(id), out);
  return index;
}

Listing Listing::FromStored(std::shared_ptr<const File> file, const ShardIndex& stored) {
  ByteReader in(AsBytes(stored.findings));
  Listing listing{.file = std::move(file), .has_footer = in.Varint() != 0};
  listing.ends_crc = in.Varint();
  listing.codec = in.Text();
  SetSchema(listing, in.Sized());
  LoadBlocks(in, listing.batches, listing.nulls);
  for (auto& [id, blocks] : listing.dictionaries)
    LoadBlocks(in, blocks, listing.dictionary_nulls[id]);
  return listing;
}

int64_t Listing::CountRows() const {
  int64_t rows = 0;
  for (const Block& batch : batches) rows += batch.rows;
  return rows;
}

std::span<const Block> Listing::DictionaryAt(int64_t id, uint64_t offset) const {
  const std::vector<Block>& blocks = dictionaries.at(id);
  const auto end =
      has_footer ? blocks.end() : std::ranges::lower_bound(blocks, offset, {}, &Block::offset);
  auto begin = end;
  while (begin != blocks.begin()) {
    --begin;
    if (!begin->delta) break;
  }
  return {begin, end};
}

void Listing::CheckUnchanged() const {
  const bool same = IsUnchanged(*file, [&] { return CrcOfEnds(*file) == ends_crc; });
  if (!same) Fail(Kind::kChanged, {file->path()}, "the file has changed since it was opened");
}

}  // namespace recordmill::ipc
