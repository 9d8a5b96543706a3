#include "formats/vor/decoder.h"

#include "base/dump_json.h"
#include "base/text.h"
#include "columns/run_columns.h"
#include "formats/vor/columns.h"
#include "payloads/column_decoder.h"

namespace recordmill::vor {
namespace {

/// One metric's column while it is filled.
struct Values {
  Buffer numbers;
  Buffer present;  // A byte per row. Empty for a metric that every frame has.
};

struct FrameReader {
  struct Column {
    enum From { kMetric, kFlame, kRun };
    std::shared_ptr<arrow::Field> field;
    From from;
    size_t metric = 0;  // An index into Columns::metrics.
  };

  /// Where the parts of each frame go. A null pointer means that the part is not wanted.
  struct Outputs {
    std::vector<Values*> by_metric;
    Values* flame = nullptr;  // Only for its presence. Its bytes go to `flames`.
    BytesBuilder flames{};
  };

  std::vector<ArrayPtr> Read(const std::vector<Column>& columns, std::span<const Row> rows) const {
    std::vector<Values> values(columns.size());
    Outputs outputs{std::vector<Values*>(all->metrics.size())};
    for (size_t i = 0; i < columns.size(); ++i) {
      const Column& column = columns[i];
      const bool is_metric = column.from == Column::kMetric;
      const bool always_there =
          is_metric && all->metrics[column.metric].system && !column.field->nullable();
      if (!always_there) values[i].present = Buffer::Zeros(rows.size());
      if (column.from == Column::kFlame) outputs.flame = &values[i];
      if (!is_metric) continue;
      const size_t size = rows.size() * sizeof(double);
      values[i].numbers = always_there ? Buffer(size) : Buffer::Zeros(size);
      outputs.by_metric[column.metric] = &values[i];
    }

    // A block's frames stay in the cache while each system column is copied out of them.
    constexpr size_t kBlockRows = 128;
    for (size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
      const size_t most = std::min(rows.size(), begin + kBlockRows);
      while (end < most && rows[end].shard == rows[begin].shard) ++end;
      ReadUserValues(rows, begin, end, outputs);
      ReadSystemValues(rows, begin, end, outputs);
    }

    std::vector<ArrayPtr> arrays;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i].from == Column::kRun) {
        arrays.push_back(ReadRunNames(rows));
        continue;
      }
      ArrayPtr array = columns[i].from == Column::kFlame
                           ? outputs.flames.Finish(arrow::large_binary())
                           : NumberArray(arrow::float64(), std::move(values[i].numbers));
      const Bytes present = values[i].present.bytes();
      if (!present.empty()) array = WithPresence(array, present);
      if (array->null_count > 0 && !columns[i].field->nullable()) {
        throw BadRow(std::ranges::find(present, 0) - present.begin(), Kind::kChanged,
                     "the frame lacks a metric that it had when the file was indexed");
      }
      arrays.push_back(std::move(array));
    }
    return arrays;
  }

  /// Also checks each frame's lengths, on which ReadSystemValues() relies.
  void ReadUserValues(std::span<const Row> rows, size_t begin, size_t end, Outputs& outputs) const {
    const Columns::Capture& capture = all->captures[rows[begin].shard];
    size_t row = begin;
    try {
      for (; row < end; ++row) {
        const Frame frame(rows[row].payload, capture.system_columns);
        for (size_t i = 0; i < frame.user_values(); ++i) {
          CheckUserId(frame.id(i), capture.system_columns, capture.column_of_id.size());
          Values* const values = outputs.by_metric[capture.column_of_id[frame.id(i)]];
          if (values == nullptr) continue;
          values->numbers.as<double>()[row] = frame.value(i);
          values->present.data()[row] = 1;
        }
        if (outputs.flame == nullptr) continue;
        outputs.flames.Add(frame.flame());
        outputs.flame->present.data()[row] = frame.flame().empty() ? 0 : 1;
      }
    } catch (const BadData& cause) {
      throw BadRow(row, cause);
    }
  }

  void ReadSystemValues(std::span<const Row> rows, size_t begin, size_t end,
                        Outputs& outputs) const {
    const Columns::Capture& capture = all->captures[rows[begin].shard];
    for (size_t id = 0; id < capture.system_columns; ++id) {
      Values* const values = outputs.by_metric[capture.column_of_id[id]];
      if (values == nullptr) continue;
      auto* numbers = values->numbers.as<double>();
      for (size_t row = begin; row < end; ++row) {
        numbers[row] = Load<double>(rows[row].payload.data() + Frame::SystemOffset(id));
      }
      if (values->present.size() > 0) std::memset(values->present.data() + begin, 1, end - begin);
    }
  }

  ArrayPtr ReadRunNames(std::span<const Row> rows) const {
    BytesBuilder names;
    for (const Row& row : rows) names.Add(AsBytes(runs[row.shard]));
    return names.Finish(arrow::large_utf8());
  }

  std::shared_ptr<const Columns> all;
  std::vector<std::string> runs{};  // By shard, if there is a column for them.
};

/// Returns the shard's path, relative to the folder that holds all sources.
std::string RunName(const Shard& shard) {
  const std::string file = BaseName(shard.path);
  const std::string name = shard.label == "." ? file : JoinPath(shard.label, file);
  return IsUtf8(name) ? name : Printable(name);
}

Description Describe(const Columns& all) {
  Description description{.payload = "frame"};
  std::vector<std::string> system;
  std::vector<std::string> user;
  nlohmann::ordered_json::object_t units;
  for (const Columns::Column& column : all.metrics) {
    std::vector<std::string>& names = column.system ? system : user;
    names.push_back(column.metric.name);
    units.emplace_back(column.metric.name, column.metric.unit);
    description.columns[column.metric.name].present = column.present;
  }
  description.columns[kFlameColumn].present = all.flames;
  description.metadata = DumpJson({{"version", kVersion},
                                   {"flame_enabled", all.flame_enabled},
                                   {"system_columns", system},
                                   {"user_columns", user},
                                   {"units", units}});
  return description;
}

}  // namespace

std::shared_ptr<const Decoder> MakeFrameDecoder(const DecoderSetup& setup) {
  using Column = FrameReader::Column;
  FrameReader reader{std::make_shared<const Columns>(setup)};
  Description description = Describe(*reader.all);
  std::vector<Column> columns;
  for (const Columns::Column& one : reader.all->metrics) {
    const auto field = arrow::field(one.metric.name, arrow::float64(), one.nullable);
    columns.push_back({WithUnit(field, one.metric.unit), Column::kMetric, columns.size()});
  }
  columns.push_back({arrow::field(kFlameColumn, arrow::large_binary()), Column::kFlame});
  // Each file is one run of a program, and a stream mixes the rows of all that are running.
  if (setup.several_shards && !description.columns.contains(kRunColumn)) {
    columns.push_back({arrow::field(kRunColumn, arrow::large_utf8(), false), Column::kRun});
    for (const SurveyedShard& shard : setup.shards) reader.runs.push_back(RunName(*shard.shard));
  }
  return std::make_shared<ColumnDecoder<FrameReader>>(std::move(reader), std::move(columns),
                                                      std::move(description));
}

}  // namespace recordmill::vor
