#include "formats/mxnet/decoder.h"

#include <cmath>

#include "base/dump_json.h"
#include "columns/offsets.h"
#include "formats/mxnet/image.h"
#include "formats/mxnet/keys.h"
#include "formats/mxnet/sagemaker_columns.h"
#include "payloads/column_decoder.h"
#include "payloads/raw/payload.h"

namespace recordmill::mxnet {
namespace {

struct RecordColumn {
  enum From { kRecord, kLabels, kClass, kId, kId2, kContent, kKey, kValue };
  std::shared_ptr<arrow::Field> field;
  From from;
};

template <typename Visit>
void ForEachImage(std::span<const Row> rows, Visit&& visit) {
  ForEachRow(rows, [&](const Row& row) {
    const std::optional<ImageRecord> image = ParseImageRecord(row.payload);
    if (!image) Corrupt("{}", kNoImageHeader);
    visit(*image);
  });
}

ArrayPtr ReadContent(std::span<const Row> rows) {
  size_t size = 0;
  for (const Row& row : rows) size += row.payload.size();
  BytesBuilder bytes;
  bytes.Reserve(rows.size(), size);
  ForEachImage(rows, [&](const ImageRecord& image) { bytes.Add(image.content); });
  return bytes.Finish(arrow::large_binary());
}

ArrayPtr ReadLabels(std::span<const Row> rows, const TypePtr& type) {
  const std::vector<int64_t> shape = ShapeOf(type);
  const int64_t count = shape.empty() ? 1 : shape[0];
  OffsetsBuilder offsets;
  Buffer values;
  ForEachImage(rows, [&](const ImageRecord& image) {
    if (count == Feature::kVarying) {
      offsets.Add(image.label_count());
    } else if (std::cmp_not_equal(image.label_count(), count)) {
      throw BadData(Kind::kChanged, "the number of labels has changed");
    }
    values.Append(image.labels);
  });
  ArrayPtr labels = NumberArray(arrow::float32(), std::move(values));
  if (shape.empty()) return labels;
  return count == Feature::kVarying ? offsets.Finish(labels)
                                    : FixedListArray(std::ssize(rows), count, labels);
}

int64_t ClassOf(const ImageRecord& image) {
  const float label = image.first_label();
  if (label != std::trunc(label) || std::abs(label) >= 0x1p63F) {
    throw BadData(Kind::kSchema, fmt::format("the label {} is not the number of a class", label));
  }
  return static_cast<int64_t>(label);
}

ArrayPtr ReadIntegers(std::span<const Row> rows, const RecordColumn& column) {
  Buffer values;
  values.Reserve(rows.size() * sizeof(uint64_t));
  ForEachImage(rows, [&](const ImageRecord& image) {
    if (column.from == RecordColumn::kClass) return values.Push(ClassOf(image));
    values.Push(column.from == RecordColumn::kId ? image.header.id : image.header.id2);
  });
  return NumberArray(column.field->type(), std::move(values));
}

struct RecordReader {
  using Column = RecordColumn;

  std::vector<ArrayPtr> Read(const std::vector<Column>& columns, std::span<const Row> rows) const {
    arrow::FieldVector value_fields;
    for (const Column& column : columns) {
      if (column.from == Column::kValue) value_fields.push_back(column.field);
    }
    std::vector<ArrayPtr> values;
    if (!value_fields.empty()) values = ReadValues(value_fields, rows);
    auto value = values.begin();

    std::vector<ArrayPtr> arrays;
    for (const Column& column : columns) {
      arrays.push_back(column.from == Column::kValue ? *value++ : ReadColumn(column, rows));
    }
    return arrays;
  }

  ArrayPtr ReadColumn(const Column& column, std::span<const Row> rows) const {
    switch (column.from) {
      case Column::kRecord:
        return RawRecords(rows);
      case Column::kContent:
        return ReadContent(rows);
      case Column::kLabels:
        return ReadLabels(rows, column.field->type());
      case Column::kKey:
        return keys->Read(rows);
      default:
        return ReadIntegers(rows, column);
    }
  }

