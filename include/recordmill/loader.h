#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "recordmill/dataset.h"
#include "recordmill/images.h"

namespace recordmill {

/// What to do with the last step of an epoch if there are too few records to fill it.
enum class Last {
  /// Delivers shorter batches, so that each record comes exactly once.
  kKeep,
  /// Leaves the step out.
  kDrop,
  /// Fills it with repeated rows, and fills the places of skipped rows too. Every batch gains the
  /// boolean column `_valid`, which is false for the repeats.
  kPad,
};

struct LoaderOptions {
  static constexpr uint64_t kWholeData = UINT64_MAX;

  /// Rows per batch on each rank. With `max_tokens` it is only a cap, and 0 means no cap.
  int64_t batch_size = 0;
  bool shuffle = false;
  uint64_t seed = 0;
  int64_t rank = 0;
  int64_t world_size = 1;
  Last last = Last::kKeep;
  /// The number of shares into which an epoch is cut. The default is the world size. If it is set,
  /// the global sequence of records is the same on any world size.
  std::optional<int64_t> lanes{};
  /// The bytes of records that each lane shuffles at a time, or kWholeData. The default is 256 MiB.
  std::optional<uint64_t> window{};
  /// The default is this process's share of the cores, up to 16. It never affects the order.
  std::optional<int> threads{};
  /// The most bytes to hold in shuffle windows and in batches that are read ahead.
  std::optional<uint64_t> memory{};
  /// If set, batches group rows of similar length, so that the number of rows times the longest
  /// row's length is at most this on each rank.
  std::optional<int64_t> max_tokens{};
  /// The column that gives a row's length: lists, text, bytes, or numbers that are the lengths.
  std::string length{};
  /// The version of the ordering rules, 1 or 2. Loading a version 1 state switches to version 1.
  int order = 2;
  /// Recipes by column. Such a column holds image files, as bytes or as structs with a member
  /// `bytes`, or it is declared with Feature::Encoding::kImage.
  std::map<std::string, ImageRecipe> images{};
  /// By column, the number that takes the place of nulls. Such a column holds one integer or float
  /// per row, of the scalar's type. It is not nullable in the batches.
  std::map<std::string, std::shared_ptr<arrow::Scalar>> fill{};
};

/// How a Mixture lays out the columns of its data sets.
enum class MixedColumns {
  /// Columns are matched by name, and must agree.
  kMerged,
  /// Columns may differ, for a caller that will make them agree. Column i of a batch holds the rows
  /// of data set i, each as a list of one struct, and an empty list for each row of another data
  /// set. RowsOfPart() unpacks it.
  kApart,
};

/// Returns the rows of one data set, in order, from a batch of MixedColumns::kApart.
std::shared_ptr<arrow::RecordBatch> RowsOfPart(const arrow::RecordBatch& batch, int part);

/// Several data sets that a loader draws from by weight. Each batch gains the column `_source`,
/// which is the position of each row's data set in `parts`.
class Mixture {
 public:
  /// The weights default to the sizes of the parts. `total` is the number of records per epoch, and
  /// defaults to the sum of the sizes.
  explicit Mixture(const std::vector<Dataset>& parts, const std::vector<double>& weights = {},
                   std::optional<int64_t> total = {}, MixedColumns columns = MixedColumns::kMerged);

  int64_t size() const { return total_; }
  std::shared_ptr<arrow::Schema> schema() const { return schema_; }

