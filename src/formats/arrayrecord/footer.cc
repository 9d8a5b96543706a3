#include "formats/arrayrecord/footer.h"

#include "base/buffer.h"
#include "base/fail.h"
#include "base/limits.h"
#include "base/wire.h"
#include "formats/arrayrecord/chunk.h"

namespace recordmill::arrayrecord {
namespace {

constexpr uint64_t kMagic = 0x71930e704fdae05e;
constexpr uint64_t kVersion = 1;
/// The postscript repeats its one message this many times.
constexpr size_t kPostscriptRecords = 3;

/// Reads the varint field `number` if it is next. Writers put fields in order, and may omit zeros.
uint64_t TakeNumber(ByteReader& in, uint64_t number) {
  if (in.done() || in.rest()[0] != Tag(number, kVarint)) return 0;
  in.Take(1);
  return in.Varint();
}

/// A message whose fields 1, 2, ... are these varints.
std::string NumbersMessage(std::initializer_list<uint64_t> values) {
  std::string message;
  uint64_t number = 0;
  for (const uint64_t value : values) {
    AppendVarint(message, Tag(++number, kVarint));
    AppendVarint(message, value);
  }
  return message;
}

/// Nullopt unless a sound header is at `offset`, and its chunk ends by `most_end`.
std::optional<ChunkHeader> ReadChunkHeader(const File& file, uint64_t offset, uint64_t most_end) {
  Buffer stored(StoredHeaderSize(offset));
  if (offset + stored.size() > most_end) return std::nullopt;
  file.ReadAt(offset, {stored.data(), stored.size()});
  const std::optional<ChunkHeader> header = PeekChunkHeader(stored.bytes(), offset);
  return header && header->End(offset) <= most_end ? header : std::nullopt;
}

/// Whether only metadata and padding lie between the signature and `first_listed`.
bool NoRecordsPrecede(const File& file, uint64_t first_listed) {
  uint64_t offset = Signature().size();
  for (int chunks = 0; chunks < 3 && offset < first_listed; ++chunks) {
    const std::optional<ChunkHeader> header = ReadChunkHeader(file, offset, first_listed);
    if (!header || header->records > 0) return false;
    offset = header->End(offset);
  }
  return offset == first_listed;
}

/// Reads the chunk at `offset`, and adds its records to `out`. Returns where it ends, or nullopt if
/// that is past `most_end`. Throws BadData.
std::optional<uint64_t> ReadChunk(const File& file, uint64_t offset, uint64_t most_end,
                                  Payloads& out) {
  const std::optional<ChunkHeader> header = ReadChunkHeader(file, offset, most_end);
  if (!header) return std::nullopt;

  const uint64_t end = header->End(offset);
  kMaxRecordBytes.Check("a chunk size", end - offset);
  Buffer stored(end - offset);
  file.ReadAt(offset, {stored.data(), stored.size()});
  UnpackChunk(out.Adopt(std::move(stored)), offset, kMaxRecordBytes.value(), out);
  return end;
}

/// Where the padding ends that takes a file from `offset` to the start of a block.
uint64_t PaddingEnd(uint64_t offset) {
  // Padding is a chunk too. Where its header would not fit, it fills the next block as well.
  return offset % kBlockSize == 0 ? offset : NextBlock(offset + kChunkHeaderSize);
}

/// Appends a chunk of `records` and its padding to `out`, which lies at `offset` in the file.
void AppendPaddedChunk(std::span<const std::string> records, uint64_t offset, std::string& out) {
  ChunkHeader header{.type = ChunkType::kRecords, .records = records.size()};
  for (const std::string& record : records) header.decoded_size += record.size();
  out += StoreChunk(header, AsBytes(EncodeRecords(records)), offset + out.size());

  const uint64_t begin = offset + out.size();
  const uint64_t end = PaddingEnd(begin);
  if (begin == end) return;
  const uint64_t block_headers = (end - NextBlock(begin)) / kBlockSize;
  const std::string zeros(end - begin - kChunkHeaderSize - block_headers * kBlockHeaderSize, '\0');
  out += StoreChunk({ChunkType::kPadding}, AsBytes(zeros), begin);
}

}  // namespace

std::optional<Footer> ParseFooter(std::span<const Bytes> records, uint64_t offset) try {
  // Every data chunk is asked, so this turns most away before anything can throw. A footer starts
  // with a tag, a length of one or two bytes, and the version.
  if (records.empty() || records[0].size() < 4 || records[0][0] != Tag(1, kSized) ||
      AsText(records[0]).substr(2, 3).find("\x08\x01") == std::string_view::npos) {
    return std::nullopt;
  }
  ByteReader first(records[0].subspan(1));
  ByteReader metadata(first.Sized());
  if (TakeNumber(metadata, 1) != kVersion) return std::nullopt;
  if (TakeNumber(metadata, 2) != records.size() - 1) return std::nullopt;
  uint64_t unlisted_records = TakeNumber(metadata, 3);
  Footer footer{.offset = offset};
  ForEachField(metadata.rest(), [&](const WireField& field) {
    if (field.tag == Tag(4, kSized)) footer.writer_options = AsText(field.bytes);
  });
  // The footer of a file without data is one short message, which a record could be by chance.
  if (records.size() == 1 && !footer.writer_options.starts_with("group_size:")) return std::nullopt;

  footer.entries.reserve(records.size() - 1);
  uint64_t least_offset = Signature().size();
  for (const Bytes record : records.subspan(1)) {
    ByteReader in(record);
    const Footer::Entry entry{TakeNumber(in, 1), TakeNumber(in, 2), TakeNumber(in, 3)};
    const bool in_place = entry.offset >= least_offset && entry.offset < offset;
    if (!in_place || entry.records > std::min(unlisted_records, offset)) return std::nullopt;
    least_offset = entry.offset + std::max(kChunkHeaderSize, entry.records);
    unlisted_records -= entry.records;
    footer.entries.push_back(entry);
  }
  if (unlisted_records != 0 || least_offset > offset) return std::nullopt;
  return footer;
} catch (const BadData&) {
  return std::nullopt;
}

std::optional<uint64_t> ParsePostscript(std::span<const Bytes> records, uint64_t offset) try {
  if (records.size() != kPostscriptRecords || offset % kBlockSize != 0) return std::nullopt;
  ByteReader in(records[0]);
  const uint64_t footer_offset = TakeNumber(in, 1);
  if (TakeNumber(in, 2) != kMagic || footer_offset >= offset) return std::nullopt;
  return footer_offset;
} catch (const BadData&) {
  return std::nullopt;
}

std::optional<uint64_t> FindFooter(const File& file) try {
  if (file.size() < 2 * kBlockSize || file.size() % kBlockSize != 0) return std::nullopt;
  const uint64_t offset = file.size() - kBlockSize;
  Payloads postscript;
  if (!ReadChunk(file, offset, file.size(), postscript)) return std::nullopt;
  return ParsePostscript(postscript.items(), offset);
} catch (const BadData&) {
  return std::nullopt;
}

std::optional<Footer> ReadFooter(const File& file) try {
  const std::optional<uint64_t> offset = FindFooter(file);
  if (!offset) return std::nullopt;
  const uint64_t postscript = file.size() - kBlockSize;
  Payloads records;
  const std::optional<uint64_t> end = ReadChunk(file, *offset, postscript, records);
  // In files that were joined with `cat`, the last postscript may lead to an earlier file's footer.
  if (!end || PaddingEnd(*end) != postscript) return std::nullopt;
  std::optional<Footer> footer = ParseFooter(records.items(), *offset);
  // Later chunks that the footer leaves out are noticed when the chunk before them is read.
  if (!footer ||
      !NoRecordsPrecede(file, footer->entries.empty() ? *offset : footer->entries[0].offset)) {
    return std::nullopt;
  }
  return footer;
} catch (const BadData&) {
  return std::nullopt;
}

std::string StoreEnding(const Footer& footer) {
  std::vector<std::string> records(1);
  uint64_t total = 0;
  for (const Footer::Entry& entry : footer.entries) {
    records.push_back(NumbersMessage({entry.offset, entry.decoded_size, entry.records}));
    total += entry.records;
  }
  std::string metadata = NumbersMessage({kVersion, footer.entries.size(), total});
  AppendVarint(metadata, Tag(4, kSized));
  AppendSized(metadata, footer.writer_options);
  AppendVarint(records[0], Tag(1, kSized));
  AppendSized(records[0], metadata);

  std::string ending;
  AppendPaddedChunk(records, footer.offset, ending);
  records.assign(kPostscriptRecords, NumbersMessage({footer.offset, kMagic}));
  AppendPaddedChunk(records, footer.offset, ending);
  return ending;
}

}  // namespace recordmill::arrayrecord