  std::shared_ptr<const Keys> keys;
};

// One Findings for all the files; its `offsets` only count the records.
Findings MergeFindings(const DecoderSetup& setup, std::span<const Findings> findings) {
  Findings all{.payload = PayloadNamed(setup.options.payload).value_or(PayloadKind::kBytes)};
  const Shard* first = nullptr;
  for (size_t i = 0; i < findings.size(); ++i) {
    const Findings& found = findings[i];
    const Shard* shard = setup.shards[i].shard;
    if (found.offsets.count == 0) continue;
    if (first == nullptr) {
      first = shard;
      all.payload = found.payload;
    } else if (found.payload != all.payload) {
      Fail(Kind::kSchema, {shard->path}, "it holds {} records, but {} holds {} ones; set `payload`",
           PayloadName(found.payload), first->path, PayloadName(all.payload));
    }
    all.offsets.count += found.offsets.count;
    all.least_flag = std::min(all.least_flag, found.least_flag);
    all.largest_flag = std::max(all.largest_flag, found.largest_flag);
    if (all.payload != PayloadKind::kSageMaker) continue;
    all.unparsed += found.unparsed;
    try {
      for (const auto& [column, figures] : found.values) all.values[column].Merge(column, figures);
    } catch (const BadData& bad) {
      Fail(bad.kind(), {shard->path}, "{}, with the files from {} on", bad.what(), first->path);
    }
  }
  return all;
}

// Data sets that must agree on a sparse dimension declare it.
void DeclareDimensions(const Features& features, ValueColumns& columns) {
  for (const auto& [name, feature] : features) {
    const auto column = columns.find(feature.key.empty() ? name : feature.key);
    if (column == columns.end() || !column->second.sparse) continue;
    if (!feature.shape || feature.shape->empty() || feature.shape->back() < 0) continue;
    const uint64_t declared = feature.shape->back();
    if (declared < column->second.dimension) {
      Fail(Kind::kSchema, {},
           "feature '{}' is declared with the dimension {}, but its records have {}", name,
           declared, column->second.dimension);
    }
    column->second.dimension = declared;
  }
}

TypePtr LabelType(const Findings& found) {
  if (found.largest_flag == 0) return arrow::float32();
  if (found.least_flag != found.largest_flag) return arrow::large_list(arrow::float32());
  return arrow::fixed_size_list(arrow::float32(), static_cast<int32_t>(found.largest_flag));
}

std::vector<RecordColumn> PayloadColumns(const Findings& found) {
  const auto column = [](const char* name, TypePtr type, RecordColumn::From from) {
    return RecordColumn{arrow::field(name, std::move(type), false), from};
  };
  const TypePtr& bytes = arrow::large_binary();
  if (found.payload == PayloadKind::kBytes) return {column("record", bytes, RecordColumn::kRecord)};
  if (found.payload == PayloadKind::kInsightFace) {
    return {column("image", bytes, RecordColumn::kContent),
            column("label", arrow::int64(), RecordColumn::kClass)};
  }
  if (found.payload == PayloadKind::kImage) {
    return {column("label", LabelType(found), RecordColumn::kLabels),
            column("id", arrow::uint64(), RecordColumn::kId),
            column("id2", arrow::uint64(), RecordColumn::kId2),
            column("content", bytes, RecordColumn::kContent)};
  }
  std::vector<RecordColumn> columns;
  const uint64_t rows = found.offsets.count - found.unparsed;
  for (const auto& [name, figures] : found.values) {
    columns.push_back({ValueField(name, figures, rows), RecordColumn::kValue});
  }
  return columns;
}

void WarnOfHeaderWithImage(const SurveyedShard& shard, const Findings& found) {
  if (found.payload == PayloadKind::kInsightFace && found.label_arrays == 1 && shard.rows > 1 &&
      found.largest_flag == 2) {
    Warn(fmt::format(
        "{}: one record alone has two labels. If it is the set's header with a dummy image, the "
        "option skip_header leaves it out",
        Printable(shard.shard->path)));
  }
}

/// InsightFace keeps its header and its identities in records that have labels, but no image.
void WarnOfFaceSet(const DecoderSetup& setup, std::span<const Findings> findings) {
  if (!setup.complete || !setup.options.payload.empty()) return;
  for (size_t i = 0; i < findings.size(); ++i) {
    const Findings& found = findings[i];
    if (found.payload != PayloadKind::kImage || found.bare_labels == 0) continue;
    if (found.bare_labels == found.offsets.count) continue;
    return Warn(
        fmt::format("{}: {} of its rows have labels but no image. If this is an InsightFace set, "
                    "payload=\"insightface\" leaves those out; payload=\"image\" keeps them",
                    Printable(setup.shards[i].shard->path), found.bare_labels));
  }
}

}  // namespace

std::shared_ptr<const Decoder> MakeRecordDecoder(const DecoderSetup& setup,
                                                 ParsedIdxFiles& idx_files) {
  std::vector<Findings> findings;
  uint64_t rows = 0;
  for (const SurveyedShard& shard : setup.shards) {
    findings.push_back(Findings::Decode(shard.findings));
    rows += shard.rows;
    if (setup.complete) WarnOfHeaderWithImage(shard, findings.back());
  }
  WarnOfFaceSet(setup, findings);
  Findings all = MergeFindings(setup, findings);
  DeclareDimensions(setup.options.features, all.values);
  const auto keys = std::make_shared<const Keys>(setup, findings, idx_files);
  std::vector<RecordColumn> columns = PayloadColumns(all);
  columns.push_back({keys->field(), RecordColumn::kKey});

  Description description{.payload = std::string(PayloadName(all.payload))};
  description.metadata =
      DumpJson({{"idx_files", keys->idx_files()}, {"records_left_out", all.offsets.count - rows}});
  return std::make_shared<ColumnDecoder<RecordReader>>(RecordReader{keys}, std::move(columns),
                                                       std::move(description));
}

}  // namespace recordmill::mxnet
