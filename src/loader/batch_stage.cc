#include "loader/batch_stage.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/skip_log.h"
#include "base/status.h"
#include "columns/take.h"

namespace recordmill {
namespace {

constexpr const char* kValidColumn = "_valid";

BatchPtr Take(const BatchPtr& batch, std::span<const RowOf> rows) {
  const arrow::RecordBatch* const only = batch.get();
  return TakeRows(batch->schema(), {&only, 1}, rows);
}

}  // namespace

BatchStage::BatchStage(const std::shared_ptr<arrow::Schema>& gathered,
                       const std::vector<SourcePtr>& parts, MixedColumns columns,
                       const LoaderOptions& options)
    : pads_(options.last == Last::kPad), schema_(gathered) {
  if (!options.images.empty()) {
    schema_ = images_.emplace(*gathered, parts, columns, options.images).schema();
  }
  if (pads_) {
    if (schema_->GetFieldIndex(kValidColumn) >= 0) {
      WrongCall("last=\"pad\" adds the column '{}', which the data has already", kValidColumn);
    }
    const auto field = arrow::field(kValidColumn, arrow::boolean(), false);
    schema_ = Unwrap(schema_->AddField(schema_->num_fields(), field));
  }
  if (!options.fill.empty()) schema_ = filler_.emplace(*schema_, options.fill).schema();
}

Gathered BatchStage::Apply(const Source& source, const StepRows& rows, Gathered gathered) const {
  if (images_) gathered = ApplyRecipes(source, rows, gathered);
  if (pads_) gathered.batch = Pad(source, gathered, rows.own);
  if (filler_) gathered.batch = filler_->Apply(*gathered.batch);
  return gathered;
}

Gathered BatchStage::ApplyRecipes(const Source& source, const StepRows& rows,
                                  const Gathered& gathered) const {
  // By row of the batch: its place in the step, and the seed of its draws.
  std::vector<size_t> places;
  std::vector<uint64_t> chances;
  gathered.ForEachRow([&](int64_t /*row*/, int64_t place) {
    // A record's number identifies it however the source is cut into chunks.
    const Pick& pick = rows.picks[place];
    const int64_t record = source.chunks().first_row(pick.chunk) + pick.row;
    places.push_back(place);
    chances.push_back(HashCombine(rows.chances[place], record));
  });
  std::vector<BadRow> bad_rows;
  Gathered result{images_->Apply(*gathered.batch, chances, bad_rows), gathered.lost};
  if (bad_rows.empty()) return result;

  std::ranges::stable_sort(bad_rows, {}, &BadRow::row);
  std::vector<bool> is_bad(places.size());
  for (const BadRow& bad : bad_rows) {
    // A record counts once, even if several of its columns are bad.
    if (is_bad[bad.row]) continue;
    is_bad[bad.row] = true;
    const Pick& pick = rows.picks[places[bad.row]];
    source.SkipLogOf(pick.chunk).Report(DamageOf(source, pick, bad));
    result.lost.push_back(places[bad.row]);
  }
  std::ranges::sort(result.lost);
  std::vector<RowOf> sound;
  for (int64_t row = 0; row < std::ssize(is_bad); ++row) {
    if (!is_bad[row]) sound.push_back({0, row});
  }
  result.batch = Take(result.batch, sound);
  return result;
}

BatchPtr BatchStage::Pad(const Source& source, const Gathered& gathered, size_t own) const {
  const size_t size = gathered.batch->num_rows() + gathered.lost.size();
  Buffer valid = Buffer::Zeros(size);
  // A skipped row keeps its place, as an invalid copy of the first sound row.
  std::vector<RowOf> rows(size, RowOf{0, 0});
  gathered.ForEachRow([&](int64_t row, int64_t place) {
    valid.data()[place] = static_cast<size_t>(place) < own ? 1 : 0;
    rows[place].row = row;
  });
  BatchPtr full = gathered.batch;
  if (!gathered.lost.empty()) {
    if (full->num_rows() == 0) full = sound_row_.Get([&] { return FindSoundRow(source); });
    full = Take(full, rows);
  }
  std::vector<ArrayPtr> columns = full->column_data();
  columns.push_back(NumberArray(arrow::boolean(), std::move(valid)));
  return MakeBatch(schema_, size, std::move(columns));
}

BatchPtr BatchStage::FindSoundRow(const Source& source) const {
  // Damage counts when its own step comes, not because this search passes it.
  DeferredDamage ignored;
  const DeferredDamage::Collector collector(ignored);
  for (int64_t chunk = 0; chunk < source.chunks().size(); ++chunk) {
    const ChunkPtr loaded = source.Load(chunk);
    for (int64_t row = 0; row < source.chunks().rows(chunk) && !loaded->lost(); ++row) {
      CheckInterrupt();
      try {
        const RowRef ref{loaded.get(), row};
        BatchPtr batch = source.Gather({&ref, 1});
        std::vector<BadRow> bad_rows;
        if (images_) batch = images_->Apply(*batch, {&ref.chance, 1}, bad_rows);
        if (bad_rows.empty()) return batch;
      } catch (const BadRow&) {
        continue;
      }
    }
  }
  Fail(Kind::kCorrupt, {source.Locate(0).file},
       "no record can be read, so last=\"pad\" has nothing to fill a batch with");
}

}  // namespace recordmill