 private:
  friend class Loader;
  std::vector<std::shared_ptr<const Source>> parts_;
  std::vector<uint64_t> weights_;
  int64_t total_ = 0;
  MixedColumns columns_;
  std::shared_ptr<arrow::Schema> schema_;
};

struct Bookmark;

/// A batch that is ready, but does not count as delivered yet.
struct Step {
  std::shared_ptr<arrow::RecordBatch> batch;
  int64_t epoch = 0;
  /// Distinguishes this batch from every other batch of the epoch, on any rank.
  int64_t position = 0;
  std::shared_ptr<const Bookmark> after;
  /// The positions that skipped rows would have had in the batch, ascending. Under Last::kPad,
  /// padding fills those positions.
  std::vector<size_t> lost{};
  /// The number of rows in `batch`, including padding.
  int64_t rows = 0;
  /// The size of the values in `batch`.
  int64_t bytes = 0;
};

/// What one rank's loader has done so far, over all its epochs.
struct LoaderStats {
  /// The batches that were delivered, their rows, and the bytes of their values.
  int64_t batches = 0;
  int64_t rows = 0;
  int64_t bytes = 0;
  /// The time that the consumer spent in Epoch::Next() and Epoch::Fetch().
  double wait_seconds = 0;
  /// The time spent fetching, decompressing and verifying chunks, summed over threads.
  double read_seconds = 0;
  /// The time spent building batches from chunks, summed over threads.
  double decode_seconds = 0;
};

class Epoch;

/// Delivers one rank's batches, epoch after epoch. The order depends only on the data, the seed,
/// the epoch, the lanes, the window and the order's version. Thread-safe: one thread may save the
/// state while another takes batches.
class Loader {
 public:
  Loader(const Dataset& data, const LoaderOptions& options);
  Loader(const Mixture& data, const LoaderOptions& options);

  std::shared_ptr<arrow::Schema> schema() const;
  /// The number of steps in the whole current epoch. It is the same on every rank.
  int64_t size() const;
  /// The number of steps in that epoch. Epochs differ only under `max_tokens`.
  int64_t StepsIn(int64_t epoch) const;
  /// The number of steps that the next pass will take, which is less than size() after a resume.
  int64_t StepsLeft() const;
  int64_t epoch() const;
  /// LoaderOptions::threads, or its default for this rank on this machine.
  int threads() const;
  /// Goes to the start of an epoch. Naming the current one changes nothing.
  void SetEpoch(int64_t epoch);

  /// Starts a pass over the current epoch. It begins at the start of the epoch or, if no batch was
  /// delivered since LoadState(), at the loaded position. The epoch advances when its last batch is
  /// delivered.
  Epoch Begin();

  /// Returns the position after the last delivered batch, as JSON. It is the same on every rank.
  std::string SaveState() const;
  /// Makes the next pass continue from a saved position, on any world size. Throws an Error that
  /// names the difference if the data or the options that decide the order have changed.
  void LoadState(const std::string& state);
  /// Loads the state of a mixture that had other weights, another total or other data sets, and
  /// begins a new epoch. Each data set that remains continues with the records it has not
  /// delivered.
  void Remix(const std::string& state);

  /// Returns a loader with the same data and options for another rank, at the start of epoch 0. It
  /// reuses the lengths measured for `max_tokens`, and adds to the same stats().
  Loader OnRank(int64_t rank, int64_t world_size) const;

  std::vector<Damage> skipped() const;
  LoaderStats stats() const;

 private:
  friend class Epoch;
  class Impl;
  explicit Loader(std::shared_ptr<Impl> impl);
  std::shared_ptr<Impl> impl_;
};

/// One pass over an epoch. Its threads start at the first batch, and stop when the pass ends or is
/// destroyed. Only one thread may use it at a time.
class Epoch {
 public:
  Epoch(Epoch&&) noexcept;
  Epoch& operator=(Epoch&&) noexcept;
  ~Epoch();

  /// Returns the next batch, or null at the end. A failure is thrown at the batch that it belongs
  /// to, and again by every later call.
  std::shared_ptr<arrow::RecordBatch> Next();

  /// Fetch() and Deliver() are the two halves of Next(), for callers that keep a queue of their
  /// own. The loader's state moves only in Deliver(), which must receive the steps in the order
  /// fetched.
  std::optional<Step> Fetch();
  void Deliver(const Step& step);

  /// Ends the pass early, and joins its threads.
  void Stop();

 private:
  friend class Loader;
  struct Impl;
  explicit Epoch(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace recordmill
