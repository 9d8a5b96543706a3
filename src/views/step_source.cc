#include "views/step_source.h"

#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <cassert>
#include <numeric>
#include <unordered_map>

#include "base/checksum.h"
#include "base/interruptible.h"
#include "base/skip_log.h"
#include "base/status.h"
#include "columns/null_array.h"
#include "columns/sample_axis.h"
#include "columns/take.h"
#include "source/gather.h"
#include "views/source_view.h"

namespace recordmill {
namespace {

using Role = StepColumn::Role;

/// Where one row's items lie in a list column's child. An absent list has none.
struct Items {
  int64_t first = 0;
  int64_t count = 0;
  bool absent = false;
};

Items ItemsOf(const arrow::ArrayData& lists, int64_t row) {
  if (lists.IsNull(row)) return {.absent = true};
  const int64_t first = ListOffset(lists, row);
  return {first, ListOffset(lists, row + 1) - first};
}

/// Returns the length of a row's `lists`. Throws BadData unless they all have the same length, and
/// that is `steps` if it is given.
int64_t StepsOf(const arrow::RecordBatch& batch, std::span<const int> lists, int64_t row,
                std::optional<int64_t> steps = {}) {
  std::string_view first_list;
  for (const int column : lists) {
    const Items items = ItemsOf(*batch.column_data()[column], row);
    if (items.absent) continue;
    if (!steps) {
      steps = items.count;
      first_list = batch.column_name(column);
    } else if (items.count != *steps) {
      throw BadData(
          Kind::kSchema,
          fmt::format("'{}' has {} steps, but {} has {}; declare its shape with "
                      "`features`, or leave it out",
                      batch.column_name(column), items.count,
                      first_list.empty() ? "the episode" : fmt::format("'{}'", first_list),
                      *steps));
    }
  }
  return steps.value_or(0);
}

bool HasSampleAxis(const std::shared_ptr<arrow::Field>& field) {
  return field->metadata() && field->metadata()->Contains(kSampleAxisKey);
}

/// Returns each episode's number of steps from the index, or nullopt if the lists have to be read.
std::optional<std::vector<int64_t>> CountsInIndex(const Source& lists) {
  // Each look-up walks its chunk's map, so reading small episodes is faster than looking them up.
  constexpr uint64_t kSmallEpisode = 4 * kKiB;
  const ChunkTable& chunks = lists.chunks();
  if (!std::ranges::all_of(lists.schema()->fields(), HasSampleAxis) ||
      chunks.total_bytes() < kSmallEpisode * chunks.num_rows()) {
    return std::nullopt;
  }
  std::vector<int64_t> counts;
  for (int64_t row = 0; row < chunks.num_rows(); ++row) {
    CheckInterrupt();
    const std::optional<int64_t> samples = lists.Locate(row).samples;
    if (!samples) return std::nullopt;
    counts.push_back(*samples);
  }
  return counts;
}

std::shared_ptr<arrow::Field> StepField(const std::shared_ptr<arrow::Field>& list, int32_t window) {
  const TypePtr item = list->type()->field(0)->type();
  auto field = list->WithType(window == 0 ? item : arrow::fixed_size_list(item, window));
  if (!HasSampleAxis(list)) return field;
  const std::shared_ptr<arrow::KeyValueMetadata> rest = list->metadata()->Copy();
  Check(rest->Delete(kSampleAxisKey));
  return rest->size() > 0 ? field->WithMetadata(rest) : field->RemoveMetadata();
}

/// The numbering and the chunks of the steps. All selections of columns share it.
struct StepTable {
  std::vector<int64_t> starts;  // The first step of each episode, and then the total.
  // For each chunk of steps, its chunk of episodes. Chunks without any step are left out.
  std::vector<int64_t> base_chunks;
  ChunkTable chunks;
  uint64_t fingerprint = 0;

