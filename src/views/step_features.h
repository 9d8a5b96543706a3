#pragma once

// Features are declared for whole episodes. These decide which part of one is applied to the
// episode, and which part waits until steps are chosen.

#include <memory>
#include <optional>

#include "views/projection.h"
#include "views/step_source.h"

namespace recordmill {

/// Returns the projection's schema, but with an axis of steps added to each column that the files
/// never have and whose feature describes a single step. No stored value could supply that axis.
std::shared_ptr<arrow::Schema> SchemaWithStepAxes(const Projection& projection);

struct SplitFeature {
  Feature of_episode;
  Feature of_step;  ///< Without the axis that offsets add.
};

/// Splits the resolved feature of a column whose role is kEpisode or kStep. Returns nullopt if the
/// whole feature should be applied to the episode. `stored` is null if the files never have the
/// column. `lacks_step_axis` says that SchemaWithStepAxes() had to add the axis.
std::optional<SplitFeature> SplitAtSteps(const Feature& feature, const arrow::Field* stored,
                                         StepColumn::Role role, bool lacks_step_axis);

/// Returns the feature for a window of `steps` consecutive values. For 0 it returns `of_step`.
Feature ForWindow(Feature of_step, int64_t steps);

}  // namespace recordmill
