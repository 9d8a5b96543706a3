#pragma once

#include <span>
#include <vector>

#include "base/fail.h"
#include "columns/types.h"
#include "images/normalizer.h"
#include "recordmill/images.h"

namespace recordmill {

/// Applies a recipe to a column of images. A row holds one image or lists of them, and an image is
/// a file or an array of 8-bit pixels. Immutable and thread-safe.
class RecipeColumn {
 public:
  /// Files are decoded to `file_channels`; pixels keep their own. Throws Error if the recipe is not
  /// valid, or does not fit `input`.
  RecipeColumn(const arrow::Field& input, const ImageRecipe& recipe, int file_channels);

  /// The images, under the input's name. With ImageRecipe::boxes, their boxes and flips follow.
  const arrow::FieldVector& fields() const { return fields_; }

  /// Gives an array per field. `chances` seeds the draws of each row, which all its images share.
  /// A row with a bad image is appended to `bad_rows`, and its values must not be used.
  std::vector<ArrayPtr> Apply(const ArrayPtr& column, std::span<const uint64_t> chances,
                              std::vector<BadRow>& bad_rows) const;

 private:
  bool decoded_;                     // Whether the input holds pixels, not files.
  std::vector<int64_t> list_shape_;  // The axes of a row, above its images.
  int channels_;
  ImageRecipe recipe_;
  Normalizer normalizer_;
  arrow::FieldVector fields_;
};

}  // namespace recordmill
