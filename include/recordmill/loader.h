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

/// What becomes of a last step with too few records.
enum class Last {
  kKeep,  ///< Shorter batches: each record comes exactly once.
  kDrop,
  /// Filled with repeats, as are the places of skipped rows. Every batch gains the boolean column
  /// `_valid`.
  kPad,
};

struct LoaderOptions {
  static constexpr uint64_t kWholeData = UINT64_MAX;

  int64_t batch_size = 0;  ///< Rows a rank. With `max_tokens` a cap, and 0 is none.
  bool shuffle = false;
  uint64_t seed = 0;
  int64_t rank = 0;
  int64_t world_size = 1;
  Last last = Last::kKeep;
  std::optional<int64_t> lanes{};       ///< Default: the world size.
  std::optional<uint64_t> window{};     ///< Bytes per lane, or kWholeData.
  std::optional<int> threads{};         ///< Default: this process's share of the cores, up to 16.
  std::optional<uint64_t> memory{};     ///< Bytes of windows and of batches that are read ahead.
  std::optional<int64_t> max_tokens{};  ///< The most that rows times longest may come to.
  /// The column that `max_tokens` measures: lists, text or bytes, or numbers that are the lengths.
  std::string length{};
  /// The version of the order, 1 or 2. A state of version 1 brings its own.
  int order = 2;
  /// Recipes by column. Such a column holds image files, as bytes or as structs with a member
  /// `bytes`, or it is declared with Feature::Encoding::kImage.
  std::map<std::string, ImageRecipe> images{};
};

/// How a Mixture lays out the columns of its data sets.
enum class MixedColumns {
  kMerged,  ///< They are matched by name, and have to agree.
  /// They may differ, for a caller that will make them agree. Column i has the rows of data set i,
  /// as a list of one struct; it is empty in rows from the others. RowsOfPart() unpacks it.
  kApart,
};

/// The rows of one data set, in their order, from a batch of MixedColumns::kApart.
std::shared_ptr<arrow::RecordBatch> RowsOfPart(const arrow::RecordBatch& batch, int part);

/// Data sets drawn from by weight. Batches gain the column `_source`.
class Mixture {
 public:
  /// No weights: in proportion to size. No total: the sum of the sizes.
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
  int64_t position = 0;  ///< Tells this batch from every other of the epoch, on any rank.
  std::shared_ptr<const Bookmark> after;
  /// The places that skipped rows would have had in it, ascending. Under Last::kPad they have them.
  std::vector<size_t> lost{};
  int64_t rows = 0;   ///< Of `batch`, padding included.
  int64_t bytes = 0;  ///< Of the values in `batch`.
};

/// What one rank's loader has done so far, over all its epochs.
struct LoaderStats {
  int64_t batches = 0;  ///< Those that were delivered, as are the rows and bytes.
  int64_t rows = 0;
  int64_t bytes = 0;          ///< Of the batches' values.
  double wait_seconds = 0;    ///< Of the consumer, in Epoch::Next() and Epoch::Fetch().
  double read_seconds = 0;    ///< Of all threads: fetching, decompressing and verifying chunks.
  double decode_seconds = 0;  ///< Of all threads: building batches from chunks.
};

class Epoch;

/// One rank's batches, epoch after epoch. The order is a pure function of data, seed, epoch,
/// lanes, window and version. Thread-safe: one thread may save its state while another is in a
/// pass.
class Loader {
 public:
  Loader(const Dataset& data, const LoaderOptions& options);
  Loader(const Mixture& data, const LoaderOptions& options);

  std::shared_ptr<arrow::Schema> schema() const;
  /// Steps in a whole epoch; the same on every rank.
  int64_t size() const;
  /// Steps in that epoch. They differ between epochs only under a token budget.
  int64_t StepsIn(int64_t epoch) const;
  /// Steps that the next pass will take: fewer than size() after a state from mid-epoch is loaded.
  int64_t StepsLeft() const;
  int64_t epoch() const;
  /// LoaderOptions::threads, or its default for this rank on this machine.
  int threads() const;
  /// Goes to the start of an epoch. Naming the current one changes nothing.
  void SetEpoch(int64_t epoch);

  /// A pass over the current epoch: from its start, or from a loaded state that no batch has
  /// used up. The epoch advances when its last batch is delivered.
  Epoch Begin();

  /// The place after the last delivered batch, as JSON; the same on every rank.
  std::string SaveState() const;
  /// Works on any world size. Throws, naming the difference, for other data or options.
  void LoadState(const std::string& state);
  /// Takes over from a mixture with other weights, another total or other data sets, and begins a
  /// new epoch. Each data set that is still there goes on with the records that it has not given.
  void Remix(const std::string& state);

  /// A loader with the same data and options on another rank, at the start of epoch 0. It measures
  /// no lengths again, and adds to the same stats().
  Loader OnRank(int64_t rank, int64_t world_size) const;

  std::vector<Damage> skipped() const;
  LoaderStats stats() const;

 private:
  friend class Epoch;
  class Impl;
  explicit Loader(std::shared_ptr<Impl> impl);
  std::shared_ptr<Impl> impl_;
};

/// One pass. Its threads start with the first batch, and stop when it ends or is destroyed.
/// One thread at a time.
class Epoch {
 public:
  Epoch(Epoch&&) noexcept;
  Epoch& operator=(Epoch&&) noexcept;
  ~Epoch();

  /// The next batch, or null at the end. A failure is thrown at the batch it belongs to, and
  /// again on every later call.
  std::shared_ptr<arrow::RecordBatch> Next();

  /// Next() in two halves, for callers with a queue of their own: the loader's state moves only
  /// on Deliver(), which takes steps in the order of Fetch().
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