  int64_t EpisodeOf(int64_t step) const {
    return std::ranges::upper_bound(starts, step) - starts.begin() - 1;
  }
};

std::shared_ptr<const StepTable> MakeStepTable(std::vector<int64_t> starts, uint64_t fingerprint,
                                               const ChunkTable& episodes) {
  StepTable table{.starts = std::move(starts), .fingerprint = fingerprint};
  for (int64_t chunk = 0; chunk < episodes.size(); ++chunk) {
    const int64_t steps =
        table.starts[episodes.first_row(chunk + 1)] - table.starts[episodes.first_row(chunk)];
    if (steps == 0) continue;
    table.base_chunks.push_back(chunk);
    table.chunks.AddOver(episodes, chunk, steps, episodes.bytes(chunk));
  }
  return std::make_shared<const StepTable>(std::move(table));
}

/// Parsed episodes. Their images and other encoded values are still bytes.
struct EpisodeChunk final : Chunk {
  struct Episode {
    int64_t first_step;  // Within the chunk.
    int64_t steps;
    int64_t number;   // Among all episodes.
    int64_t row = 0;  // Of `batch`.
    std::shared_ptr<const BadRow> damage{};
  };
  std::vector<Episode> episodes;
  BatchPtr batch;
};

/// A step that is to be gathered.
struct StepRef {
  int32_t part;
  const EpisodeChunk::Episode* episode;
  int64_t step;
  uint64_t chance;
};

/// Draws a step's goal uniformly from the later steps that are at most `within` ahead. Training
/// runs are reproduced by these draws, so the arithmetic must never change.
int64_t GoalOf(const StepRef& ref, int64_t within) {
  const int64_t later = std::min(ref.episode->steps - 1 - ref.step, within);
  if (later == 0) return ref.step;
  const uint64_t draw = HashCombine(HashCombine(ref.chance, ref.episode->number), ref.step);
  return ref.step + 1 + static_cast<int64_t>(static_cast<__uint128_t>(draw) * later >> 64);
}

int64_t NumberOf(const StepColumn& column, const StepRef& ref) {
  switch (column.role) {
    case Role::kEpisodeNumber:
      return ref.episode->number;
    case Role::kStepNumber:
      return ref.step;
    case Role::kStepCount:
      return ref.episode->steps;
    default:
      assert(column.role == Role::kGoalStep);
      return GoalOf(ref, column.goal_within);
  }
}

class StepSource final : public SourceView {
 public:
  StepSource(const SourcePtr& episodes, std::shared_ptr<const StepTable> table,
             std::vector<StepColumn> columns)
      : SourceView(episodes->Select(StoredNames(columns)), {}),
        table_(std::move(table)),
        columns_(std::move(columns)) {
    set_origin(nullptr);  // The values depend on offsets and goals, which the fingerprint omits.
    arrow::FieldVector fields;
    for (const StepColumn& column : columns_) {
      const auto window = static_cast<int32_t>(column.offsets.size());
      if (column.stored() == nullptr) {
        const TypePtr type = column.role == Role::kMask
                                 ? arrow::fixed_size_list(arrow::boolean(), window)
                                 : arrow::int64();
        fields.push_back(arrow::field(column.name, type, false));
        continue;
      }
      fields.push_back(base()->schema()->field(StoredPlace(column)));
      if (column.role == Role::kEpisode) continue;
      lists_.push_back(StoredPlace(column));
      fields.back() = StepField(fields.back(), window)->WithName(column.name);
    }
    schema_ = arrow::schema(std::move(fields), base()->schema()->metadata());
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  const ChunkTable& chunks() const override { return table_->chunks; }
  int64_t num_rows() const override { return table_->chunks.num_rows(); }
  uint64_t Fingerprint() const override { return table_->fingerprint; }

  ChunkPtr Load(int64_t chunk) const override { return LoadEpisodes(table_->base_chunks[chunk]); }
  // One step costs its whole episode, so steps must never be loaded one by one.
  RowAccess RowAccessOf(int64_t /*chunk*/, JudgedBy /*judge*/) const override { return {}; }
  ReadCosts costs() const override { return {}; }
  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> /*rows*/) const override {
    return Load(chunk);
  }

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    std::vector<const EpisodeChunk*> parts;
    std::unordered_map<const Chunk*, int32_t> part_of;
    std::vector<StepRef> steps;
    for (const RowRef& ref : rows) {
      CheckInterruptAt(steps.size());
      const auto* chunk = static_cast<const EpisodeChunk*>(ref.chunk);
      const auto next = std::ranges::upper_bound(chunk->episodes, ref.row, {},
                                                 &EpisodeChunk::Episode::first_step);
      const EpisodeChunk::Episode& episode = *std::prev(next);
      if (episode.damage) {
        BadRow bad = *episode.damage;
        bad.row = steps.size();
        throw BadRow(bad);
      }
      const auto [at, fresh] = part_of.try_emplace(chunk, static_cast<int32_t>(parts.size()));
      if (fresh) parts.push_back(chunk);
      steps.push_back({at->second, &episode, ref.row - episode.first_step, ref.chance});
    }
    std::vector<ArrayPtr> arrays;
    for (const StepColumn& column : columns_) {
      if (column.stored() != nullptr) {
        arrays.push_back(Values(column, parts, steps));
      } else {
        arrays.push_back(column.role == Role::kMask ? Mask(column, steps) : Numbers(column, steps));
      }
    }
    return MakeBatch(schema_, rows.size(), std::move(arrays));
  }

