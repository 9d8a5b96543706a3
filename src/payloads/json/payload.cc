#include "payloads/json/payload.h"

#include <arrow/record_batch.h>

#include <set>

#include "base/format_options.h"
#include "base/interruptible.h"
#include "payloads/column_decoder.h"
#include "payloads/json/builder.h"
#include "payloads/json/survey.h"
#include "payloads/json/text.h"

namespace recordmill::json {
namespace {

struct Column {
  std::shared_ptr<arrow::Field> field;
  std::string key;  // Of a top-level key's column.
  Plan plan;        // For a path it is of kMember, and takes the whole record.

  bool is_path() const { return plan.step == Plan::kMember; }
};

/// Shuffled lines lie anywhere in memory, and most are too short for the CPU to start reading
/// ahead.
void PrefetchLine(Bytes line) {
  const size_t size = std::min<size_t>(line.size(), 4 * kKiB);
  constexpr int kIntoSecondLevel = 2;
  for (size_t at = 0; at < size; at += 64) __builtin_prefetch(&line[at], 0, kIntoSecondLevel);
  asm volatile("");  // GCC drops a function that only prefetches.
}

class ObjectDecoder final : public Decoder {
 public:
  ObjectDecoder(std::shared_ptr<const Shape> root, std::vector<Column> columns)
      : root_(std::move(root)), columns_(std::move(columns)) {
    arrow::FieldVector fields;
    arrow::FieldVector members;
    for (const Column& column : columns_) {
      fields.push_back(column.field);
      if (column.is_path()) continue;
      members.push_back(column.field);
      record_.keys.Add(column.key);
      record_.children.push_back(column.plan);
    }
    record_.type = arrow::struct_(members);
    schema_ = arrow::schema(std::move(fields));
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  bool vouched() const override { return true; }
  void Describe(Description& out) const override { out.payload = "json"; }

  std::shared_ptr<const Decoder> Select(std::span<const int> columns) const override {
    std::vector<Column> kept;
    for (const int column : columns) kept.push_back(columns_[column]);
    return std::make_shared<ObjectDecoder>(root_, std::move(kept));
  }

  std::shared_ptr<const Decoder> WithMember(const std::string& name) const override {
    std::optional<Plan> plan = PlanPath(*root_, name);
    if (!plan) return nullptr;
    std::vector<Column> columns = columns_;
    columns.push_back({plan->AsField(name), {}, *std::move(plan)});
    return std::make_shared<ObjectDecoder>(root_, std::move(columns));
  }

  BatchPtr Decode(std::span<const Row> rows) const override {
    Parser parser;
    // Each of these goes over a record once: the first for all top-level keys, the rest for a path.
    std::vector<Builder> builders;
    builders.emplace_back(record_, parser);
    for (const Column& column : columns_) {
      if (column.is_path()) builders.emplace_back(column.plan, parser);
    }
    if (!columns_.empty()) AddRows(rows, parser, builders);

    const ArrayPtr members = builders[0].Finish();
    std::vector<ArrayPtr> arrays;
    size_t next_member = 0;
    size_t next_path = 1;
    for (const Column& column : columns_) {
      arrays.push_back(column.is_path() ? builders[next_path++].Finish()
                                        : members->child_data[next_member++]);
    }
    return MakeBatch(schema_, rows.size(), std::move(arrays));
  }

 private:
  static void AddRows(std::span<const Row> rows, Parser& parser, std::vector<Builder>& builders) {
    constexpr size_t kSampleRows = 8;
    uint64_t total = 0;
    for (const Row& row : rows) total += row.payload.size();
    uint64_t done = 0;
    Buffer repaired;
    ForEachRow(rows, [&](const Row& row) {
      const size_t place = &row - rows.data();
      CheckInterruptAt(place);
      if (place + 1 < rows.size()) PrefetchLine(rows[place + 1].payload);
      if (place == kSampleRows) {
        builders[0].Extrapolate(1.125 * static_cast<double>(total) / static_cast<double>(done));
      }
      Bytes line = row.payload;
      done += line.size();
      if (row.note == kHasLoneSurrogate) {
        repaired = Buffer::CopyOf(line);
        ReplaceLoneSurrogates({repaired.as<char>(), repaired.size()});
        line = repaired.bytes();
      }
      builders[0].AddObject(parser.Open(line));
      for (size_t i = 1; i < builders.size(); ++i) builders[i].AddObject(parser.Reopen());
    });
  }

  std::shared_ptr<const Shape> root_;
  std::vector<Column> columns_;
  Plan record_{.step = Plan::kStruct};  // The columns that are top-level keys.
  std::shared_ptr<arrow::Schema> schema_;
};

/// Names cross Arrow's C interface as C strings, so a NUL in one is spelt out.
std::string ColumnName(std::string key) {
  for (size_t at = 0; (at = key.find('\0', at)) != std::string::npos;)
    key.replace(at, 1, "\\u0000");
  return key;
}

/// The stored columns that the options ask for by name.
std::set<std::string> NamedColumns(const OpenOptions& options) {
  std::set<std::string> names;
  if (options.columns) names.insert(options.columns->begin(), options.columns->end());
  for (const auto& [name, feature] : options.features) {
    names.insert(feature.key.empty() ? name : feature.key);
  }
  return names;
}

/// The decoder has a column for each top-level key, and one for each path such as "meta/lang" that
/// the options' columns or features name.
std::shared_ptr<const Decoder> MakeObjectDecoder(Shape merged, const DecoderSetup& setup) {
  const auto shared = std::make_shared<const Shape>(std::move(merged));
  const Shape& root = *shared;
  const std::vector<std::string> as_json = NamesOption(setup.options.options, "json");
  for (const std::string& name : as_json) {
    if (root.keys.Find(name) || !setup.complete || root.members.empty()) continue;
    WrongCall("option 'json' names '{}', but no record has that key", name);
  }
  std::vector<Column> columns;
  for (size_t i = 0; i < root.members.size(); ++i) {
    const std::string& key = root.keys.name(i);
    Plan plan = PlanColumn(root.members[i], std::ranges::count(as_json, key) > 0);
    columns.push_back({plan.AsField(ColumnName(key)), key, std::move(plan)});
  }
  for (const std::string& name : NamedColumns(setup.options)) {
    std::optional<Plan> plan = root.keys.Find(name) ? std::nullopt : PlanPath(root, name);
    if (plan) columns.push_back({plan->AsField(name), {}, *std::move(plan)});
  }
  return std::make_shared<ObjectDecoder>(shared, std::move(columns));
}

class JsonPayload final : public PayloadFormat {
 public:
  explicit JsonPayload(bool are_lines) : are_lines_(are_lines) {}

