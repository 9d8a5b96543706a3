#include "recordmill/dataset.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <deque>

#include "base/interruptible.h"
#include "base/lazy.h"
#include "base/skip_log.h"
#include "base/threads.h"
#include "dataset/key_index.h"
#include "dataset/members.h"
#include "dataset/subset.h"
#include "source/gather.h"

namespace recordmill {
namespace {

void CheckRow(int64_t row, int64_t size) {
  if (row < 0 || row >= size) {
    Fail(Kind::kOutOfRange, {}, "row {} is out of range for a data set of {} rows", row, size);
  }
}

/// Files can give a member of any of their columns, but one that was selected away must stay gone.
SourcePtr WithMembersOfColumns(const SourcePtr& source, std::vector<std::string> names) {
  const std::vector<std::string> columns = source->schema()->field_names();
  std::erase_if(names, [&](const std::string& name) {
    return name.find('/') == std::string::npos ||
           std::ranges::none_of(columns, [&](const auto& c) { return name.starts_with(c + "/"); });
  });
  return WithMembers(source, names);
}

}  // namespace

/// The chunks that random access loaded whole, so that nearby reads do not inflate them again.
struct Dataset::RecentChunks {
  static constexpr uint64_t kMostBytes = 32 * kMiB;
  static constexpr size_t kMostChunks = 64;
  static constexpr int64_t kStepsOfAWalk = 8;

  ChunkPtr Fetch(const Source& source, int64_t chunk, bool cached_only) {
    const ChunkTable& table = source.chunks();
    {
      const std::lock_guard lock(ForkSafeMutex());
      const auto found = std::ranges::find(held, chunk, &Entry::first);
      if (found != held.end()) return found->second;
    }
    if (cached_only) return nullptr;
    ChunkPtr loaded = source.Load(chunk);
    std::vector<ChunkPtr> evicted;  // Freed after the lock, since that takes others.
    const std::lock_guard lock(ForkSafeMutex());
    held.emplace_back(chunk, loaded);
    bytes += table.bytes(chunk);
    while (held.size() > kMostChunks || (held.size() > 1 && bytes > kMostBytes)) {
      bytes -= table.bytes(held.front().first);
      evicted.push_back(std::move(held.front().second));
      held.pop_front();
    }
    return loaded;
  }

  BatchPtr Read(const Source& source, std::span<const int64_t> rows, bool may_skip) {
    std::vector<Pick> picks;
    for (const int64_t row : rows) {
      CheckInterruptAt(picks.size());
      CheckRow(row, source.num_rows());
      picks.push_back(source.chunks().Find(row));
    }
    const bool walking = rows.size() == 1 && IsWalk(rows[0]);
    const auto fetch = [&](int64_t chunk, bool cached_only) {
      return Fetch(source, chunk, cached_only && !walking);
    };
    return ReadRows(source, picks, may_skip, fetch).batch;
  }

  /// Whether single rows are being read one after another, so that the rest of the chunk is next.
  bool IsWalk(int64_t row) {
    const std::lock_guard lock(ForkSafeMutex());
    steps = std::exchange(last_row, row) + 1 == row ? steps + 1 : 0;
    return steps >= kStepsOfAWalk;
  }

  using Entry = std::pair<int64_t, ChunkPtr>;
  std::deque<Entry> held;
  uint64_t bytes = 0;
  int64_t last_row = 0;
  int64_t steps = 0;
};

Dataset::Dataset(std::shared_ptr<const Source> source)
    : source_(std::move(source)),
      recent_(std::make_shared<RecentChunks>()),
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

BatchPtr Dataset::Get(int64_t row) const { return recent_->Read(*source_, {&row, 1}, false); }

BatchPtr Dataset::Take(std::span<const int64_t> rows) const {
  return recent_->Read(*source_, rows, true);
}

Dataset Dataset::Select(const std::vector<std::string>& columns) const {
  const SourcePtr source = WithMembersOfColumns(source_, columns);
  FindColumns(*source->schema(), columns);
  return Dataset(source->Select(columns));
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
  ScanChunks(*Select(columns).source(), [&](int64_t first, const Gathered& part) {
    const std::shared_ptr<arrow::BooleanArray> mask = keep(part.batch);
    if (!mask || mask->length() != part.batch->num_rows())
      WrongCall("a filter has to give one boolean a row");
    part.ForEachRow([&](int64_t in_batch, int64_t asked) {
      if (mask->IsValid(in_batch) && mask->Value(in_batch)) rows.push_back(first + asked);
    });
  });
  return rows;
}

}  // namespace recordmill
