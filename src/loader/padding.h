#pragma once

#include <memory>

#include "base/lazy.h"
#include "source/gather.h"

namespace recordmill {

/// Makes the batches of last="pad". Each has every row of its step, and the column `_valid`, which
/// is false for the rows that only fill a place. Thread-safe.
class Padding {
 public:
  /// Throws if the source has a column `_valid` already.
  explicit Padding(SourcePtr source);

  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  /// `rows` are those of a step, of which the first `valid` are its own and the rest are repeats.
  /// A skipped row keeps its place, as an invalid copy of a sound one.
  BatchPtr Apply(const Gathered& rows, size_t valid) const;

 private:
  /// The first row of the source that can be read, for a batch that has none.
  BatchPtr FindSoundRow() const;

  SourcePtr source_;
  std::shared_ptr<arrow::Schema> schema_;
  Lazy<BatchPtr> sound_row_;
};

}  // namespace recordmill