  std::unique_ptr<Survey> MakeSurvey(const Shard&, const OpenOptions&) const override {
    return MakeShapeSurvey(are_lines_);
  }
  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) override {
    Findings all;
    for (const SurveyedShard& shard : setup.shards) {
      const Findings found = Findings::Parse(shard.findings);
      if (found.surrogate_line > 0) WarnOfSurrogates(shard.shard->path, found.surrogate_line);
      all.Append(found);
    }
    return MakeObjectDecoder(std::move(all.root), setup);
  }
  std::string IndexVariant(const OpenOptions&) const override { return "1"; }
  std::string JoinFindings(std::span<const std::string> sections) const override {
    Findings all;
    for (const std::string& section : sections) all.Append(Findings::Parse(section));
    return all.Serialize();
  }

 private:
  void WarnOfSurrogates(const std::string& path, uint64_t line) {
    if (warned_) return;
    warned_ = true;
    // Lines count from 1, and records from 0.
    Warn(fmt::format(
        R"({}: {} {}: a string has half of a surrogate pair, such as \ud83d, which is no )"
        "character; each of those is read as U+FFFD",
        path, are_lines_ ? "line" : "record", are_lines_ ? line : line - 1));
  }

  bool are_lines_;
  bool warned_ = false;
};

}  // namespace

std::unique_ptr<PayloadFormat> MakePayload(bool are_lines) {
  ChooseParserKernel();
  return std::make_unique<JsonPayload>(are_lines);
}

}  // namespace recordmill::json
