#include "source/decoded_chunk.h"

#include <unordered_map>

#include "base/interruptible.h"
#include "columns/take.h"

namespace recordmill {
namespace {

/// Fills in the columns that are still null.
void TakeUnpacked(const arrow::Schema& schema, std::span<const RowRef> rows,
                  std::span<ArrayPtr> columns) {
  std::vector<const DecodedChunk*> chunks;
  std::unordered_map<const Chunk*, int32_t> part_of;
  std::vector<RowOf> places;
  places.reserve(rows.size());
  for (const RowRef& row : rows) {
    CheckInterruptAt(places.size());
    const auto* chunk = static_cast<const DecodedChunk*>(row.chunk);
    const auto [part, fresh] = part_of.try_emplace(chunk, chunks.size());
    if (fresh) chunks.push_back(chunk);
    places.push_back({part->second, chunk->Find(row.row)});
  }
  std::vector<const arrow::ArrayData*> parts(chunks.size());
  for (int column = 0; column < schema.num_fields(); ++column) {
    if (columns[column]) continue;
    for (size_t at = 0; at < chunks.size(); ++at) parts[at] = chunks[at]->columns[column].get();
    columns[column] = TakeRows(schema.field(column)->type(), parts, places);
  }
}

}  // namespace

BatchPtr GatherDecoded(const std::shared_ptr<arrow::Schema>& schema, const RowPacker& packer,
                       std::span<const RowRef> rows) {
  std::vector<const uint8_t*> packed(rows.size());
  for (size_t at = 0; at < rows.size(); ++at) {
    CheckInterruptAt(at);
    const auto& chunk = static_cast<const DecodedChunk&>(*rows[at].chunk);
    if (chunk.damage) throw BadRow(at, *chunk.damage);
    packed[at] = chunk.packed.data() + chunk.Find(rows[at].row) * packer.row_size();
  }
  std::vector<ArrayPtr> columns(schema->num_fields());
  packer.Unpack(packed, columns);
  if (std::ranges::count(columns, ArrayPtr()) > 0) TakeUnpacked(*schema, rows, columns);
  return MakeBatch(schema, rows.size(), std::move(columns));
}

}  // namespace recordmill
