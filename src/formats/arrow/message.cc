#include "formats/arrow/message.h"

namespace recordmill::ipc {
namespace {

// Sums and small multiples of sizes and counts under this cannot overflow.
constexpr uint64_t kBeyondAnyFile = uint64_t{1} << 44;

uint64_t Plausible(int64_t claim, const char* what) {
  if (static_cast<uint64_t>(claim) > kBeyondAnyFile)
    Corrupt("the metadata gives {} {}", claim, what);
  return claim;
}

FlatTable Required(const std::optional<FlatTable>& table) {
  if (!table) Corrupt("the message has no header");
  return *table;
}

/// Calls visit(first, second) for each item of a vector of two 64-bit numbers.
template <typename Visit>
void ForEachPair(Bytes pairs, const Visit& visit) {
  for (size_t at = 0; at < pairs.size(); at += 16) {
    visit(Load<int64_t>(&pairs[at]), Load<int64_t>(&pairs[at + 8]));
  }
}

}  // namespace

Prefix ParsePrefix(Bytes bytes) {
  const size_t size = bytes.size() >= 4 && Load<int32_t>(bytes.data()) != -1 ? 4 : 8;
  if (bytes.size() < size) throw BadData(Kind::kTruncated, "the file ends inside a message");
  const auto metadata_size = Load<int32_t>(&bytes[size - 4]);
  if (metadata_size < 0) Corrupt("no message starts here");
  return {size, static_cast<uint64_t>(metadata_size)};
}

Message::Message(Bytes metadata) : header_(Required(FlatTable::Root(metadata).Table(2))) {
  constexpr int16_t kVersion4 = 3;
  constexpr int16_t kVersion5 = 4;
  const FlatTable root = FlatTable::Root(metadata);
  const auto version = root.Scalar<int16_t>(0);
  if (version != kVersion4 && version != kVersion5) {
    Corrupt("the metadata has version {}, where Arrow writes 4 or 5", version + 1);
  }
  const auto type = root.Scalar<uint8_t>(1);
  if (type < 1 || type > 3) Corrupt("the message is no schema, dictionary or record batch");
  type_ = static_cast<Type>(type);
  body_size_ = Plausible(root.Scalar<int64_t>(3), "bytes");
}

BatchHeader Message::Batch() const {
  if (type_ == Type::kSchema) Corrupt("a second schema starts here");
  const FlatTable table = type_ == Type::kBatch ? header_ : Required(header_.Table(1));
  BatchHeader batch{.rows = static_cast<int64_t>(Plausible(table.Scalar<int64_t>(0), "rows"))};
  ForEachPair(table.Vector(1, 16), [&](int64_t length, int64_t nulls) {
    if (Plausible(nulls, "nulls") > Plausible(length, "values")) {
      Corrupt("an array of {} values has {} nulls", length, nulls);
    }
    batch.nodes.push_back({length, nulls});
  });
  ForEachPair(table.Vector(2, 16), [&](int64_t offset, int64_t size) {
    const BufferPlace place{Plausible(offset, "as an offset"), Plausible(size, "bytes")};
    if (size > 0 && place.offset + place.size > body_size_)
      Corrupt("a buffer lies outside its body");
    batch.buffers.push_back(place);
  });
  if (const std::optional<FlatTable> compression = table.Table(3)) {
    const auto codec = compression->Scalar<uint8_t>(0);
    if (codec > 1) Corrupt("the buffers have the unknown codec {}", codec);
    batch.codec = codec == 0 ? arrow::Compression::LZ4_FRAME : arrow::Compression::ZSTD;
  }
  const Bytes counts = table.Vector(4, 8);
  for (size_t at = 0; at < counts.size(); at += 8) {
    const uint64_t count = Plausible(Load<int64_t>(&counts[at]), "buffers");
    if (count > batch.buffers.size()) Corrupt("an array has more buffers than its batch");
    batch.text_buffers.push_back(count);
  }
  return batch;
}

}  // namespace recordmill::ipc
