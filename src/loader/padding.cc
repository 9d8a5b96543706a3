#include "loader/padding.h"

#include "base/skip_log.h"
#include "base/status.h"
#include "columns/take.h"

namespace recordmill {
namespace {

constexpr const char* kValidColumn = "_valid";

}  // namespace

Padding::Padding(SourcePtr source) : source_(std::move(source)), schema_(source_->schema()) {
  if (schema_->GetFieldIndex(kValidColumn) >= 0) {
    WrongCall("last=\"pad\" adds the column '{}', which the data has already", kValidColumn);
  }
  const auto field = arrow::field(kValidColumn, arrow::boolean(), false);
  schema_ = Unwrap(schema_->AddField(schema_->num_fields(), field));
}

BatchPtr Padding::Apply(const Gathered& rows, size_t valid) const {
  const size_t size = rows.batch->num_rows() + rows.lost.size();
  Buffer flags = Buffer::Zeros(size);
  std::vector<RowOf> places(size, RowOf{0, 0});
  rows.ForEachRow([&](int64_t row, int64_t asked) {
    flags.data()[asked] = static_cast<size_t>(asked) < valid ? 1 : 0;
    places[asked].row = row;
  });
  BatchPtr full = rows.batch;
  if (!rows.lost.empty()) {
    if (full->num_rows() == 0) full = sound_row_.Get([&] { return FindSoundRow(); });
    const arrow::RecordBatch* const part = full.get();
    full = TakeRows(source_->schema(), {&part, 1}, places);
  }
  std::vector<ArrayPtr> columns = full->column_data();
  columns.push_back(NumberArray(arrow::boolean(), std::move(flags)));
  return MakeBatch(schema_, size, std::move(columns));
}

BatchPtr Padding::FindSoundRow() const {
  // Damage counts when its own step comes, not because this search passes it.
  DeferredDamage ignored;
  const DeferredDamage::Collector collector(ignored);
  for (int64_t chunk = 0; chunk < source_->chunks().size(); ++chunk) {
    const ChunkPtr loaded = source_->Load(chunk);
    for (int64_t row = 0; row < source_->chunks().rows(chunk) && !loaded->lost(); ++row) {
      CheckInterrupt();
      try {
        const RowRef ref{loaded.get(), row};
        return source_->Gather({&ref, 1});
      } catch (const BadRow&) {
        continue;
      }
    }
  }
  Fail(Kind::kCorrupt, {source_->Locate(0).file},
       "no record can be read, so last=\"pad\" has nothing to fill a batch with");
}

}  // namespace recordmill
