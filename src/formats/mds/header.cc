#include "formats/mds/header.h"

#include <cassert>
#include <nlohmann/json.hpp>

#include "base/fail.h"

namespace recordmill::mds {
namespace {

constexpr uint64_t kShortestDeclaration = 50;
constexpr uint64_t kLongestDeclaration = 64 * kMiB;

/// Where the offsets end, and the JSON starts.
uint64_t TableEnd(Bytes prefix) {
  return (uint64_t{Load<uint32_t>(prefix.data())} + 2) * sizeof(uint32_t);
}

uint32_t OffsetAt(Bytes header, size_t record) {
  return Load<uint32_t>(&header[(record + 1) * sizeof(uint32_t)]);
}

bool LeavesRoomForDeclaration(Bytes prefix) {
  const uint64_t first_record = OffsetAt(prefix, 0);
  return first_record >= TableEnd(prefix) + kShortestDeclaration &&
         first_record <= TableEnd(prefix) + kLongestDeclaration;
}

}  // namespace

uint64_t HeaderSize(Bytes prefix) {
  assert(prefix.size() >= kHeaderPrefixSize);
  if (!LeavesRoomForDeclaration(prefix)) {
    Corrupt(
        "this is not the start of an MDS shard: it counts {} records, with the first at byte {}",
        Load<uint32_t>(prefix.data()), OffsetAt(prefix, 0));
  }
  return OffsetAt(prefix, 0);
}

Header ParseHeader(Bytes bytes) {
  assert(HeaderSize(bytes) == bytes.size());
  const uint64_t table_end = TableEnd(bytes);
  Header header;
  header.offsets.resize(table_end / sizeof(uint32_t) - 1);
  std::memcpy(header.offsets.data(), &bytes[sizeof(uint32_t)], table_end - sizeof(uint32_t));
  header.declaration = AsText(bytes.subspan(table_end));
  try {
    header.columns = ParseColumns(ParseJson(header.declaration));
  } catch (const BadData& bad) {
    throw BadData(bad.kind(),
                  fmt::format("the shard's list of columns is damaged: {}", bad.what()));
  }
  return header;
}

bool StartsWithHeader(Bytes head) {
  if (head.size() < kHeaderPrefixSize || !LeavesRoomForDeclaration(head)) return false;
  if (TableEnd(head) + kShortestDeclaration <= head.size()) {
    const std::string_view text = AsText(head.subspan(TableEnd(head)));
    return text.starts_with('{') && text.find("\"column_") != std::string_view::npos;
  }
  // In a shard of many records the JSON lies further on, so a long run of offsets has to do.
  constexpr size_t kEnoughOffsets = 1024;
  if (std::min(TableEnd(head), head.size()) < (kEnoughOffsets + 1) * sizeof(uint32_t)) return false;
  for (size_t record = 1; record < kEnoughOffsets; ++record) {
    if (OffsetAt(head, record) <= OffsetAt(head, record - 1)) return false;
  }
  return true;
}

}  // namespace recordmill::mds