  SourcePtr Select(const std::vector<std::string>& names) const override {
    std::vector<StepColumn> columns;
    for (const int at : FindColumns(*schema_, names)) columns.push_back(columns_[at]);
    return std::make_shared<StepSource>(base(), table_, std::move(columns));
  }

  RowLocation Locate(int64_t row) const override {
    RowLocation location = base()->Locate(table_->EpisodeOf(row));
    location.chunk = chunks().Find(row).chunk;
    location.samples.reset();
    return location;
  }

  ChunkLocation LocateChunk(int64_t chunk) const override {
    ChunkLocation location = base()->LocateChunk(table_->base_chunks[chunk]);
    location.records = chunks().rows(chunk);
    location.samples.reset();
    return location;
  }

 private:
  SourcePtr Over(const SourcePtr& episodes) const override {
    auto table = MakeStepTable(table_->starts, table_->fingerprint, episodes->chunks());
    return std::make_shared<StepSource>(episodes, std::move(table), columns_);
  }

  static std::vector<std::string> StoredNames(const std::vector<StepColumn>& columns) {
    std::vector<std::string> names;
    for (const StepColumn& column : columns) {
      const std::string* const name = column.stored();
      if (name != nullptr && std::ranges::count(names, *name) == 0) names.push_back(*name);
    }
    return names;
  }

  int StoredPlace(const StepColumn& column) const {
    return base()->schema()->GetFieldIndex(*column.stored());
  }

  ChunkPtr LoadEpisodes(int64_t base_chunk) const {
    const ChunkPtr stored = base()->Load(base_chunk);
    auto parsed = std::make_shared<EpisodeChunk>();
    const int64_t first_episode = base()->chunks().first_row(base_chunk);
    const int64_t* starts = &table_->starts[first_episode];
    std::vector<RowRef> refs;
    for (int64_t row = 0; row < base()->chunks().rows(base_chunk); ++row) {
      if (starts[row + 1] == starts[row]) continue;
      parsed->episodes.push_back(
          {starts[row] - starts[0], starts[row + 1] - starts[row], first_episode + row});
      refs.push_back({stored.get(), row});
    }
    const auto decode = [&](std::span<const size_t> which) {
      std::vector<RowRef> some;
      for (const size_t at : which) some.push_back(refs[at]);
      return base()->Gather(some);
    };
    const auto keep = [&](const BadRow& bad) {
      parsed->episodes[bad.row].damage = std::make_shared<BadRow>(bad);
    };
    parsed->batch = DecodeSoundRows(refs.size(), decode, keep).batch;
    int64_t row = 0;
    for (EpisodeChunk::Episode& episode : parsed->episodes) {
      if (episode.damage) continue;
      episode.row = row++;
      try {
        StepsOf(*parsed->batch, lists_, episode.row, episode.steps);
      } catch (const BadData& bad) {
        episode.damage = std::make_shared<BadRow>(0, bad);
      }
    }
    return parsed;
  }

  static ArrayPtr Mask(const StepColumn& column, std::span<const StepRef> steps) {
    Buffer inside;
    inside.Reserve(steps.size() * column.offsets.size());
    for (const StepRef& ref : steps) {
      for (const int64_t offset : column.offsets) {
        inside.Push<uint8_t>(ref.step + offset >= 0 && ref.step + offset < ref.episode->steps);
      }
    }
    return FixedListArray(std::ssize(steps), std::ssize(column.offsets),
                          NumberArray(arrow::boolean(), std::move(inside)));
  }

