#include "views/step_features.h"

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>

#include <algorithm>
#include <cassert>
#include <set>

#include "base/status.h"

namespace recordmill {
namespace {

using Encoding = Feature::Encoding;
using Role = StepColumn::Role;
using Shape = std::vector<int64_t>;

constexpr size_t kImageAxes = 3;

/// Whether the feature inflates each stored value by itself, and so can wait until steps are
/// chosen.
bool InflatesEachValue(const Feature& feature, const arrow::Field* stored, Role role) {
  const bool image = feature.encoding == Encoding::kImage;
  if (stored == nullptr) return image && role == Role::kStep;
  if (!image && feature.encoding != Encoding::kZlib) return false;
  if (role == Role::kEpisode) return true;
  const Shape lists = ShapeOf(stored->type());
  return !lists.empty() && (image || lists[0] == feature.shape->front());
}

/// Whether the default is one element, or all those of one step.
bool FillsOneStep(const arrow::Array& default_value, const Shape& step) {
  int64_t elements = 1;
  for (const int64_t size : step) elements *= std::max<int64_t>(size, 0);
  return default_value.length() == 1 || (elements > 0 && default_value.length() == elements);
}

}  // namespace

std::shared_ptr<arrow::Schema> SchemaWithStepAxes(const Projection& projection) {
  arrow::FieldVector fields = projection.schema()->fields();
  // Where all episodes are equally long, the steps' axis may be a fixed one.
  std::set<int64_t> step_axes{Feature::kVarying};
  for (const auto& field : fields) {
    const Shape shape = ShapeOf(field->type());
    if (!shape.empty() && projection.FeatureOfAbsent(field->name()) == nullptr) {
      step_axes.insert(shape[0]);
    }
  }
  for (auto& field : fields) {
    const Feature* const feature = projection.FeatureOfAbsent(field->name());
    if (feature == nullptr) continue;
    const Shape shape = ShapeOf(field->type());
    const bool of_one_step =
        feature->encoding == Encoding::kImage
            ? shape.size() == kImageAxes
            : shape.empty() || (shape.size() == 1 && !step_axes.contains(shape[0]));
    if (of_one_step) field = field->WithType(arrow::large_list(field->type()));
  }
  return arrow::schema(std::move(fields));
}

std::optional<SplitFeature> SplitAtSteps(const Feature& feature, const arrow::Field* stored,
                                         Role role, bool lacks_step_axis) {
  assert(role == Role::kEpisode || role == Role::kStep);
  const bool inflates = InflatesEachValue(feature, stored, role);
  SplitFeature split{feature, feature};
  split.of_step.key.clear();
  if (inflates && stored != nullptr) split.of_episode = {.optional = stored->nullable()};
  if (role == Role::kEpisode) {
    return inflates && !feature.default_value ? std::optional(split) : std::nullopt;
  }

  Shape& step = *split.of_step.shape;
  const bool steps_vary = lacks_step_axis || step[0] == Feature::kVarying;
  if (!lacks_step_axis) step.erase(step.begin());
  // A default cannot know how many steps its episode has, unless the shape says so.
  const bool default_waits =
      feature.default_value && steps_vary && FillsOneStep(*feature.default_value, step);
  if (feature.default_value && !default_waits && !lacks_step_axis) return std::nullopt;

  if (stored == nullptr) {
    Shape lists{Feature::kVarying};
    if (!inflates) lists.insert(lists.end(), step.begin(), step.end());
    split.of_episode = {.dtype = inflates ? arrow::large_binary() : feature.dtype,
                        .shape = std::move(lists),
                        .optional = true};
  } else if (!inflates) {
    if (!default_waits) return std::nullopt;
    split.of_episode.default_value = nullptr;
    split.of_episode.optional = true;
  }
  if (!inflates) {
    split.of_step = {.dtype = feature.dtype,
                     .shape = step,
                     .default_value = feature.default_value,
                     .optional = feature.optional};
  }
  return split;
}

Feature ForWindow(Feature of_step, int64_t steps) {
  if (steps == 0) return of_step;
  of_step.shape->insert(of_step.shape->begin(), steps);
  if (of_step.default_value && of_step.default_value->length() > 1) {
    of_step.default_value =
        Unwrap(arrow::Concatenate(arrow::ArrayVector(steps, of_step.default_value), ArrowPool()));
  }
  return of_step;
}

}  // namespace recordmill
