#include "formats/webdataset/decoder.h"

#include <arrow/record_batch.h>

#include <cassert>
#include <map>
#include <optional>
#include <vector>

#include "base/fail.h"
#include "base/interruptible.h"
#include "formats/webdataset/sample.h"
#include "payloads/array/array_builder.h"
#include "payloads/array/npy.h"
#include "payloads/column_decoder.h"

namespace recordmill::webdataset {
namespace {

struct Column {
  std::shared_ptr<arrow::Field> field;
  Coding coding{};  ///< Of its members. Unused for `_key`.

  bool is_key() const { return field->name() == kKeyColumn; }
  bool is_json() const { return !is_key() && coding.content == Content::kJson; }
  /// The field of the members that it is read from: "json" for the column "json/width".
  std::string member_field() const { return field->name().substr(0, field->name().find('/')); }
};

/// The members of one field in a batch, one per row. An absent one has a null pointer.
using Members = std::span<const Bytes>;

bool IsPresent(Bytes member) { return member.data() != nullptr; }

/// Calls visit(content) or absent() for each row in turn. BadData becomes that row's BadRow.
template <typename Visit, typename Absent>
void ForEachContent(const Column& column, Members members, Visit&& visit, Absent&& absent) {
  Buffer unzipped;
  size_t row = 0;
  try {
    for (; row < members.size(); ++row) {
      if (IsPresent(members[row])) {
        visit(Unzipped(members[row], column.coding, unzipped));
      } else if (column.field->nullable()) {
        absent();
      } else {
        Corrupt("the member was there when the file was indexed, and now is not");
      }
    }
  } catch (const BadData& bad) {
    throw BadRow(row, bad.kind(), fmt::format("field '{}': {}", column.field->name(), bad.what()));
  }
}

size_t TotalSize(Members members) {
  size_t total = 0;
  for (const Bytes member : members) total += member.size();
  return total;
}

ArrayPtr WithPresenceOf(ArrayPtr array, Members members) {
  Buffer present(members.size());
  for (size_t row = 0; row < members.size(); ++row) present.data()[row] = IsPresent(members[row]);
  return WithPresence(std::move(array), present.bytes());
}

ArrayPtr ReadBytes(const Column& column, Members members) {
  BytesBuilder values;
  values.Reserve(members.size(), TotalSize(members));
  const auto add = [&](Bytes content) {
    if (column.coding.content == Content::kText) CheckText(content);
    values.Add(content);
  };
  ForEachContent(column, members, add, [&] { values.Add({}); });
  return WithPresenceOf(values.Finish(column.field->type()), members);
}

ArrayPtr ReadIntegers(const Column& column, Members members) {
  Buffer values;
  values.Reserve(members.size() * sizeof(int64_t));
  const auto add = [&](Bytes content) { values.Push(ParseInteger(content)); };
  ForEachContent(column, members, add, [&] { values.Push<int64_t>(0); });
  return WithPresenceOf(NumberArray(arrow::int64(), std::move(values)), members);
}

ArrayPtr ReadArrays(const Column& column, Members members) {
  const TypePtr& type = column.field->type();
  arrays::ArrayBuilder values(ElementType(type), ShapeOf(type));
  values.Reserve(TotalSize(members));
  const auto add = [&](Bytes content) {
    const std::optional<arrays::ArrayView> array = arrays::ReadNpy(content);
    if (!array) Corrupt("the array does not hold numbers");
    values.Add(*array);
  };
  ForEachContent(column, members, add, [&] { values.AddNull(); });
  return values.Finish();
}

/// What all selections of one data set's columns share.
struct Shared {
  Codings codings;
  std::map<std::string, ColumnSummary> summaries{};
};

class SampleDecoder final : public Decoder {
 public:
  /// `json` has exactly those of `columns` that are JSON, in the same order.
  SampleDecoder(std::vector<Column> columns, std::shared_ptr<const Decoder> json,
                std::shared_ptr<const Shared> shared)
      : columns_(std::move(columns)), json_(std::move(json)), shared_(std::move(shared)) {
    arrow::FieldVector fields;
    for (const Column& column : columns_) {
      fields.push_back(column.field);
      wants_key_ = wants_key_ || column.is_key();
      if (column.is_key() || wanted_.Find(column.member_field())) continue;
      if (column.is_json()) json_fields_.push_back({wanted_.size(), column.coding});
      wanted_.Add(column.member_field());
    }
    schema_ = arrow::schema(std::move(fields));
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  bool vouched() const override { return true; }
  void Describe(Description& out) const override {
    out.payload = "sample";
    out.columns = shared_->summaries;
  }

  std::shared_ptr<const Decoder> Select(std::span<const int> columns) const override {
    std::vector<Column> kept;
    std::vector<std::string> json_names;
    for (const int column : columns) {
      kept.push_back(columns_[column]);
      if (kept.back().is_json()) json_names.push_back(kept.back().field->name());
    }
    return std::make_shared<SampleDecoder>(
        std::move(kept), json_->Select(FindColumns(*json_->schema(), json_names)), shared_);
  }

  std::shared_ptr<const Decoder> WithMember(const std::string& name) const override {
    std::shared_ptr<const Decoder> wider = json_->WithMember(name);
    if (!wider) return nullptr;
    std::vector<Column> columns = columns_;
    Column& added = columns.emplace_back(wider->schema()->fields().back());
    added.coding = shared_->codings.Of(added.member_field());
    return std::make_shared<SampleDecoder>(std::move(columns), std::move(wider), shared_);
  }

  BatchPtr Decode(std::span<const Row> rows) const override {
    BytesBuilder keys;
    const std::vector<Bytes> table = FindMembers(rows, keys);
    const BatchPtr json = json_fields_.empty() ? nullptr : DecodeJson(rows, table);
    std::vector<ArrayPtr> arrays;
    int next_json = 0;
    for (const Column& column : columns_) {
      if (column.is_key()) {
        arrays.push_back(keys.Finish(arrow::large_utf8()));
      } else if (column.is_json()) {
        arrays.push_back(json->column_data(next_json++));
      } else {
        const size_t place = *wanted_.Find(column.field->name());
        arrays.push_back(Read(column, Members(table).subspan(place * rows.size(), rows.size())));
      }
    }
    return MakeBatch(schema_, rows.size(), std::move(arrays));
  }

 private:
  struct JsonField {
    size_t place;  ///< In wanted_.
    Coding coding;
  };

  static ArrayPtr Read(const Column& column, Members members) {
    if (column.coding.content == Content::kInteger) return ReadIntegers(column, members);
    if (column.coding.content == Content::kArray) return ReadArrays(column, members);
    return ReadBytes(column, members);
  }

  /// Returns the Members of each wanted field, one field after another.
  std::vector<Bytes> FindMembers(std::span<const Row> rows, BytesBuilder& keys) const {
    std::vector<Bytes> table(wanted_.size() * rows.size());
    if (columns_.empty()) return table;
    std::string scratch;
    ForEachRow(rows, [&](const Row& row) {
      const size_t number = &row - rows.data();
      CheckInterruptAt(number);
      if (number + 2 < rows.size()) PrefetchHeaders(rows[number + 2].payload);
      bool needs_key = wants_key_;
      size_t likely = 0;
      ForEachMember(row.payload, [&](const tar::Member& member, Bytes data) {
        const std::optional<MemberName> name = NameInSample(member);
        if (!name) return;
        if (needs_key) keys.Add(AsBytes(AsValidText(name->key, scratch)));
        needs_key = false;
        const std::optional<size_t> place = wanted_.Find(FieldName(name->field, scratch), likely);
        if (!place) return;
        table[*place * rows.size() + number] = data;
        likely = *place + 1;
      });
      assert(!needs_key);
    });
    return table;
  }

  /// Shuffled samples lie anywhere in memory, and each header has to be read before the next can be
  /// found. Headers and small members start at multiples of a block, so ask for all of those.
  static void PrefetchHeaders(Bytes sample) {
    const size_t size = std::min<size_t>(sample.size(), 16 * tar::kBlock);
    for (size_t block = 0; block < size; block += tar::kBlock) {
      // The name; the size and type; the magic; the prefix.
      for (const size_t at : {0, 64, 128, 256, 320}) __builtin_prefetch(&sample[block + at]);
    }
    asm volatile("");  // GCC drops a function that only prefetches.
  }

  BatchPtr DecodeJson(std::span<const Row> rows, const std::vector<Bytes>& table) const {
    JsonObjects objects;
    Buffer unzipped;
    std::vector<size_t> starts{0};
    ForEachRow(rows, [&](const Row& row) {
      objects.Begin();
      for (const auto& [place, coding] : json_fields_) {
        const Bytes member = table[place * rows.size() + (&row - rows.data())];
        if (IsPresent(member)) objects.Add(wanted_.name(place), Unzipped(member, coding, unzipped));
      }
      objects.End();
      starts.push_back(objects.bytes().size());
    });
    std::vector<Row> json_rows(rows.begin(), rows.end());
    for (size_t i = 0; i < rows.size(); ++i) {
      json_rows[i].payload = objects.bytes().subspan(starts[i], starts[i + 1] - starts[i]);
    }
    return json_->Decode(json_rows);
  }

  std::vector<Column> columns_;
  std::shared_ptr<const Decoder> json_;
  std::shared_ptr<const Shared> shared_;
  std::shared_ptr<arrow::Schema> schema_;
  json::KeyTable wanted_;  // The fields that the columns are read from.
  std::vector<JsonField> json_fields_;
  bool wants_key_ = false;
};

/// For any field but one of JSON.
Column PlanColumn(const std::string& name, Coding coding, const FieldFindings& found,
                  bool nullable) {
  if (coding.content == Content::kArray && !found.arrays.element()) {
    coding.content = Content::kBytes;
  }
  TypePtr type = arrow::large_binary();
  if (coding.content == Content::kText) type = arrow::large_utf8();
  if (coding.content == Content::kInteger) type = arrow::int64();
  if (coding.content == Content::kArray) type = found.arrays.ColumnType();
  return {arrow::field(name, std::move(type), nullable), coding};
}

ColumnSummary Summarize(const Column& column, const FieldFindings& found) {
  ColumnSummary summary{.present = static_cast<int64_t>(found.present)};
  if (column.coding.content == Content::kBytes) summary.content = found.image_format;
  return summary;
}

}  // namespace

std::shared_ptr<const Decoder> MakeSampleDecoder(const Findings& found, const Codings& codings,
                                                 const std::shared_ptr<const Decoder>& json) {
  const auto shared = std::make_shared<Shared>(codings);
  const std::shared_ptr<arrow::Schema> json_schema = json->schema();
  std::vector<Column> columns;
  std::vector<int> json_columns;
  const auto add_json = [&](int place) {
    Column& column = columns.emplace_back(json_schema->field(place));
    column.coding = codings.Of(column.member_field());
    if (!column.is_json()) Corrupt("the stored schema has JSON in a field of another kind");
    json_columns.push_back(place);
  };
  for (size_t i = 0; i < found.fields.size(); ++i) {
    const std::string& name = found.names.name(i);
    const FieldFindings& field = found.fields[i];
    const Coding coding = codings.Of(name);
    if (coding.content != Content::kJson) {
      columns.push_back(PlanColumn(name, coding, field, field.present < found.samples));
    } else if (const int place = json_schema->GetFieldIndex(name); place >= 0) {
      add_json(place);
    } else {
      Corrupt("the stored schema lacks the field '{}'", name);
    }
    shared->summaries[name] = Summarize(columns.back(), field);
  }
  for (int place = 0; place < json_schema->num_fields(); ++place) {
    if (json_schema->field(place)->name().find('/') != std::string::npos) add_json(place);
  }
  columns.push_back({arrow::field(kKeyColumn, arrow::large_utf8(), false)});
  return std::make_shared<SampleDecoder>(std::move(columns), json->Select(json_columns), shared);
}

}  // namespace recordmill::webdataset