  static ArrayPtr Numbers(const StepColumn& column, std::span<const StepRef> steps) {
    Buffer numbers;
    numbers.Reserve(steps.size() * sizeof(int64_t));
    for (const StepRef& ref : steps) numbers.Push(NumberOf(column, ref));
    return NumberArray(arrow::int64(), std::move(numbers));
  }

  ArrayPtr Values(const StepColumn& column, std::span<const EpisodeChunk* const> parts,
                  std::span<const StepRef> steps) const {
    const int stored = StoredPlace(column);
    const std::shared_ptr<arrow::Field> field = base()->schema()->field(stored);
    std::vector<const arrow::ArrayData*> arrays;
    for (const EpisodeChunk* part : parts)
      arrays.push_back(part->batch->column_data()[stored].get());
    std::vector<RowOf> picks;
    if (column.role == Role::kEpisode) {
      for (const StepRef& ref : steps) picks.push_back({ref.part, ref.episode->row});
      return TakeRows(field->type(), arrays, picks);
    }

    constexpr int64_t kOwnStep = 0;
    const std::span<const int64_t> offsets =
        column.offsets.empty() ? std::span(&kOwnStep, 1) : std::span(column.offsets);
    // The steps of an absent list come from one more part, which holds a single null.
    const RowOf nothing{static_cast<int32_t>(parts.size()), 0};
    std::vector<uint8_t> present;
    for (const StepRef& ref : steps) {
      const Items items = ItemsOf(*arrays[ref.part], ref.episode->row);
      present.push_back(items.absent ? 0 : 1);
      const int64_t from = column.role == Role::kGoal ? GoalOf(ref, column.goal_within) : ref.step;
      for (const int64_t offset : offsets) {
        const int64_t step = std::clamp<int64_t>(from + offset, 0, ref.episode->steps - 1);
        picks.push_back(items.absent ? nothing : RowOf{ref.part, items.first + step});
      }
    }
    const TypePtr item = field->type()->field(0)->type();
    for (const arrow::ArrayData*& array : arrays) array = array->child_data[0].get();
    ArrayPtr null;
    if (std::ranges::count(present, 0) > 0) {
      null = NullArray(item, 1);
      arrays.push_back(null.get());
    }
    ArrayPtr values = TakeRows(item, arrays, picks);
    if (column.offsets.empty()) return values;
    return WithPresence(FixedListArray(std::ssize(steps), std::ssize(offsets), std::move(values)),
                        present);
  }

  std::shared_ptr<const StepTable> table_;
  std::vector<StepColumn> columns_;
  std::vector<int> lists_;  // The base's columns that hold steps.
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

std::vector<int64_t> CountSteps(const Source& episodes, const std::vector<std::string>& lists) {
  const SourcePtr selected = episodes.Select(lists);
  if (auto counts = CountsInIndex(*selected)) return *std::move(counts);
  std::vector<int> columns(lists.size());
  std::iota(columns.begin(), columns.end(), 0);
  std::vector<int64_t> counts(episodes.chunks().num_rows());
  ScanChunks(*selected, [&](int64_t first, const Gathered& got) {
    got.ForEachRow([&](int64_t row, int64_t asked) {
      try {
        counts[first + asked] = StepsOf(*got.batch, columns, row);
      } catch (const BadData& bad) {
        const RowLocation place = episodes.Locate(first + asked);
        episodes.skip_log()->Report(
            {bad.kind(), {place.file, place.offset, place.record}, place.size, 1, bad.what()});
      }
    });
  });
  return counts;
}

SourcePtr MakeStepSource(const SourcePtr& episodes, const std::vector<int64_t>& step_counts,
                         std::vector<StepColumn> columns) {
  std::vector<int64_t> starts{0};
  uint64_t fingerprint = HashText(episodes->Fingerprint(), "unnest");
  for (const int64_t count : step_counts) {
    starts.push_back(starts.back() + count);
    fingerprint = HashCombine(fingerprint, count);
  }
  auto table = MakeStepTable(std::move(starts), fingerprint, episodes->chunks());
  return std::make_shared<StepSource>(episodes, std::move(table), std::move(columns));
}

}  // namespace recordmill
