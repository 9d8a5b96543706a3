#pragma once

#include <memory>
#include <vector>

#include "loader/loader_data.h"
#include "order/schedule.h"

namespace recordmill {

/// The epochs of one loader: how each is ordered, and how it is dealt into steps. Immutable, so
/// loading a state gives the loader another Course.
class Course {
 public:
  using Lengths = std::shared_ptr<const std::vector<uint32_t>>;

  /// `lengths` has an entry for each row of the data if there is a token budget.
  Course(std::shared_ptr<const LoaderData> data, LoaderOptions options, Lengths lengths);

  const LoaderData& data() const { return *data_; }
  const LoaderOptions& options() const { return options_; }
  const Lengths& lengths() const { return lengths_; }
  /// Whether an epoch leaves records to the next, which must then keep its chunks and its window.
  bool carries_over() const { return carries_over_; }

  /// The same options on the same rows, cut into other chunks.
  Course On(std::shared_ptr<const LoaderData> data) const;
  /// The course that a bookmark from any world size leads to. Fits `saved` to this world size.
  Course Resumed(Bookmark& saved) const;

  Bookmark StartOf(int64_t epoch) const;
  /// `at`, with all filled in that the next loader must not decide for itself.
  Bookmark ToSave(const Bookmark& at) const;

  /// Both results must not outlive this object.
  Sequence MakeSequence(const Bookmark& from) const;
  std::unique_ptr<Schedule> MakeSchedule(const Bookmark& from, int64_t round_rows,
                                         std::shared_ptr<const PoolPlans> plans = nullptr) const;
  /// To the end of the epoch. With a token budget this plans all those steps, and appends to
  /// `plans` what spares a schedule from the same bookmark most of that work.
  int64_t CountSteps(const Bookmark& from, PoolPlans* plans = nullptr) const;

 private:
  int64_t lanes() const { return options_.lanes.value_or(options_.world_size); }
  void WeighMixture();

  std::shared_ptr<const LoaderData> data_;
  LoaderOptions options_;
  Lengths lengths_;
  // Where an epoch of a mixture is not one pass over each table, what is left of the tables depends
  // on the lanes and the window. Those then stay as they first were, and are cut anew each epoch.
  bool carries_over_ = false;
  int64_t first_lanes_;
  uint64_t window_;
};

}  // namespace recordmill
