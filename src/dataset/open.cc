#include "dataset/open.h"

#include <arrow/record_batch.h>

#include "base/skip_log.h"
#include "layouts/find_layout.h"
#include "payloads/registry.h"
#include "recordmill/dataset.h"
#include "source/gather.h"
#include "source/record_source.h"
#include "views/members.h"
#include "views/origin.h"
#include "views/partition_columns.h"
#include "views/projection.h"
#include "views/subset.h"

namespace recordmill {
namespace {

/// The first value in a column, as an array of one row; null if there is none.
ArrayPtr FirstValue(const Source& stored, const std::string& column) {
  const SourcePtr source = stored.Select({column});
  for (int64_t chunk = 0; chunk < source->chunks().size(); ++chunk) {
    const ArrayPtr values =
        ReadRows(*source, PicksOf(source->chunks(), chunk)).batch->column_data(0);
    if (ArrayPtr first = FirstValidRow(values)) return first;
  }
  return nullptr;
}

/// The layout's ranges count the rows that the shards promise. This converts them to rows that were
/// found. Each bound keeps its position within its own shard, so adjacent slices stay disjoint.
std::vector<RowRange> RangesAsFound(const Layout& layout, const Description& found) {
  const auto as_found = [&](int64_t promised) {
    int64_t row = 0;
    for (size_t i = 0; i < found.shards.size(); ++i) {
      const int64_t records = found.shards[i].records;
      const int64_t expected = layout.shards[i].rows.value_or(records);
      if (promised < expected) return row + std::min(promised, records);
      promised -= expected;
      row += records;
    }
    return row;
  };
  std::vector<RowRange> ranges;
  for (const auto& [begin, end] : *layout.ranges)
    ranges.emplace_back(as_found(begin), as_found(end));
  return ranges;
}

/// The stored columns that the options ask for by name.
std::vector<std::string> NamesAskedFor(const OpenOptions& options) {
  std::vector<std::string> names = options.columns.value_or(std::vector<std::string>());
  for (const auto& [name, feature] : options.features) {
    names.push_back(feature.key.empty() ? name : feature.key);
    names.insert(names.end(), feature.keys.begin(), feature.keys.end());
  }
  return names;
}

}  // namespace

std::shared_ptr<SkipLog> MakeSkipLog(const OpenOptions& options) {
  return std::make_shared<SkipLog>(options.on_error, options.max_errors);
}

void RequireFiles(const Layout& layout) {
  for (const Shard& shard : layout.shards) {
    if (shard.file) continue;
    Fail(Kind::kUnsupported, {shard.path},
         "a pipe can be read only once, from front to back: save it to a file, or use a stream, as "
         "the commands head, cat, count and tail do");
  }
}

SourcePtr OpenLayout(const Layout& layout, const OpenOptions& options,
                     const std::shared_ptr<SkipLog>& skip_log,
                     const std::vector<std::string>& sources) {
  RequireFiles(layout);
  const RecordFormat* records = layout.format->records();
  SourcePtr source = records != nullptr ? OpenRecordSource(layout, ChoosePayload(*records, options),
                                                           options, skip_log, sources)
                                        : layout.format->table()->Open(layout, options, skip_log);
  source = WithPartitionColumns(source, layout);
  const int columns = source->schema()->num_fields();
  source = WithMembers(source, NamesAskedFor(options));
  const int members = source->schema()->num_fields() - columns;
  source = WithOrigin(std::move(source), layout, options);
  if (layout.ranges) source = RangesOf(source, RangesAsFound(layout, source->Describe()));
  // Files with no rows say nothing of their columns, so none can be missed in them.
  const bool complete = source->num_rows() > 0 || source->schema()->num_fields() > 0;
  return ProjectedSource::Make(
      source,
      Projection(
          *source->schema(), options, layout.format->traits().own_schema || layout.has_schema(),
          layout.features, layout.shards.empty() ? "" : layout.shards[0].path,
          [&](const std::string& column) { return FirstValue(*source, column); }, complete,
          members));
}

Dataset Open(const std::vector<std::string>& sources, const OpenOptions& options) {
  const OpenOptions anchored = Anchored(options);
  return Dataset(
      OpenLayout(FindLayout(sources, anchored), anchored, MakeSkipLog(options), sources));
}

Dataset Open(const std::string& source, const OpenOptions& options) {
  return Open(std::vector{source}, options);
}

}  // namespace recordmill
