#include "formats/tfevents/scalars.h"

#include <set>

#include "base/dump_json.h"
#include "base/text.h"
#include "base/wire.h"
#include "columns/run_columns.h"
#include "columns/types.h"
#include "formats/tfevents/event.h"
#include "payloads/column_decoder.h"

namespace recordmill::tfevents {
namespace {

using TagSet = std::set<std::string, std::less<>>;

/// `foreign` holds the tags whose tensors belong to another plugin.
bool IsScalar(const Value& value, const TagSet& foreign) {
  return value.form == Value::Form::kSimple ||
         (value.form == Value::Form::kTensor && !foreign.contains(value.tag));
}

/// Some writers give metadata on a tag's first value alone, so that value settles the matter. One
/// with no metadata at all continues a series from an earlier file, and is kept.
class ScalarSurvey final : public Survey {
 public:
  Tally Add(Bytes payload, uint64_t /*offset*/, int64_t /*record*/) override {
    event_.Parse(payload);
    for (const Value& value : event_.values) {
      if (value.form != Value::Form::kOther && !IsUtf8(value.tag)) Corrupt("a tag is not UTF-8");
    }
    Tally tally{.rows = 0};
    for (const Value& value : event_.values) {
      if (value.form != Value::Form::kSimple) ClassifyTag(value);
      if (IsScalar(value, foreign_)) ++tally.rows;
    }
    return tally;
  }

  std::string Findings() const override {
    std::string out;
    for (const std::string& tag : foreign_) AppendSized(out, tag);
    return out;
  }

  uint64_t Revision() const override { return foreign_.size(); }

 private:
  void ClassifyTag(const Value& value) {
    if (scalar_.contains(value.tag) || foreign_.contains(value.tag)) return;
    TagSet& tags = value.purpose == Value::Purpose::kOther ? foreign_ : scalar_;
    tags.emplace(value.tag);
  }

  Event event_;
  TagSet scalar_;
  TagSet foreign_;
};

/// A folder's name need not be UTF-8, but a text column must.
std::string RunName(const std::string& label) {
  if (label.empty()) return ".";
  return IsUtf8(label) ? label : Printable(label);
}

struct EventFile {
  std::string run;
  TagSet foreign;
};

struct ScalarReader {
  enum Part : uint8_t { kRun, kTag, kStep, kWallTime, kValue };
  struct Column {
    std::shared_ptr<arrow::Field> field;
    Part part;
  };

  static std::vector<Column> AllColumns() {
    return {{arrow::field("run", arrow::large_utf8(), false), kRun},
            {arrow::field("tag", arrow::large_utf8(), false), kTag},
            {arrow::field("step", arrow::int64(), false), kStep},
            {WithUnit(arrow::field("wall_time", arrow::float64(), false), "s"), kWallTime},
            {arrow::field("value", arrow::float64(), false), kValue}};
  }

  std::vector<ArrayPtr> Read(const std::vector<Column>& columns, std::span<const Row> rows) const {
    const bool want_runs = std::ranges::count(columns, kRun, &Column::part) > 0;
    const bool want_tags = std::ranges::count(columns, kTag, &Column::part) > 0;
    BytesBuilder runs;
    BytesBuilder tags;
    if (want_runs) runs.Reserve(rows.size(), 0);
    if (want_tags) tags.Reserve(rows.size(), 0);
    Buffer steps(rows.size() * sizeof(int64_t));
    Buffer times(rows.size() * sizeof(double));
    Buffer numbers(rows.size() * sizeof(double));

    Event event;
    for (size_t i = 0; i < rows.size(); ++i) {
      const Row& row = rows[i];
      const EventFile& file = (*files)[row.shard];
      if (i == 0 || row.payload.data() != rows[i - 1].payload.data()) {
        ParseScalars(row.payload, file, i, event);
      }
      if (row.part >= event.values.size()) {
        throw BadRow(i, Kind::kChanged, "the event has fewer scalars than when it was indexed");
      }
      if (want_runs) runs.Add(AsBytes(file.run));
      if (want_tags) tags.Add(AsBytes(event.values[row.part].tag));
      steps.as<int64_t>()[i] = event.step;
      times.as<double>()[i] = event.wall_time;
      numbers.as<double>()[i] = event.values[row.part].number;
    }

    const ArrayPtr all[] = {
        runs.Finish(arrow::large_utf8()),
        tags.Finish(arrow::large_utf8()),
        NumberArray(arrow::int64(), std::move(steps)),
        NumberArray(arrow::float64(), std::move(times)),
        NumberArray(arrow::float64(), std::move(numbers)),
    };
    std::vector<ArrayPtr> arrays;
    for (const Column& column : columns) arrays.push_back(all[column.part]);
    return arrays;
  }

  /// Parses an event, and removes all its values but the scalars.
  static void ParseScalars(Bytes payload, const EventFile& file, size_t row, Event& event) {
    try {
      event.Parse(payload);
    } catch (const BadData& cause) {
      throw BadRow(row, cause);
    }
    std::erase_if(event.values, [&](const Value& value) { return !IsScalar(value, file.foreign); });
  }

  std::shared_ptr<const std::vector<EventFile>> files;
};

class ScalarPayload final : public PayloadFormat {
 public:
  std::unique_ptr<Survey> MakeSurvey(const Shard&, const OpenOptions&) const override {
    return std::make_unique<ScalarSurvey>();
  }
  std::string IndexVariant(const OpenOptions&) const override { return "2"; }
  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) override {
    auto files = std::make_shared<std::vector<EventFile>>();
    std::set<std::string> seen;
    std::vector<std::string> runs;
    for (const SurveyedShard& shard : setup.shards) {
      EventFile& file = files->emplace_back(EventFile{RunName(shard.shard->label), {}});
      for (ByteReader in(AsBytes(shard.findings)); !in.done();) file.foreign.insert(in.Text());
      if (seen.insert(file.run).second) runs.push_back(file.run);
    }
    return std::make_shared<ColumnDecoder<ScalarReader>>(
        ScalarReader{std::move(files)}, ScalarReader::AllColumns(),
        Description{.payload = "scalar", .metadata = DumpJson({{"runs", runs}})});
  }
};

}  // namespace

std::unique_ptr<PayloadFormat> MakeScalarPayload() { return std::make_unique<ScalarPayload>(); }

}  // namespace recordmill::tfevents
