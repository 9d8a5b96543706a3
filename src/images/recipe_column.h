#pragma once

#include <span>
#include <vector>

#include "base/fail.h"
#include "columns/types.h"
#include "images/normalizer.h"
#include "recordmill/images.h"

namespace recordmill {

/// Applies a recipe to a column of images. A row holds one image or lists of them, and an image is
/// a file or 8-bit pixels that a Feature has decoded. Immutable and thread-safe.
class RecipeColumn {
 public:
  /// Throws Error if the recipe is not valid, or does not fit `input`.
  RecipeColumn(const arrow::Field& input, const ImageRecipe& recipe, int channels);

  /// The images, under the input's name. With ImageRecipe::boxes, their boxes and flips follow.
  const arrow::FieldVector& fields() const { return fields_; }

  /// Gives an array per field. `chances` seeds the draws of each row, which all its images share.
  /// A row with a bad image is appended to `bad_rows`, and its values must not be used.
  std::vector<ArrayPtr> Apply(const ArrayPtr& column, std::span<const uint64_t> chances,
                              std::vector<BadRow>& bad_rows) const;

 private:
  ImageRecipe recipe_;
  int channels_;
  bool decoded_;                     // Whether the input holds pixels, not files.
  std::vector<int64_t> list_shape_;  // The axes of a row, above its images.
  Normalizer normalizer_;
  arrow::FieldVector fields_;
};

}  // namespace recordmill
