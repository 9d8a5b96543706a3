#include "formats/arrayrecord/blocks.h"

#include <array>
#include <cassert>

#include "base/fail.h"
#include "formats/arrayrecord/hash.h"

namespace recordmill::arrayrecord {
namespace {

using BlockHeader = std::array<uint8_t, kBlockHeaderSize>;

/// The header at `block`, for a chunk that spans [begin, end).
BlockHeader MakeBlockHeader(uint64_t block, uint64_t begin, uint64_t end) {
  BlockHeader header{};
  Store(&header[8], block - begin);
  Store(&header[16], end - block);
  Store(header.data(), Hash(Bytes(header).subspan(8)));
  return header;
}

}  // namespace

void CopyContent(Bytes stored, uint64_t offset, uint8_t* out) {
  for (uint64_t at = 0; at < stored.size();) {
    if ((offset + at) % kBlockSize == 0) at += kBlockHeaderSize;
    assert(at <= stored.size());
    const uint64_t size = std::min(stored.size(), NextBlock(offset + at) - offset) - at;
    std::memcpy(out, stored.data() + at, size);
    out += size;
    at += size;
  }
}

void CheckBlockHeaders(Bytes chunk, uint64_t offset) {
  const uint64_t end = offset + chunk.size();
  for (uint64_t block = NextBlock(offset); block < end; block += kBlockSize) {
    const BlockHeader expected = MakeBlockHeader(block, offset, end);
    if (!AsText(chunk.subspan(block - offset)).starts_with(AsText(expected))) {
      Corrupt("the block header at byte {} is damaged", block);
    }
  }
}

std::string WithBlockHeaders(Bytes content, uint64_t offset, uint64_t end) {
  std::string stored;
  stored.reserve(end - offset);
  for (uint64_t at = offset; at < end; at = offset + stored.size()) {
    if (at % kBlockSize == 0) {
      stored += AsText(MakeBlockHeader(at, offset, end));
      continue;
    }
    const uint64_t room = std::min(end, NextBlock(at)) - at;
    const size_t size = std::min(room, content.size());
    stored += AsText(content.first(size));
    stored.append(room - size, '\0');
    content = content.subspan(size);
  }
  assert(content.empty());
  return stored;
}

}  // namespace recordmill::arrayrecord
