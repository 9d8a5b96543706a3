#include "recordmill/dataset.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include "base/interruptible.h"
#include "base/lazy.h"
#include "base/skip_log.h"
#include "dataset/chunk_cache.h"
#include "source/gather.h"
#include "views/key_index.h"
#include "views/members.h"
#include "views/numbered_source.h"
#include "views/side_columns.h"
#include "views/subset.h"

namespace recordmill {
namespace {

void CheckRow(int64_t row, int64_t size) {
  if (row < 0 || row >= size) {
    Fail(Kind::kOutOfRange, {}, "row {} is out of range for a data set of {} rows", row, size);
  }
}

std::vector<Pick> PicksAt(const Source& source, std::span<const int64_t> rows) {
  std::vector<Pick> picks;
  for (const int64_t row : rows) {
    CheckInterruptAt(picks.size());
    CheckRow(row, source.num_rows());
    picks.push_back(source.chunks().Find(row));
  }
  return picks;
}

/// Adds the struct members that `names` spell. Files could supply a member of any stored column, so
/// names inside a column that an earlier Select() has dropped are ignored.
SourcePtr WithMembersOfColumns(const SourcePtr& source, std::vector<std::string> names) {
  const std::vector<std::string> columns = source->schema()->field_names();
  std::erase_if(names, [&](const std::string& name) {
    return name.find('/') == std::string::npos ||
           std::ranges::none_of(columns, [&](const auto& c) { return name.starts_with(c + "/"); });
  });
  return WithMembers(source, names);
}

}  // namespace

Dataset::Dataset(std::shared_ptr<const Source> source)
    : source_(std::move(source)),
      cache_(std::make_shared<ChunkCache>(source_)),
      keys_(std::make_shared<Lazy<KeyIndex>>()) {}

int64_t Dataset::size() const { return source_->num_rows(); }
std::shared_ptr<arrow::Schema> Dataset::schema() const { return source_->schema(); }
Description Dataset::Describe() const { return source_->Describe(); }
uint64_t Dataset::Fingerprint() const { return source_->Fingerprint(); }
std::vector<Damage> Dataset::skipped() const { return SkippedIn(*source_); }

std::vector<std::string> Dataset::Classes(const std::string& column) const {
  FindColumns(*WithMembersOfColumns(source_, {column})->schema(), {column});
  Description description = Describe();
  const auto found = description.classes.find(column);
  if (found != description.classes.end()) return std::move(found->second);
  std::vector<std::string> declared;
  for (const auto& [name, classes] : description.classes) declared.push_back(name);
  WrongCall("the files declare no class names for column '{}', or not all the same{}", column,
            declared.empty() ? "" : "; they do for: " + ListNames(declared));
}

std::vector<ChunkLocation> Dataset::chunks() const {
  std::vector<ChunkLocation> all;
  for (int64_t chunk = 0; chunk < source_->chunks().size(); ++chunk) {
    CheckInterrupt();
    all.push_back(source_->LocateChunk(chunk));
  }
  return all;
}

RowLocation Dataset::Locate(int64_t row) const {
  CheckRow(row, size());
  return source_->Locate(row);
}

BatchPtr Dataset::Get(int64_t row) const {
  return cache_->Read(PicksAt(*source_, {&row, 1}), /*may_skip=*/false);
}

BatchPtr Dataset::Take(std::span<const int64_t> rows) const {
  return cache_->Read(PicksAt(*source_, rows), /*may_skip=*/true);
}

Dataset Dataset::Select(const std::vector<std::string>& columns) const {
  const SourcePtr source = WithMembersOfColumns(source_, columns);
  FindColumns(*source->schema(), columns);
  return Dataset(source->Select(columns));
}

Dataset Dataset::WithRowNumbers() const { return Dataset(WithRowColumn(source_)); }

Dataset Dataset::WithColumnsOf(const Dataset& other) const {
  return Dataset(WithSideColumns(*source_, *other.source_));
}

Dataset Dataset::Slice(int64_t begin, int64_t end) const {
  if (begin < 0 || begin > end || end > size()) {
    Fail(Kind::kOutOfRange, {}, "rows {} to {} are out of range for a data set of {} rows", begin,
         end, size());
  }
  return Dataset(RangesOf(source_, {{begin, end}}));
}

Dataset Dataset::Subset(std::vector<int64_t> rows) const {
  const int64_t count = size();
  for (const int64_t row : rows) CheckRow(row, count);
  return Dataset(SubsetOf(source_, std::move(rows)));
}

Dataset Dataset::Filter(const std::vector<std::string>& columns, const Predicate& keep) const {
  return Dataset(SubsetOf(source_, RowsWhere(columns, keep)));
}

std::vector<int64_t> Dataset::RowsWhere(const std::vector<std::string>& columns,
                                        const Predicate& keep) const {
  std::vector<int64_t> rows;
  const SourcePtr selected = Select(columns).source();
  const std::optional<Rearrangement> stored = selected->InStorageOrder(Reach::kAllViews);
  ScanChunks(stored ? *stored->source : *selected, [&](int64_t first, const Gathered& part) {
    const std::shared_ptr<arrow::BooleanArray> mask = keep(part.batch);
    if (!mask || mask->length() != part.batch->num_rows())
      WrongCall("a filter must return one boolean per row");
    part.ForEachRow([&](int64_t in_batch, int64_t asked) {
      if (mask->IsValid(in_batch) && mask->Value(in_batch)) rows.push_back(first + asked);
    });
  });
  if (stored) {
    for (int64_t& row : rows) row = stored->rows[row];
    SortInterruptibly(rows);
  }
  return rows;
}

}  // namespace recordmill
