#include "report/overview.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <set>

#include "columns/run_columns.h"
#include "report/cells.h"
#include "report/column_profile.h"
#include "source/gather.h"
#include "source/row_numbers.h"

namespace recordmill::report {
namespace {

constexpr uint64_t kMostBytesRead = 256 * kMiB;
// Images and sparse columns can decode to far more than they take in the file.
constexpr uint64_t kMostBytesDecoded = 512 * kMiB;
constexpr int kMostColumns = 500;
constexpr int64_t kFirstRows = 4;
constexpr int64_t kSpreadRows = 12;

struct Profile {
  int64_t rows = 0;
  std::vector<ColumnProfile> columns;
};

/// Adds the chunk's rows in growing pieces, and stops once their decoded bytes exceed `allowance`.
/// Returns those bytes.
uint64_t ProfileChunk(const Source& source, int64_t chunk, uint64_t allowance, Profile& profile) {
  const ChunkPtr loaded = source.Load(chunk);
  const int64_t rows = source.chunks().rows(chunk);
  uint64_t decoded = 0;
  for (int64_t row = 0, piece = 1; row < rows && decoded <= allowance;) {
    CheckInterrupt();
    std::vector<Pick> picks;
    std::vector<RowRef> refs;
    for (; row < rows && std::ssize(picks) < piece; ++row) {
      picks.push_back({chunk, row});
      refs.push_back({loaded.get(), row});
    }
    const BatchPtr batch = GatherRows(source, picks, refs).batch;
    profile.rows += batch->num_rows();
    for (int i = 0; i < batch->num_columns(); ++i) profile.columns[i].Add(batch->column(i));
    const auto bytes = static_cast<uint64_t>(arrow::util::TotalBufferSize(*batch));
    decoded += bytes;
    if (bytes < kMiB) piece *= 4;
  }
  return decoded;
}

Profile ProfileColumns(const Source& source) {
  Profile profile{.columns = std::vector<ColumnProfile>(source.schema()->num_fields())};
  const ChunkTable& chunks = source.chunks();
  const auto stride = static_cast<int64_t>(CeilDiv(chunks.total_bytes() + 1, kMostBytesRead));
  uint64_t decoded = 0;
  for (int64_t chunk = 0; chunk < chunks.size(); chunk += stride) {
    const uint64_t left = kMostBytesDecoded - std::min(decoded, kMostBytesDecoded);
    decoded += ProfileChunk(source, chunk, left / CeilDiv(chunks.size() - chunk, stride), profile);
  }
  return profile;
}

std::string ColumnsJson(const Dataset& data, const Description& description,
                        const Profile& profile) {
  const auto schema = data.schema();
  int64_t stored = 0;
  for (const ShardSummary& shard : description.shards) stored += shard.records;
  size_t number = 0;
  return JsonList(schema->fields(), [&](const std::shared_ptr<arrow::Field>& field) {
    JsonObject json;
    json.Text("name", field->name()).Text("type", DescribeType(*field));
    json.Text("unit", UnitOf(*field));
    const auto presence = [&](int64_t present, int64_t of) {
      json.Add("present", std::to_string(present)).Add("of", std::to_string(of));
    };
    const auto exact = description.columns.find(field->name());
    const bool profiled = number < profile.columns.size();
    if (exact != description.columns.end() && stored == data.size()) {
      presence(exact->second.present, stored);
    } else if (profiled) {
      presence(profile.columns[number].present(), profile.rows);
    }
    if (profiled) profile.columns[number].Write(json);
    ++number;
    return json.Finish();
  });
}

/// The sample has the first rows and, because data is often sorted, some spread over the rest.
std::string SamplesJson(const Dataset& data) {
  std::set<int64_t> rows;
  for (int64_t i = 0; i < std::min(kFirstRows, data.size()); ++i) rows.insert(i);
  for (int64_t i = 1; i <= kSpreadRows && data.size() > 0; ++i) {
    rows.insert((data.size() - 1) * i / kSpreadRows);
  }
  const std::vector<int64_t> wanted(rows.begin(), rows.end());
  std::vector<Pick> picks;
  for (const int64_t row : wanted) picks.push_back(data.source()->chunks().Find(row));
  const Gathered found = ReadRows(*data.source(), picks);
  int64_t at = 0;
  return JsonList(RowNumbers(found, 0), [&](int64_t pick) {
    const auto write = [&](const auto& column) { return CellJson(*column, at); };
    const std::string cells = JsonList(found.batch->columns(), write);
    ++at;
    return JsonObject().Add("row", std::to_string(wanted[pick])).Add("cells", cells).Finish();
  });
}

std::string ShardJson(const ShardSummary& shard) {
  return JsonObject()
      .Text("path", shard.path)
      .Add("bytes", std::to_string(shard.bytes))
      .Add("records", std::to_string(shard.records))
      .Text("compression", shard.compression)
      .Finish();
}

}  // namespace

std::string OverviewJson(const Dataset& data) {
  std::vector<std::string> names = data.schema()->field_names();
  names.resize(std::min<size_t>(names.size(), kMostColumns));
  const Dataset shown = names.empty() ? data : data.Select(names);
  const Profile profile = ProfileColumns(*shown.source());
  const Description description = data.Describe();
  return JsonObject()
      .Text("format", description.format)
      .Text("payload", description.payload)
      .Add("records", std::to_string(data.size()))
      .Add("scanned", std::to_string(profile.rows))
      .Add("profiled", std::to_string(names.size()))
      .Add("shards", JsonList(description.shards, ShardJson))
      .Add("columns", ColumnsJson(data, description, profile))
      .Add("samples", SamplesJson(shown))
      .Finish();
}

}  // namespace recordmill::report
