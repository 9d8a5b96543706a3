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

/// The most ranks, and the most lanes.
inline constexpr int64_t kMostRanks = 1 << 20;

/// Steps that ranks took through a pool of token batches, and how many ranks there were.
struct PoolVisit {
  int64_t world_size = 1;
  int64_t steps = 0;
};

/// A place between two steps. It is the same on every rank.
struct Bookmark {
  int64_t epoch = 0;
  int64_t position = 0;  ///< All before it have been delivered.
  /// How the epoch is ordered. With no cuts that is still open, and follows the next loader.
  uint64_t window = 0;
  std::vector<Cut> cuts{};
  /// Token batches take a pool's positions out of order. Inside one, it runs from `position` to
  /// `pool_end`, and the visits tell which positions are left.
  int64_t pool_end = 0;
  std::vector<PoolVisit> visits{};
  std::optional<uint32_t> pool_lengths{};  ///< A checksum of the lengths that it was packed by.
  /// Set for the rest of an epoch that began in a release which counted each row of a numeric
  /// `length` column as 1: the `max_tokens` that it began with.
  std::optional<int64_t> unit_length_budget{};
};

/// One rank's batch.
struct PlannedStep {
  std::vector<uint32_t> members;  ///< Places in Round::positions.
  size_t valid = 0;               ///< The members after these are padding.
  int64_t label = 0;              ///< Unique within the epoch, over all ranks.
  Bookmark after;
};

/// Some consecutive steps of one rank.
struct Round {
  std::vector<int64_t> positions;  ///< Ascending.
  std::vector<PlannedStep> steps;
  bool scattered = false;  ///< The positions stray from the rank's own lanes.
  uint32_t lengths_crc =
      0;  ///< Under a token budget, a round is a pool, and this is as in PoolPlan.
};

/// Deals the positions of an epoch to steps and ranks. Every rank gets as many steps.
class Schedule {
 public:
  virtual ~Schedule() = default;
  /// Nullopt at the end. The last step's bookmark is the start of the next epoch.
  virtual std::optional<Round> Next() = 0;
};

/// Batches of `options.batch_size` rows, in rounds of about `round_rows`.
std::unique_ptr<Schedule> MakeRowSchedule(const LoaderOptions& options, int64_t total,
                                          Bookmark from, int64_t round_rows);
int64_t CountRowSteps(const LoaderOptions& options, int64_t positions);

/// What a rank has to know of the other ranks' records in one pool of token batches.
struct PoolPlan {
  size_t steps = 0;
  uint32_t lengths_crc = 0;
};
/// Of each pool of an epoch, from its start.
using PoolPlans = std::vector<PoolPlan>;

/// The lengths of the records at some ascending positions.
using LengthsAt = std::function<std::vector<uint32_t>(std::span<const int64_t>)>;

/// Batches under `options.max_tokens`, which no single length exceeds. `plans` is null, or comes
/// from the rounds of a schedule with the same arguments; the rank then looks only at its own
/// lengths.
std::unique_ptr<Schedule> MakeTokenSchedule(const LoaderOptions& options, int64_t total,
                                            Bookmark from, LengthsAt lengths,
                                            std::shared_ptr<const PoolPlans> plans = nullptr);

}  // namespace recordmill
