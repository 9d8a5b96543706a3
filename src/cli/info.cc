#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include <array>
#include <set>

#include "base/fail.h"
#include "cli/terminal.h"
#include "cli/verb.h"
#include "recordmill/dataset.h"
#include "recordmill/statistics.h"

namespace recordmill::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array kQuantiles{0.01, 0.25, 0.5, 0.75, 0.99};

/// The figures of one entry by name, as `Dataset.statistics` names them in Python.
std::vector<std::pair<std::string, double>> NamedFigures(const NumberStatistics& entry) {
  std::vector<std::pair<std::string, double>> figures{
      {"mean", entry.mean}, {"std", entry.standard_deviation}, {"min", entry.min}};
  for (size_t i = 0; i < entry.quantiles.size(); ++i) {
    figures.emplace_back(fmt::format("q{:02.0f}", 100 * kQuantiles[i]), entry.quantiles[i]);
  }
  figures.emplace_back("max", entry.max);
  figures.emplace_back("not_finite", entry.not_finite);
  return figures;
}

Json StatisticsAsJson(const std::vector<ColumnStatistics>& statistics) {
  Json out = Json::object();
  for (const ColumnStatistics& column : statistics) {
    Json& figures = out[column.name];
    figures["count"] = column.count;
    for (const NumberStatistics& entry : column.entries) {
      for (const auto& [name, value] : NamedFigures(entry)) {
        if (column.by_last_axis) {
          figures[name].push_back(value);
        } else {
          figures[name] = value;
        }
      }
    }
  }
  return out;
}

std::string StatisticsAsText(const std::vector<ColumnStatistics>& statistics) {
  constexpr size_t kMostLines = 32;
  std::vector<std::vector<std::string>> lines;
  std::string notes;
  for (const ColumnStatistics& column : statistics) {
    for (size_t i = 0; i < std::min(column.entries.size(), kMostLines); ++i) {
      std::vector<std::string> head{"column", "count"};
      std::vector<std::string> line{
          column.by_last_axis ? fmt::format("{}[{}]", column.name, i) : column.name,
          std::to_string(column.count)};
      for (const auto& [name, value] : NamedFigures(column.entries[i])) {
        head.push_back(name);
        line.push_back(fmt::format("{:.6g}", value));
      }
      if (lines.empty()) lines.push_back(std::move(head));
      lines.push_back(std::move(line));
    }
    if (column.entries.size() > kMostLines) {
      notes += fmt::format("{} has {} entries; --json gives them all.\n", Printable(column.name),
                           column.entries.size());
    }
  }
  return lines.empty() ? "No column holds numbers.\n" : FormatTable(lines) + notes;
}

/// The figures of a description cover whole files, which a split may not.
struct Facts {
  explicit Facts(const Dataset& data) : data(data), about(data.Describe()) {
    for (const ShardSummary& shard : about.shards) {
      bytes += shard.bytes;
      stored_records += shard.records;
      compressions.insert(shard.compression);
    }
  }

  const ColumnSummary* Of(const arrow::Field& field) const {
    const auto found = about.columns.find(field.name());
    return found == about.columns.end() ? nullptr : &found->second;
  }
  std::string Compression() const { return ListNames({compressions.begin(), compressions.end()}); }

  const Dataset& data;
  Description about;
  uint64_t bytes = 0;
  int64_t stored_records = 0;
  std::set<std::string> compressions;
  std::optional<std::vector<ColumnStatistics>> statistics;
};

