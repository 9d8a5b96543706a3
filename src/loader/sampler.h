#pragma once

#include <memory>
#include <vector>

#include "loader/loader_data.h"
#include "order/schedule.h"

namespace recordmill {

/// Decides which records each step of a run has: it makes each epoch's Sequence and Schedule.
/// It is immutable, so loading a state gives the loader another Sampler.
class Sampler {
 public:
  using Lengths = std::shared_ptr<const std::vector<uint32_t>>;

  /// Under a token budget, `lengths` has an entry for each row of the data. Otherwise it is null.
  Sampler(std::shared_ptr<const LoaderData> data, LoaderOptions options, Lengths lengths);

  const LoaderData& data() const { return *data_; }
  const LoaderOptions& options() const { return options_; }
  const Lengths& lengths() const { return lengths_; }
  /// Whether an epoch stops in the middle of a pass over some table, as in most weighted mixtures.
  /// The next epoch then finishes that pass, and needs the same chunks, lanes and window for it.
  bool carries_over() const { return carries_over_; }

  /// Returns a sampler with the same options for `data`, which has the same rows in other chunks.
  Sampler WithData(std::shared_ptr<const LoaderData> data) const;
  /// Returns the sampler that goes on from a bookmark of any world size. If the bookmark's lanes do
  /// not suit this world size, it adds a cut to `saved`.
  Sampler Resumed(Bookmark& saved) const;

  Bookmark StartOf(int64_t epoch) const;
  /// Returns `at` as a state must hold it: with the cuts and the window filled in, unless the
  /// loader that resumes may choose its own.
  Bookmark ToSave(const Bookmark& at) const;

  /// Neither result may outlive this object.
  Sequence MakeSequence(const Bookmark& from) const;
  std::unique_ptr<Schedule> MakeSchedule(const Bookmark& from, int64_t round_rows,
                                         std::shared_ptr<const PoolPlans> plans = nullptr) const;
  /// Counts the steps to the end of the epoch. Under a token budget it has to plan them all, and
  /// appends to `plans` what spares a later schedule from the same bookmark most of that work.
  int64_t CountSteps(const Bookmark& from, PoolPlans* plans = nullptr) const;

 private:
  int64_t lanes() const { return options_.lanes.value_or(options_.world_size); }
  /// Sets `carries_over_`, and warns of a table whose share rounds to nothing.
  void CheckMixtureShares();

  std::shared_ptr<const LoaderData> data_;
  LoaderOptions options_;
  Lengths lengths_;
  bool carries_over_ = false;
  // The lanes of each epoch's first cut, and its window. A run that carries over keeps those that
  // it began with, and on another world size makes a second cut at the start of each epoch.
  int64_t first_lanes_;
  uint64_t window_;
};

}  // namespace recordmill
