#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/lazy.h"
#include "loader/fill.h"
#include "loader/image_stage.h"
#include "recordmill/loader.h"
#include "source/gather.h"

namespace recordmill {

/// Which records a step consists of.
struct StepRows {
  std::span<const Pick> picks;
  /// Each pick's RowRef::chance: a hash of the seed, the epoch and the pass over its data set.
  std::span<const uint64_t> chances;
  /// How many of the first picks are the step's own. The others are repeats that fill it up.
  size_t own = 0;
};

/// The work that follows Source::Gather() in a loader, because it depends on the step or on the
/// epoch, which a Source does not know. In this order, it
///
///  1. applies the image recipes, and raises or skips for a record whose image is bad;
///  2. under Last::kPad, fills the places of skipped rows, and adds the column `_valid`;
///  3. puts the numbers of LoaderOptions::fill in the place of nulls.
///
/// Thread-safe.
class BatchStage {
 public:
  /// `gathered` is the schema of the batches that Apply() will get, and `parts` are the loader's
  /// data sets as the user gave them. Throws Error if the options do not fit the columns.
  BatchStage(const std::shared_ptr<arrow::Schema>& gathered, const std::vector<SourcePtr>& parts,
             MixedColumns columns, const LoaderOptions& options);

  /// Of the finished batches.
  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  /// Finishes the batch that `source` has given for `rows`. Rows that it skips are added to
  /// Gathered::lost, and reported to the source's log. Throws Error if that log does not skip.
  Gathered Apply(const Source& source, const StepRows& rows, Gathered gathered) const;

 private:
  Gathered ApplyRecipes(const Source& source, const StepRows& rows, const Gathered& gathered) const;
  BatchPtr Pad(const Source& source, const Gathered& gathered, size_t own) const;
  /// The first row of the source that can be read, to pad a batch that has no sound row.
  BatchPtr FindSoundRow(const Source& source) const;

  std::optional<ImageStage> images_;
  bool pads_;
  std::optional<NullFiller> filler_;
  std::shared_ptr<arrow::Schema> schema_;
  Lazy<BatchPtr> sound_row_;
};

}  // namespace recordmill