std::string AsJson(const Facts& facts) {
  Json out{{"format", facts.about.format},
           {"payload", facts.about.payload},
           {"compression", facts.Compression()},
           {"records", facts.data.size()},
           {"bytes", facts.bytes},
           {"shards", Json::array()},
           {"columns", Json::array()},
           {"metadata", Json::parse(facts.about.metadata)}};
  for (const ShardSummary& shard : facts.about.shards) {
    out["shards"].push_back({{"path", shard.path},
                             {"bytes", shard.bytes},
                             {"records", shard.records},
                             {"compression", shard.compression}});
  }
  for (const auto schema = facts.data.schema(); const auto& field : schema->fields()) {
    Json column{
        {"name", field->name()}, {"type", DescribeType(*field)}, {"nullable", field->nullable()}};
    if (const ColumnSummary* summary = facts.Of(*field)) {
      column.update({{"present", summary->present},
                     {"no_kind", summary->no_kind},
                     {"empty", summary->empty}});
      if (summary->min_length)
        column.update({{"min_length", *summary->min_length}, {"max_length", *summary->max_length}});
      if (!summary->content.empty()) column["content"] = summary->content;
    }
    out["columns"].push_back(std::move(column));
  }
  if (facts.statistics) out["statistics"] = StatisticsAsJson(*facts.statistics);
  return out.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::vector<std::string> ColumnLine(const arrow::Field& field, const Facts& facts) {
  const ColumnSummary* summary = facts.Of(field);
  if (summary == nullptr)
    return {field.name(), DescribeType(field), "", field.nullable() ? "optional" : "100%"};
  std::string length = summary->min_length ? std::to_string(*summary->min_length) : "";
  if (summary->max_length != summary->min_length)
    length += fmt::format("..{}", *summary->max_length);
  const double share =
      100.0 * static_cast<double>(summary->present) / static_cast<double>(facts.stored_records);
  std::vector<std::string> notes;
  if (!summary->content.empty()) notes.push_back(summary->content);
  if (summary->no_kind > 0) notes.push_back(fmt::format("{} with no kind", summary->no_kind));
  if (summary->empty > 0) notes.push_back(fmt::format("{} empty", summary->empty));
  return {field.name(), DescribeType(field), length,
          summary->present == facts.stored_records
              ? "100%"
              : fmt::format("{:.1f}% ({})", std::min(share, 99.9), summary->present),
          notes.empty() ? "" : ListNames(notes)};
}

std::string AsText(const Facts& facts) {
  constexpr size_t kLongestMetadata = 200;
  const Description& about = facts.about;
  std::vector<std::vector<std::string>> head{
      {"format",
       about.payload.empty() ? about.format : fmt::format("{} ({})", about.format, about.payload)},
      {"compression", facts.Compression()},
      {"shards", fmt::format("{} ({})", about.shards.size(), HumanBytes(facts.bytes))},
      {"records", std::to_string(facts.data.size())}};
  for (const Json metadata = Json::parse(about.metadata);
       const auto& [key, value] : metadata.items()) {
    const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    head.push_back(
        {key, text.size() > kLongestMetadata ? text.substr(0, kLongestMetadata) + "..." : text});
  }
  std::vector<std::vector<std::string>> columns{{"column", "type", "length", "present", "notes"}};
  for (const auto schema = facts.data.schema(); const auto& field : schema->fields())
    columns.push_back(ColumnLine(*field, facts));
  return FormatTable(head) + "\n" + FormatTable(columns) +
         (facts.statistics ? "\n" + StatisticsAsText(*facts.statistics) : "");
}

class Info final : public Verb {
  Help help() const override {
    return {"info", "Show what is inside: format, records and columns", "recordmill info data/"};
  }
  void AddFlags(Flags& flags) override {
    flags.push_back({"--json", "Print JSON, which also lists each shard", &json_});
    flags.push_back({"--statistics",
                     "Read all the numbers, and show their mean, spread and quantiles",
                     &statistics_});
  }

  ExitStatus Run() override {
    const Dataset data = Open(input.sources(), input.Options());
    Facts facts(data);
    if (statistics_) {
      facts.statistics =
          ComputeStatistics(data, ColumnsOfNumbers(data), {kQuantiles.begin(), kQuantiles.end()});
    }
    Print(json_ ? AsJson(facts) : AsText(facts));
    return StatusAfter(data.skipped());
  }

  bool json_ = false;
  bool statistics_ = false;
};

}  // namespace

std::unique_ptr<Verb> MakeInfo() { return std::make_unique<Info>(); }

}  // namespace recordmill::cli
