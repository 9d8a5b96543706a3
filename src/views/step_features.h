#pragma once

// Features are declared for whole episodes. These decide which part of one is applied to the
// episode, and which part waits until steps are chosen.

#include <memory>
#include <optional>

#include "views/projection.h"
#include "views/step_source.h"

namespace recordmill {

/// The projection's schema, in which a column that the files never have is a list too if its
/// declaration describes a single step. Nothing stored could have told it the steps' axis.
std::shared_ptr<arrow::Schema> SchemaWithStepAxes(const Projection& projection);

struct SplitFeature {
  Feature of_episode;
  Feature of_step;  ///< Without the axis that offsets add.
};

/// Splits the settled feature of a column in the role kEpisode or kStep. Nullopt leaves it whole,
/// at the episode. `stored` is null if the files never have the column; `lacks_step_axis` says that
/// SchemaWithStepAxes() added one.
std::optional<SplitFeature> SplitAtSteps(const Feature& feature, const arrow::Field* stored,
                                         StepColumn::Role role, bool lacks_step_axis);

/// The feature for `steps` of those side by side; for 0, the feature itself.
Feature ForWindow(Feature of_step, int64_t steps);

}  // namespace recordmill
