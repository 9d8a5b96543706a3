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
  /// Steps relative to the row's own, which make a leading axis. None: its own, and no axis.
  std::vector<int64_t> offsets{};
  std::string goal_of{};
  int64_t goal_within = INT64_MAX;  ///< The same for all columns of a goal.

  /// The column of episodes that it is made from; null if it needs none.
  const std::string* stored() const {
    if (role == Role::kGoal) return &goal_of;
    return role == Role::kEpisode || role == Role::kStep ? &name : nullptr;
  }
};

/// The length of each episode's `lists`: from the index if that has it, or else by a pass over
/// them. Lists of one episode that differ in length are damage; an episode that is skipped has no
/// steps.
std::vector<int64_t> CountSteps(const Source& episodes, const std::vector<std::string>& lists);

/// A row for each step of each episode, in order. A chunk holds the steps of one of the episodes'
/// chunks, whose records are parsed once, when it is loaded.
SourcePtr MakeStepSource(const SourcePtr& episodes, const std::vector<int64_t>& step_counts,
                         std::vector<StepColumn> columns);

}  // namespace recordmill
