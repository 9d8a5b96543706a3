#include "report/runs.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "columns/run_columns.h"
#include "report/x_axis.h"
#include "source/gather.h"
#include "source/row_numbers.h"

namespace recordmill::report {
namespace {

// These two keep the page within a few megabytes.
constexpr size_t kMostStretchesInAll = 100'000;
constexpr size_t kMostScopesInAll = 150'000;

constexpr std::string_view kFrameTimeColumn = "frame_ms";

bool Has(const arrow::Schema& schema, const std::string& name, arrow::Type::type type) {
  const auto field = schema.GetFieldByName(name);
  return field != nullptr && field->type()->id() == type;
}

bool AreFrames(const arrow::Schema& schema) {
  return Has(schema, kFlameColumn, arrow::Type::LARGE_BINARY);
}

/// Drops the folders that all paths start with.
void Shorten(std::vector<std::string>& paths) {
  if (paths.empty()) return;
  const auto [least, greatest] = std::ranges::minmax(paths);
  const size_t same = std::ranges::mismatch(least, greatest).in1 - least.begin();
  const size_t cut = least.substr(0, same).rfind('/') + 1;
  for (std::string& path : paths) path.erase(0, cut);
}

std::string WholePath(const std::filesystem::path& path) {
  std::string text = std::filesystem::absolute(path).lexically_normal();
  if (text.ends_with('/')) text.pop_back();
  return text;
}

/// A run is a folder, so a source that is a single file is named after the folder that holds it.
std::string RunPath(const std::string& source, std::string_view run) {
  std::error_code ignored;
  const bool file = std::filesystem::is_regular_file(source, ignored);
  return WholePath(std::filesystem::path(source) / (file ? ".." : ".") / run);
}

}  // namespace

bool Runs::Fit(const arrow::Schema& schema) {
  return AreFrames(schema) ||
         (Has(schema, "run", arrow::Type::LARGE_STRING) &&
          Has(schema, "tag", arrow::Type::LARGE_STRING) &&
          Has(schema, "step", arrow::Type::INT64) && Has(schema, "value", arrow::Type::DOUBLE));
}

Runs::Metric& Runs::FindMetric(const std::string& name, const std::string& unit) {
  const auto [found, fresh] = metric_numbers_.try_emplace({name, unit}, metrics_.size());
  if (fresh) metrics_.push_back({name, unit});
  return metrics_[found->second];
}

void Runs::Add(const Dataset& data, const std::string& source) {
  if (!AreFrames(*data.schema())) return AddScalars(data, source);
  const std::vector<ShardSummary> shards = data.Describe().shards;
  int64_t begin = 0;
  for (const ShardSummary& shard : shards) {
    AddFrames(data.Slice(begin, begin + shard.records), WholePath(shard.path),
              kMostScopesInAll / (sources_ * shards.size()));
    begin += shard.records;
  }
}

void Runs::AddFrames(const Dataset& frames, const std::string& path, size_t most_scopes) {
  const size_t run = runs_.size();
  runs_.push_back({path});
  const auto system = nlohmann::json::parse(frames.Describe().metadata)
                          .value("system_columns", std::vector<std::string>());
  const std::vector<double> places =
      x_axis_.empty() ? std::vector<double>() : PlacesInColumn(frames, x_axis_, path);
  const auto place_of = [&](int64_t frame) {
    return x_axis_.empty() ? static_cast<double>(frame) : places[frame];
  };
  std::vector<std::string> names;
  std::vector<Series*> series;
  const auto schema = frames.schema();
  for (const auto& field : schema->fields()) {
    if (field->type()->id() != arrow::Type::DOUBLE || field->name() == x_axis_) continue;
    const std::string unit = UnitOf(*field);
    Metric& metric = FindMetric(field->name(), unit);
    metric.system |= std::ranges::count(system, field->name()) > 0;
    if (field->name() == kFrameTimeColumn) frame_time_ = metric_numbers_[{field->name(), unit}];
    names.push_back(field->name());
    series.push_back(&metric.series[run]);
  }

  std::vector<float> times(frames.size());
  if (!names.empty()) {
    ScanChunks(*frames.Select(names).source(), [&](int64_t first, const Gathered& rows) {
      const std::vector<int64_t> numbers = RowNumbers(rows, first);
      for (size_t column = 0; column < names.size(); ++column) {
        const arrow::DoubleArray values(rows.batch->column_data(static_cast<int>(column)));
        const bool is_time = names[column] == kFrameTimeColumn;
        for (int64_t i = 0; i < values.length(); ++i) {
          if (values.IsNull(i) || std::isnan(place_of(numbers[i]))) continue;
          series[column]->Add(place_of(numbers[i]), values.Value(i));
          if (is_time) times[numbers[i]] = static_cast<float>(values.Value(i));
        }
      }
    });
  }

  FlameSample flames(most_scopes);
  Flames(frames).Visit([&](std::span<const Scope> scopes) {
    const int64_t frame = scopes[0].frame;
    if (!std::isnan(place_of(frame))) flames.Add(scopes, times[frame], place_of(frame));
  });
  if (!flames.empty()) runs_[run].flames = std::move(flames);
}

void Runs::AddScalars(const Dataset& scalars, const std::string& source) {
  struct RunState {
    size_t number;
    std::map<std::string, Series*, std::less<>> tags{};
  };
  std::map<std::string, RunState, std::less<>> states;
  const auto find_series = [&](std::string_view run, std::string_view tag) {
    auto state = states.find(run);
    if (state == states.end()) {
      // The files of one folder are one run, even if each was given as a source of its own.
      const std::string path = RunPath(source, run);
      const size_t number = std::ranges::find(runs_, path, &Run::path) - runs_.begin();
      if (number == runs_.size()) runs_.push_back({path});
      state = states.emplace(run, RunState{number}).first;
    }
    auto& [number, tags] = state->second;
    auto found = tags.find(tag);
    if (found == tags.end()) {
      found = tags.emplace(tag, &FindMetric(std::string(tag), "").series[number]).first;
    }
    return found->second;
  };

  const Dataset wanted = scalars.Select({"run", "tag", "step", "value"});
  std::vector<double> in_column;
  std::optional<PlacesInTag> in_tag;
  if (!x_axis_.empty() && x_axis_ != "step") {
    if (scalars.schema()->GetFieldIndex(x_axis_) >= 0) {
      in_column = PlacesInColumn(scalars, x_axis_, source);
    } else {
      in_tag.emplace(wanted, x_axis_);
    }
  }
  ScanChunks(*wanted.source(), [&](int64_t first, const Gathered& rows) {
    const std::vector<int64_t> numbers = RowNumbers(rows, first);
    const arrow::LargeStringArray runs(rows.batch->column_data(0));
    const arrow::LargeStringArray tags(rows.batch->column_data(1));
    const arrow::Int64Array steps(rows.batch->column_data(2));
    const arrow::DoubleArray values(rows.batch->column_data(3));
    for (int64_t i = 0; i < values.length(); ++i) {
      if (steps.IsNull(i) || values.IsNull(i)) continue;
      if (in_tag && tags.GetView(i) == x_axis_) continue;
      const double x = in_tag              ? in_tag->At(runs.GetView(i), steps.Value(i), source)
                       : in_column.empty() ? static_cast<double>(steps.Value(i))
                                           : in_column[numbers[i]];
      if (!std::isnan(x)) find_series(runs.GetView(i), tags.GetView(i))->Add(x, values.Value(i));
    }
  });
}

void Runs::FitBudget() {
  constexpr size_t kFewestStretches = 64;
  for (size_t most = Series::kMostStretches; most >= kFewestStretches; most /= 2) {
    size_t total = 0;
    for (Metric& metric : metrics_) {
      for (auto& [run, series] : metric.series) {
        series.Thin(most);
        total += series.stretches();
      }
    }
    if (total <= kMostStretchesInAll) return;
  }
}

void Runs::Write(JsonObject& out) {
  FitBudget();
  if (!x_axis_.empty()) out.Text("xAxis", x_axis_);
  std::vector<std::string> names;
  for (const Run& run : runs_) names.push_back(run.path);
  Shorten(names);
  out.Add("runs", JsonList(runs_, [&](const Run& run) {
            JsonObject json;
            json.Text("name", names[&run - runs_.data()]);
            if (run.flames) json.Add("flames", run.flames->ToJson());
            return json.Finish();
          }));

  std::vector<const Metric*> recorded;
  for (size_t number = 0; number < metrics_.size(); ++number) {
    Metric& metric = metrics_[number];
    std::erase_if(metric.series, [](const auto& entry) { return entry.second.count() == 0; });
    if (metric.series.empty()) continue;
    if (number == frame_time_) out.Add("frameTime", std::to_string(recorded.size()));
    recorded.push_back(&metric);
  }
  const auto write_series = [](const auto& entry) {
    JsonObject json;
    entry.second.Write(json.Add("run", std::to_string(entry.first)));
    return json.Finish();
  };
  out.Add("metrics", JsonList(recorded, [&](const Metric* metric) {
            return JsonObject()
                .Text("name", metric->name)
                .Text("unit", metric->unit)
                .Add("system", metric->system ? "true" : "false")
                .Add("series", JsonList(metric->series, write_series))
                .Finish();
          }));
}

}  // namespace recordmill::report
