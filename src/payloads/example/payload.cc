#include "payloads/example/payload.h"

#include "base/fail.h"
#include "base/format_options.h"
#include "base/limits.h"
#include "base/skip_log.h"
#include "payloads/example/survey.h"
#include "payloads/raw/payload.h"

namespace recordmill {
namespace {

/// One key over all shards.
struct Merged {
  KeyFigures figures;
  /// The kinds that it has, in the order of first sight.
  std::vector<std::pair<ValueKind, Location>> kinds;

  int64_t Count(ValueKind kind) const { return figures.kinds[static_cast<size_t>(kind)].features; }

  void Add(const KeyFigures& more, const std::string& path) {
    const auto known = static_cast<ptrdiff_t>(kinds.size());
    for (size_t kind = 0; kind < more.kinds.size(); ++kind) {
      const KeyFigures::OfKind& seen = more.kinds[kind];
      if (kind > 0 && seen.features > 0 && figures.kinds[kind].features == 0) {
        kinds.emplace_back(static_cast<ValueKind>(kind),
                           Location{path, seen.first_offset, seen.first_record});
      }
      figures.kinds[kind].features += seen.features;
    }
    std::sort(kinds.begin() + known, kinds.end(),
              [](const auto& a, const auto& b) { return a.second.record < b.second.record; });
    figures.records += more.records;
    figures.empty += more.empty;
    figures.min_values = std::min(figures.min_values, more.min_values);
    figures.max_values = std::max(figures.max_values, more.max_values);
    figures.min_steps = std::min(figures.min_steps, more.min_steps);
    figures.max_steps = std::max(figures.max_steps, more.max_steps);
    figures.contents |= more.contents;
  }
};

struct AllFindings {
  std::map<std::string, Merged> features;
  std::map<std::string, Merged> lists;
  int64_t rows = 0;
  const Shard* examples = nullptr;  // The first shard that holds Examples,
  const Shard* others = nullptr;    // and the first that holds something else.
};

AllFindings Merge(std::span<const SurveyedShard> shards) {
  AllFindings all;
  bool warned = false;
  for (const SurveyedShard& shard : shards) {
    const std::string& path = shard.shard->path;
    try {
      const ExampleFindings found = ExampleFindings::Parse(shard.findings);
      if (found.payload == ExampleFindings::kExample && !all.examples) all.examples = shard.shard;
      if (found.payload == ExampleFindings::kRaw && !all.others) all.others = shard.shard;
      for (const auto& [key, figures] : found.features) all.features[key].Add(figures, path);
      for (const auto& [key, figures] : found.lists) all.lists[key].Add(figures, path);
      kMaxColumns.Check("a number of keys", all.features.size() + all.lists.size());
      if (found.with_unknown_fields > 0 && !std::exchange(warned, true)) {
        Warn(
            fmt::format("{}: some records have fields that an Example does not, and those are "
                        "passed over; payload=\"raw\" keeps them",
                        path));
      }
    } catch (const BadData& bad) {
      throw Error(bad.kind(), {path}, bad.what());
    }
    all.rows += shard.rows;
  }
  return all;
}

ExampleColumn ColumnOf(const std::string& key, const Merged& merged, bool list, int64_t rows,
                       const DecoderSetup& setup) {
  const KeyFigures& figures = merged.figures;
  ExampleColumn column{key, key, list};
  column.nullable = figures.records < rows || (!list && merged.Count(ValueKind::kNone) > 0);
  if (figures.min_values == figures.max_values && figures.max_values > 0 &&
      figures.max_values <= INT32_MAX) {
    column.count = figures.max_values;
  }
  column.vouched = merged.kinds.size() <= 1 && setup.complete;
  if (merged.kinds.empty()) return column;
  column.kind = merged.kinds[0].first;
  if (merged.kinds.size() == 1) return column;
  if (setup.skip_log->skipping()) {
    for (const auto& [kind, where] : merged.kinds) {
      if (merged.Count(kind) > merged.Count(column.kind)) column.kind = kind;
    }
    return column;
  }
  if (!setup.complete) return column;
  const auto& [first, second] = std::tie(merged.kinds[0], merged.kinds[1]);
  column.refusal.emplace(
      Kind::kSchema, second.second,
      fmt::format("key '{}' holds {} here, but {} in record {} of {}; leave it out with `columns`",
                  key, ValueKindName(second.first), ValueKindName(first.first),
                  *first.second.record, first.second.file));
  return column;
}

ColumnSummary SummaryOf(const Merged& merged, bool list) {
  const KeyFigures& figures = merged.figures;
  const int64_t no_kind = merged.Count(ValueKind::kNone);
  ColumnSummary summary{figures.records - (list ? 0 : no_kind), no_kind, figures.empty};
  if (list || !merged.kinds.empty()) {
    summary.min_length = list ? figures.min_steps : figures.min_values;
    summary.max_length = list ? figures.max_steps : figures.max_values;
  }
  if (figures.contents == kJpeg) summary.content = "JPEG";
  if (figures.contents == kPng) summary.content = "PNG";
  if (figures.contents == (kJpeg | kPng)) summary.content = "JPEG and PNG";
  return summary;
}

/// Merges the surveys of all shards into exact columns, and returns their decoder. If the records
/// are not Examples, it returns the raw decoder.
std::shared_ptr<const Decoder> InferDecoder(const DecoderSetup& setup) {
  AllFindings all = Merge(setup.shards);
  if (all.examples != nullptr && all.others != nullptr) {
    Fail(Kind::kSchema, {all.others->path, 0, 0},
         "its first payload is not an Example, but those of {} are; payload=\"raw\" reads both as "
         "bytes, and payload=\"example\" takes it for damage",
         all.examples->path);
  }
  if (all.examples == nullptr && all.rows > 0) return MakeRawDecoder();
  if (setup.options.payload == "example" && !all.lists.empty()) {
    Warn("these are SequenceExamples, and payload=\"example\" leaves out their feature lists");
    all.lists.clear();
  }

  Description description{.payload = all.lists.empty() ? "example" : "sequence_example"};
  std::vector<ExampleColumn> columns;
  for (const auto& [key, merged] : all.features) {
    // A writer cannot know that an empty value belongs to what later records make a feature list.
    if (merged.kinds.empty() && all.lists.contains(key)) continue;
    columns.push_back(ColumnOf(key, merged, false, all.rows, setup));
    description.columns[key] = SummaryOf(merged, false);
    if (merged.Count(ValueKind::kNone) > 0 &&
        BoolOption(setup.options.options, "mark_no_kind", false)) {
      columns.push_back(
          {.name = key + "/no_kind", .key = key, .nullable = false, .marks_no_kind = true});
    }
  }
  for (const auto& [key, merged] : all.lists) {
    ExampleColumn& column = columns.emplace_back(ColumnOf(key, merged, true, all.rows, setup));
    while (description.columns.contains(column.name)) column.name = "feature_lists/" + column.name;
    description.columns[column.name] = SummaryOf(merged, true);
  }
  return MakeExampleDecoder(std::move(columns), std::move(description));
}

/// Declaring any feature other than the raw column says that the records are Examples.
bool ExpectsExamples(const OpenOptions& options) {
  return !options.payload.empty() || std::ranges::any_of(options.features, [](const auto& named) {
    return (named.second.key.empty() ? named.first : named.second.key) != "record";
  });
}

class ExamplePayload final : public PayloadFormat {
 public:
  std::unique_ptr<Survey> MakeSurvey(const Shard&, const OpenOptions& options) const override {
    return MakeExampleSurvey(ExpectsExamples(options));
  }
  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) override {
    return InferDecoder(setup);
  }
  std::string IndexVariant(const OpenOptions& options) const override {
    return ExpectsExamples(options) ? "2 examples" : "2";
  }
  bool ServesFeatures(std::string_view findings) const override try {
    return ExampleFindings::Parse(findings).payload == ExampleFindings::kExample;
  } catch (const BadData&) {
    return false;
  }
};

}  // namespace

std::unique_ptr<PayloadFormat> MakeExamplePayload() { return std::make_unique<ExamplePayload>(); }

}  // namespace recordmill
