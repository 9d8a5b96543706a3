#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "order/lanes.h"
#include "recordmill/loader.h"

namespace recordmill {

/// The largest world size, and the largest number of lanes.
inline constexpr int64_t kMostRanks = 1 << 20;

/// Under a token budget, an epoch is cut into *pools* of consecutive positions, and each pool is
/// sorted by length and packed into batches. A visit is the steps that one world size has taken in
/// a pool. A pool has several visits if the run was resumed inside it on other numbers of ranks.
struct PoolVisit {
  int64_t world_size = 1;
  int64_t steps = 0;
};

/// How far a run has come, between two steps. It is the same on every rank, and is what a saved
/// state holds besides the options and the data's fingerprints.
struct Bookmark {
  int64_t epoch = 0;
  int64_t position = 0;  ///< All positions before it have been delivered.
  /// The window and the cuts with which the epoch is ordered. Between two epochs there may be no
  /// cuts, and the loader that starts the next epoch then chooses both.
  uint64_t window = 0;
  std::vector<Cut> cuts{};
  /// Set inside a pool, which has the positions [position, pool_end). Those are delivered out of
  /// order, and replaying the visits tells which are left.
  int64_t pool_end = 0;
  std::vector<PoolVisit> visits{};
  std::optional<uint32_t> pool_lengths{};  ///< A checksum of the lengths of the pool's records.
  /// Early releases counted each row of a numeric `length` column as 1. For the rest of an epoch
  /// that began in one, this is the `max_tokens` that it began with.
  std::optional<int64_t> unit_length_budget{};
};

/// One batch of one rank.
struct PlannedStep {
  std::vector<uint32_t> members;  ///< For each row, an index into Round::positions.
  size_t valid = 0;               ///< The members after this many are padding.
  int64_t label = 0;              ///< Becomes Step::position.
  Bookmark after;
};

/// Consecutive steps of one rank that are planned together. Under a token budget it is one pool.
struct Round {
  std::vector<int64_t> positions;  ///< Ascending.
  std::vector<PlannedStep> steps;
  /// Whether the positions stray from the rank's own lanes, so that holding windows would not pay.
  bool scattered = false;
  uint32_t lengths_crc = 0;  ///< Under a token budget, Bookmark::pool_lengths.
};

/// Assigns the positions of an epoch to the steps of one rank. All ranks get equally many steps.
class Schedule {
 public:
  virtual ~Schedule() = default;
  /// Returns nullopt at the end. The last step's bookmark is the start of the next epoch.
  virtual std::optional<Round> Next() = 0;
};

/// Schedules batches of `options.batch_size` rows, in rounds of about `round_rows` rows. `total` is
/// the number of positions in the epoch.
std::unique_ptr<Schedule> MakeRowSchedule(const LoaderOptions& options, int64_t total,
                                          Bookmark from, int64_t round_rows);
/// The number of steps that such a schedule takes for this many positions.
int64_t CountRowSteps(const LoaderOptions& options, int64_t positions);

/// All that a rank has to know about the other ranks' records in one pool.
struct PoolPlan {
  size_t steps = 0;
  uint32_t lengths_crc = 0;
};
/// One plan for each pool of an epoch, from the epoch's start.
using PoolPlans = std::vector<PoolPlan>;

/// Returns the lengths of the records at some ascending positions.
using LengthsAt = std::function<std::vector<uint32_t>(std::span<const int64_t>)>;

/// Schedules batches within `options.max_tokens`, which no single length may exceed. `plans` is
/// null, or comes from the rounds of an earlier schedule with the same arguments. With them, the
/// rank looks only at its own records' lengths.
std::unique_ptr<Schedule> MakeTokenSchedule(const LoaderOptions& options, int64_t total,
                                            Bookmark from, LengthsAt lengths,
                                            std::shared_ptr<const PoolPlans> plans = nullptr);

}  // namespace recordmill
