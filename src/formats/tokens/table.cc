#include "formats/tokens/table.h"

#include "base/checksum.h"
#include "base/interruptible.h"

namespace recordmill::tokens {
namespace {

/// A file with no documents has no say.
TypePtr CommonType(const std::vector<TokenShard>& shards) {
  const TokenFile* first = nullptr;
  for (const TokenShard& shard : shards) {
    const TokenFile& file = shard.file();
    if (shard.starts().size() == 1) continue;
    if (first == nullptr) first = &file;
    if (file.type->Equals(first->type)) continue;
    Fail(Kind::kSchema, {file.data->path()},
         "its tokens are {}, but those of {} are {}; open them apart, and combine them with mix()",
         file.type->name(), first->data->path(), first->type->name());
  }
  if (first != nullptr) return first->type;
  return shards.empty() ? arrow::int32() : shards[0].file().type;
}

}  // namespace

TokenTable::TokenTable(std::vector<TokenShard> shards)
    : shards_(std::move(shards)), type_(CommonType(shards_)) {
  fingerprint_ = HashText(0, type_->name());
  for (const TokenShard& shard : shards_) {
    const std::vector<TokenShard::Start>& starts = shard.starts();
    for (size_t chunk = 0; chunk + 1 < starts.size(); ++chunk) {
      const int64_t rows = starts[chunk + 1].document - starts[chunk].document;
      const uint64_t tokens = starts[chunk + 1].token - starts[chunk].token;
      chunks_.Add(rows, tokens * type_->byte_width() + rows * sizeof(uint64_t));
      fingerprint_ = HashCombine(HashCombine(fingerprint_, rows), starts[chunk].crc);
    }
    if (starts.size() > 1) fingerprint_ = HashCombine(fingerprint_, shard.file().head_hash);
    first_chunk_.push_back(chunks_.size());
    first_token_.push_back(first_token_.back() + starts.back().token);
  }
}

TokenTable::InShard TokenTable::FindIn(const std::vector<uint64_t>& firsts, uint64_t number) const {
  const size_t shard = std::ranges::upper_bound(firsts, number) - firsts.begin() - 1;
  return {shards_[shard], number - firsts[shard]};
}

std::vector<uint64_t> TokenTable::Bounds(int64_t chunk) const {
  const auto [shard, number] = FindChunk(chunk);
  std::vector<uint64_t> bounds = shard.Bounds(number);
  for (uint64_t& bound : bounds) bound += first_token_[&shard - shards_.data()];
  return bounds;
}

std::vector<FlatLists::Extent> TokenTable::Find(std::span<const int64_t> rows) const {
  std::vector<Extent> extents;
  extents.reserve(rows.size());
  std::vector<uint64_t> bounds;  // Of the chunk that starts at `first_row`.
  int64_t first_row = 0;
  for (const int64_t row : rows) {
    CheckInterruptAt(extents.size());
    if (row < first_row || row - first_row + 1 >= std::ssize(bounds)) {
      const int64_t chunk = chunks_.Find(row).chunk;
      first_row = chunks_.first_row(chunk);
      bounds = Bounds(chunk);
    }
    const int64_t at = row - first_row;
    extents.push_back({bounds[at], bounds[at + 1] - bounds[at]});
  }
  return extents;
}

void TokenTable::Read(uint64_t first, std::span<uint8_t> out) const {
  const int width = type_->byte_width();
  while (!out.empty()) {
    const auto [shard, token] = FindIn(first_token_, first);
    const uint64_t count = std::min(out.size() / width, shard.starts().back().token - token);
    shard.file().data->ReadAt(shard.file().ByteOf(token), out.first(count * width));
    ConfirmRemoteVersion(*shard.file().data);
    out = out.subspan(count * width);
    first += count;
  }
}

}  // namespace recordmill::tokens
