#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "columns/types.h"
#include "features/buckets.h"
#include "recordmill/options.h"

namespace recordmill {

/// Whether the feature has `keys`, or a `key` that could be a pattern.
bool MayBeMatrix(const Feature& feature);

/// Returns the columns that a feature puts into a matrix, given the names of the `stored` columns.
/// Those are its `keys`, with each pattern replaced by its matches in natural order; a pattern
/// without a match stays as it is. Returns no names if the feature reads a single column.
std::vector<std::string> MatrixKeys(const Feature& feature, const std::vector<std::string>& stored);

/// Puts single-valued columns side by side, as one column with a fixed axis. Immutable and
/// thread-safe.
class Matrix {
 public:
  /// A member that the files lack has the null type. Throws Error if the members cannot fit.
  Matrix(const std::string& name, Feature feature, arrow::FieldVector members);

  const std::shared_ptr<arrow::Field>& field() const { return field_; }
  const arrow::FieldVector& members() const { return members_; }
  /// Takes an array for each member. The result shares no buffer with them. Throws BadRow.
  ArrayPtr Apply(std::vector<ArrayPtr> columns) const;

 private:
  /// Checks the feature against the members, and fills in its dtype, buckets_ and defaults_.
  void ResolveFeature();
  /// Returns a member as a flat array without offset: of ids if there are buckets, else of the
  /// dtype.
  ArrayPtr Prepare(size_t member, ArrayPtr column) const;
  /// For a dtype as wide as `Word`.
  template <typename Word>
  ArrayPtr InterleaveWords(std::span<const ArrayPtr> columns) const;
  ArrayPtr InterleaveAny(std::span<const ArrayPtr> columns) const;
  int64_t DefaultOf(size_t member) const;

  Feature feature_;
  arrow::FieldVector members_;
  std::optional<Buckets> buckets_;
  ArrayPtr defaults_;  // Of the dtype: one value, or one per member. Null if there is no default.
  std::shared_ptr<arrow::Field> field_;
};

}  // namespace recordmill
