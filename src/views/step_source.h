#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "contracts/source.h"

namespace recordmill {

/// One column of a table of steps, and how it is made from a column of episodes.
struct StepColumn {
  enum class Role {
    kEpisode,  ///< The episode's value, repeated.
    kStep,     ///< An item of the episode's list.
    kMask,     ///< Whether each of `offsets` falls inside the episode.
    kGoal,     ///< The item of the list `goal_of` at the row's goal step.
    // These are int64 numbers.
    kEpisodeNumber,
    kStepNumber,
    kStepCount,
    kGoalStep,
  };
  std::string name{};
  Role role = Role::kEpisode;
  /// Distances from the row's own step, which form a leading axis. If there are none, the column
  /// has the row's own step and no such axis.
  std::vector<int64_t> offsets{};
  std::string goal_of{};
  int64_t goal_within = INT64_MAX;  ///< The same for all columns of a goal.

  /// Returns the name of the episodes' column that this one is made from, or null if it needs none.
  const std::string* stored() const {
    if (role == Role::kGoal) return &goal_of;
    return role == Role::kEpisode || role == Role::kStep ? &name : nullptr;
  }
};

/// Returns the length of each episode's `lists`, from the index if it has them and otherwise by
/// reading the lists. An episode whose lists differ in length is damaged; if it is skipped, it has
/// no steps.
std::vector<int64_t> CountSteps(const Source& episodes, const std::vector<std::string>& lists);

/// Returns a view with one row per step of each episode, in order. Each chunk has the steps of one
/// chunk of `episodes`, whose records are decoded once, when it is loaded.
SourcePtr MakeStepSource(const SourcePtr& episodes, const std::vector<int64_t>& step_counts,
                         std::vector<StepColumn> columns);

}  // namespace recordmill
