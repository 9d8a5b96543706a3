#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "features/convert.h"
#include "payloads/example/decoder.h"
#include "payloads/tfds/features.h"

namespace recordmill {

/// Builds one TFDS feature from the flat lists that an Example holds for it. Images, and
/// tensors stored as bytes get their sequence axes here but stay bytes, so that a view can choose
/// among them before the work of decoding; conversion() finishes them. Immutable.
class TfdsColumn {
 public:
  explicit TfdsColumn(TfdsLeaf leaf);

  const std::shared_ptr<arrow::Field>& field() const { return field_; }
  /// Returns the conversion from field() to the declared feature, if one is needed.
  std::optional<Feature> conversion() const;
  const std::vector<ExampleColumn>& keys() const { return keys_; }

  /// `stored` holds a column for each of keys(). Throws BadRow.
  ArrayPtr Build(std::span<const ArrayPtr> stored) const;

 private:
  class Axes;
  class Lists;

  void AddFlatRow(int64_t values, Axes& axes) const;
  int64_t AddRaggedRow(std::span<const Lists> lengths, int64_t row, Axes& axes) const;
  void AddShapedItems(const Lists& shapes, int64_t row, const Lists& tensors, int64_t first,
                      int64_t items, Axes& axes) const;

  TfdsLeaf leaf_;
  std::vector<int64_t> axes_;        // The shape of field().
  int64_t item_values_ = 1;          // Stored values for one item of the innermost sequence.
  std::vector<ExampleColumn> keys_;  // Values, ragged lengths, and last any stored shapes.
  std::optional<Conversion> cast_;   // Applied to the values before they get their shape.
  std::shared_ptr<arrow::Field> field_;
};

}  // namespace recordmill
