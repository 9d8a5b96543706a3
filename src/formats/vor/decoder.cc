#include "formats/vor/decoder.h"

#include <numeric>

#include "base/dump_json.h"
#include "columns/run_columns.h"
#include "columns/types.h"
#include "formats/vor/columns.h"

namespace recordmill::vor {
namespace {

constexpr int kUnwanted = -1;

/// One output column while it is filled.
struct Values {
  Buffer numbers;
  Buffer present;
};

class FrameDecoder final : public Decoder {
 public:
  /// `selected` numbers the metrics, and the flame column as the one after them.
  FrameDecoder(std::shared_ptr<const Columns> columns, std::vector<int> selected)
      : columns_(std::move(columns)),
        selected_(std::move(selected)),
        output_of_(columns_->metrics.size() + 1, kUnwanted) {
    arrow::FieldVector fields;
    for (const int column : selected_) {
      output_of_[column] = static_cast<int>(fields.size());
      fields.push_back(MakeField(column));
    }
    schema_ = arrow::schema(std::move(fields));
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  std::shared_ptr<const Decoder> Select(std::span<const int> columns) const override {
    std::vector<int> selected;
    for (const int column : columns) selected.push_back(selected_[column]);
    return std::make_shared<FrameDecoder>(columns_, std::move(selected));
  }

  BatchPtr Decode(std::span<const Row> rows) const override {
    std::vector<Values> values(selected_.size());
    for (size_t i = 0; i < values.size(); ++i) {
      if (IsFlame(selected_[i]) || !AlwaysThere(selected_[i])) {
        values[i].present = Buffer::Zeros(rows.size());
      }
      if (IsFlame(selected_[i])) continue;
      const size_t size = rows.size() * sizeof(double);
      values[i].numbers = AlwaysThere(selected_[i]) ? Buffer(size) : Buffer::Zeros(size);
    }

    // A block's frames stay in the cache while each system column is copied out of them.
    constexpr size_t kBlockRows = 128;
    BytesBuilder flames;
    for (size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
      const size_t most = std::min(rows.size(), begin + kBlockRows);
      while (end < most && rows[end].shard == rows[begin].shard) ++end;
      ReadUserValues(rows, begin, end, values, flames);
      ReadSystemValues(rows, begin, end, values);
    }

    std::vector<ArrayPtr> arrays;
    for (size_t i = 0; i < values.size(); ++i) {
      ArrayPtr array = IsFlame(selected_[i])
                           ? flames.Finish(arrow::large_binary())
                           : NumberArray(arrow::float64(), std::move(values[i].numbers));
      if (values[i].present.size() > 0) array = WithPresence(array, values[i].present.bytes());
      if (array->null_count > 0 && !schema_->field(static_cast<int>(i))->nullable()) {
        const Bytes present = values[i].present.bytes();
        throw BadRow(std::ranges::find(present, 0) - present.begin(), Kind::kChanged,
                     "the frame lacks a metric that it had when the file was indexed");
      }
      arrays.push_back(std::move(array));
    }
    return MakeBatch(schema_, rows.size(), std::move(arrays));
  }

  void Describe(Description& out) const override {
    std::vector<std::string> system;
    std::vector<std::string> user;
    nlohmann::ordered_json::object_t units;
    for (const Columns::Column& column : columns_->metrics) {
      std::vector<std::string>& names = column.system ? system : user;
      names.push_back(column.metric.name);
      units.emplace_back(column.metric.name, column.metric.unit);
      out.columns[column.metric.name].present = column.present;
    }
    out.columns[kFlameColumn].present = columns_->flames;
    out.payload = "frame";
    out.metadata = DumpJson({{"version", kVersion},
                             {"flame_enabled", columns_->flame_enabled},
                             {"system_columns", system},
                             {"user_columns", user},
                             {"units", units}});
  }

 private:
  bool IsFlame(size_t column) const { return column == columns_->metrics.size(); }
  bool AlwaysThere(int column) const {
    const Columns::Column& metric = columns_->metrics[column];
    return metric.system && !metric.nullable;
  }

  std::shared_ptr<arrow::Field> MakeField(int number) const {
    if (IsFlame(number)) return arrow::field(kFlameColumn, arrow::large_binary());
    const Columns::Column& column = columns_->metrics[number];
    return WithUnit(arrow::field(column.metric.name, arrow::float64(), column.nullable),
                    column.metric.unit);
  }

  /// Also checks each frame's lengths.
  void ReadUserValues(std::span<const Row> rows, size_t begin, size_t end,
                      std::vector<Values>& values, BytesBuilder& flames) const {
    const Columns::Capture& capture = columns_->captures[rows[begin].shard];
    const int flame_output = output_of_.back();
    size_t row = begin;
    try {
      for (; row < end; ++row) {
        const Frame frame(rows[row].payload, capture.system_columns);
        for (size_t i = 0; i < frame.user_values(); ++i) {
          CheckUserId(frame.id(i), capture.system_columns, capture.column_of_id.size());
          const int output = output_of_[capture.column_of_id[frame.id(i)]];
          if (output == kUnwanted) continue;
          values[output].numbers.as<double>()[row] = frame.value(i);
          values[output].present.data()[row] = 1;
        }
        if (flame_output == kUnwanted) continue;
        flames.Add(frame.flame());
        values[flame_output].present.data()[row] = frame.flame().empty() ? 0 : 1;
      }
    } catch (const BadData& cause) {
      throw BadRow(row, cause);
    }
  }

  void ReadSystemValues(std::span<const Row> rows, size_t begin, size_t end,
                        std::vector<Values>& values) const {
    const Columns::Capture& capture = columns_->captures[rows[begin].shard];
    for (size_t id = 0; id < capture.system_columns; ++id) {
      const int output = output_of_[capture.column_of_id[id]];
      if (output == kUnwanted) continue;
      auto* numbers = values[output].numbers.as<double>();
      for (size_t row = begin; row < end; ++row) {
        numbers[row] = Load<double>(rows[row].payload.data() + Frame::SystemOffset(id));
      }
      Buffer& present = values[output].present;
      if (present.size() > 0) std::memset(present.data() + begin, 1, end - begin);
    }
  }

  std::shared_ptr<const Columns> columns_;
  std::vector<int> selected_;
  std::vector<int> output_of_;  // The inverse of selected_.
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

std::shared_ptr<const Decoder> MakeFrameDecoder(const DecoderSetup& setup) {
  auto columns = std::make_shared<const Columns>(setup);
  std::vector<int> all(columns->metrics.size() + 1);
  std::iota(all.begin(), all.end(), 0);
  return std::make_shared<FrameDecoder>(std::move(columns), std::move(all));
}

}  // namespace recordmill::vor
