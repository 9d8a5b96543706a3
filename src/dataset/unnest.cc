// Dataset::Unnest: decides what becomes of each column, and puts the table of steps underneath the
// conversions that are costly or that apply to each step.

#include <algorithm>

#include "base/fail.h"
#include "recordmill/dataset.h"
#include "views/projection.h"
#include "views/step_features.h"
#include "views/step_source.h"

namespace recordmill {
namespace {

using Role = StepColumn::Role;

/// Returns the list columns named `prefix` or `prefix/...`. If there are none, it returns those
/// whose names merely start with the letters of `prefix`.
std::vector<std::string> ListsUnder(const arrow::Schema& schema, const std::string& prefix) {
  std::vector<std::string> all;
  std::vector<std::string> by_path;
  std::vector<std::string> by_letters;
  for (const auto& field : schema.fields()) {
    const std::vector<int64_t> shape = ShapeOf(field->type());
    if (shape.empty() || SparseDim(*field)) continue;
    const std::string& name = all.emplace_back(field->name());
    if (name == prefix || name.starts_with(prefix + "/")) by_path.push_back(name);
    if (name.starts_with(prefix) && (!prefix.empty() || shape[0] == Feature::kVarying)) {
      by_letters.push_back(name);
    }
  }
  if (by_path.empty() && by_letters.empty()) {
    WrongCall("no column of lists starts with '{}'; those columns are: {}", prefix, ListNames(all));
  }
  return by_path.empty() ? by_letters : by_path;
}

std::vector<StepColumn> PlanColumns(const arrow::Schema& schema,
                                    const std::vector<std::string>& prefixes,
                                    const Dataset::Offsets& offsets) {
  if (prefixes.empty()) WrongCall("unnest needs a prefix");
  std::vector<StepColumn> columns;
  for (const std::string& name : schema.field_names()) columns.push_back({name});
  for (const std::string& prefix : prefixes) {
    for (const int at : FindColumns(schema, ListsUnder(schema, prefix)))
      columns[at].role = Role::kStep;
  }
  for (const auto& [name, distances] : offsets) {
    StepColumn& column = columns[FindColumns(schema, {name})[0]];
    if (column.role != Role::kStep)
      WrongCall("'{}' has offsets, but is not a list under the prefix", name);
    if (distances.empty() || std::ranges::max(distances) > INT32_MAX ||
        std::ranges::min(distances) < INT32_MIN) {
      WrongCall("'{}' needs at least one offset, and each has to fit in 32 bits", name);
    }
    column.offsets = distances;
    const std::string mask = name + "_valid";
    if (schema.GetFieldIndex(mask) >= 0)
      WrongCall("the mask of '{}' would replace column '{}'", name, mask);
    columns.push_back({mask, Role::kMask, distances});
  }
  return columns;
}

/// Adds the columns that `options` ask for.
void PlanExtras(const arrow::Schema& schema, const StepOptions& options,
                std::vector<StepColumn>& columns) {
  const auto add = [&](StepColumn column) {
    if (std::ranges::count(columns, column.name, &StepColumn::name) > 0) {
      WrongCall("unnest would add the column '{}', which is there already", column.name);
    }
    columns.push_back(std::move(column));
  };
  const int64_t within = options.goal_within.value_or(INT64_MAX);
  if (within < 1) WrongCall("goal_within must be at least 1, not {}", within);
  if (options.goal_within && options.goals.empty()) WrongCall("goal_within needs `goals`");
  for (const int at : FindColumns(schema, options.goals)) {
    const std::string& name = schema.field(at)->name();
    if (columns[at].role != Role::kStep) {
      WrongCall("'{}' is named in goals, but is not a list under the prefix", name);
    }
    add({.name = name + "_goal", .role = Role::kGoal, .goal_of = name, .goal_within = within});
  }
  if (!options.goals.empty()) {
    add({.name = "_goal_step", .role = Role::kGoalStep, .goal_within = within});
  }
  if (!options.numbers) return;
  add({"_episode", Role::kEpisodeNumber});
  add({"_step", Role::kStepNumber});
  add({"_steps", Role::kStepCount});
}

}  // namespace

Dataset Dataset::Unnest(const std::vector<std::string>& prefixes, const Offsets& offsets,
                        const StepOptions& options) const {
  const Layer top = source_->TopLayer();
  const std::shared_ptr<arrow::Schema> declared = schema();
  const auto planned = top.projection != nullptr ? SchemaWithStepAxes(*top.projection) : declared;
  std::vector<StepColumn> columns = PlanColumns(*planned, prefixes, offsets);
  PlanExtras(*planned, options, columns);

  SourcePtr episodes = source_;
  Features step_features;
  std::vector<std::string> lists;
  for (const StepColumn& column : columns) {
    if (column.role == Role::kStep) lists.push_back(column.name);
  }
  if (top.projection != nullptr) {
    const auto split_off = [&](const std::string& name, const Feature& feature,
                               const arrow::Field* stored) -> std::optional<Feature> {
      const int at = declared->GetFieldIndex(name);
      const bool lacks_step_axis = planned->field(at) != declared->field(at);
      const auto split = SplitAtSteps(feature, stored, columns[at].role, lacks_step_axis);
      if (!split) return std::nullopt;
      for (const StepColumn& column : columns) {
        if (column.stored() == nullptr || *column.stored() != name) continue;
        step_features.emplace_back(column.name,
                                   ForWindow(split->of_step, std::ssize(column.offsets)));
      }
      // An absent column has no length, and would keep CountSteps() from using the index.
      if (stored == nullptr && lists.size() > 1) std::erase(lists, name);
      return split->of_episode;
    };
    episodes =
        ProjectedSource::Make(top.base, top.projection->Redeclared(*top.base->schema(), split_off));
  }

  const SourcePtr steps = MakeStepSource(episodes, CountSteps(*episodes, lists), columns);
  return Dataset(
      ProjectedSource::Make(steps, Projection(*steps->schema(), {}, true, step_features, "", {})));
}

}  // namespace recordmill
