#include "index/shard_index.h"

#include <cassert>
#include "base/checksum.h"
#include "base/wire.h"

// A stored index is the magic, the summary's size (8 bytes) and CRC-32C (4), the summary, and the
// chunk maps. It is disposable: any change to the layout just takes a new magic.

namespace recordmill {
namespace {

constexpr std::string_view kMagic = "RMINDEX1";
constexpr size_t kPrefixSize = 8 + 8 + 4;
constexpr uint64_t kFirstRead = 16 * kKiB;
constexpr uint64_t kLargestMapsInMemory = 2 * kKiB;

std::string ReadText(const File& file, uint64_t offset, size_t size) {
  std::string text(size, '\0');
  file.ReadAt(offset, {reinterpret_cast<uint8_t*>(text.data()), size});
  return text;
}

void AppendOptional(std::string& out, std::optional<uint64_t> value) {
  AppendVarint(out, value ? *value + 1 : 0);
}

std::optional<uint64_t> ReadOptional(ByteReader& in) {
  const uint64_t value = in.Varint();
  return value == 0 ? std::nullopt : std::optional(value - 1);
}

uint64_t ReadAtMost(ByteReader& in, uint64_t most) {
  const uint64_t value = in.Varint();
  if (value > most) Corrupt("a number is out of range");
  return value;
}

}  // namespace

void ChunkMaps::Add(std::string_view map) {
  entries_.push_back({static_cast<uint32_t>(map.size()), Crc32c(AsBytes(map)), bytes_.size()});
  bytes_ += map;
}

std::optional<std::string> ChunkMaps::Get(size_t chunk) const {
  const Entry& entry = entries_[chunk];
  try {
    std::string map = file_ ? ReadText(*file_, file_offset_ + entry.start, entry.size)
                            : bytes_.substr(entry.start, entry.size);
    return Crc32c(AsBytes(map)) == entry.crc ? std::optional(std::move(map)) : std::nullopt;
  } catch (const Error& error) {
    // In an outage, rebuilding the index would only download a whole file to fail again.
    if (file_->remote() && error.kind() == Kind::kIo) throw;
    return std::nullopt;
  }
}

std::string ShardIndex::Serialize(std::string_view identity) const {
  assert(scanned && maps.file_ == nullptr);
  std::string summary;
  AppendSized(summary, identity);
  AppendVarint(summary, static_cast<uint64_t>(compression));
  const bool may_chain = CodecOf(compression).may_chain;
  if (may_chain) AppendVarint(summary, history);
  AppendFixed(summary, content);
  AppendSized(summary, findings);
  AppendVarint(summary, damage.size());
  for (const Damage& range : damage) {
    AppendVarint(summary, static_cast<uint64_t>(range.kind));
    AppendOptional(summary, range.where.byte_offset);
    AppendOptional(summary, range.where.record);
    AppendVarint(summary, range.size);
    AppendOptional(summary, range.records_lost);
    AppendSized(summary, range.cause);
  }
  for (size_t i = 0; i < chunks.size(); ++i) {
    AppendVarint(summary, chunks[i].rows);
    AppendVarint(summary, chunks[i].bytes);
    if (may_chain) AppendVarint(summary, chunks[i].chained ? 1 : 0);
    AppendVarint(summary, maps.entries_[i].size);
    AppendFixed(summary, maps.entries_[i].crc);
  }
  std::string out(kMagic);
  AppendFixed<uint64_t>(out, summary.size());
  AppendFixed(out, Crc32c(AsBytes(summary)));
  return out.append(summary).append(maps.bytes_);
}

std::string ShardIndex::HeadOf(const File& stored) {
  std::string head = ReadHead(stored, kFirstRead);
  if (head.size() < kPrefixSize) return {};
  const auto summary_size = Load<uint64_t>(AsBytes(head).data() + kMagic.size());
  if (!head.starts_with(kMagic) || summary_size > stored.size() - kPrefixSize) return {};
  uint64_t size = kPrefixSize + summary_size;
  if (stored.size() - size <= kLargestMapsInMemory) size = stored.size();
  if (head.size() < size) head += ReadText(stored, head.size(), size - head.size());
  head.resize(size);
  return head;
}

std::string_view ShardIndex::IdentityIn(std::string_view head) try {
  ByteReader in(AsBytes(head));
  in.Take(kPrefixSize);
  return AsText(in.Sized());
} catch (const BadData&) {
  return {};
}

std::optional<ShardIndex> ShardIndex::Read(const std::shared_ptr<const File>& stored,
                                           std::string_view head, std::string_view identity) try {
  ByteReader prefix(AsBytes(head));
  if (AsText(prefix.Take(kMagic.size())) != kMagic) return std::nullopt;
  const auto summary_size = prefix.Fixed<uint64_t>();
  const auto crc = prefix.Fixed<uint32_t>();

  const uint64_t maps_offset = kPrefixSize + summary_size;
  ByteReader in(prefix.Take(summary_size));
  if (Crc32c(in.rest()) != crc || AsText(in.Sized()) != identity) return std::nullopt;

  ShardIndex index;
  index.compression = CompressionOfNumber(in.Varint());
  const bool may_chain = CodecOf(index.compression).may_chain;
  if (may_chain) index.history = ReadAtMost(in, UINT32_MAX);
  index.content = in.Fixed<uint64_t>();
  index.findings = in.Text();
  for (uint64_t left = in.Varint(); left > 0; --left) {
    Damage& range = index.damage.emplace_back();
    range.kind = static_cast<Kind>(ReadAtMost(in, uint64_t(Kind::kOutOfRange)));
    range.where.byte_offset = ReadOptional(in);
    range.where.record = ReadOptional(in);
    range.size = in.Varint();
    range.records_lost = ReadOptional(in);
    range.cause = in.Text();
  }
  uint64_t maps_size = 0;
  while (!in.done()) {
    const auto rows = static_cast<int64_t>(ReadAtMost(in, UINT32_MAX));
    if (rows == 0) return std::nullopt;
    index.rows += rows;
    index.chunks.push_back({rows, in.Varint()});
    if (may_chain) index.chunks.back().chained = ReadAtMost(in, 1) == 1;
    const auto size = static_cast<uint32_t>(ReadAtMost(in, UINT32_MAX));
    index.maps.entries_.push_back({size, in.Fixed<uint32_t>(), maps_size});
    maps_size += size;
  }
  if (maps_offset + maps_size != stored->size()) return std::nullopt;
  index.maps.entries_.shrink_to_fit();
  if (head.size() == stored->size()) {
    index.maps.bytes_ = head.substr(maps_offset);
  } else {
    index.maps.file_ = stored;
    index.maps.file_offset_ = maps_offset;
  }
  return index;
} catch (const BadData&) {
  return std::nullopt;
}

}  // namespace recordmill
