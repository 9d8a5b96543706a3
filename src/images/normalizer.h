#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/cpu.h"
#include "images/raster.h"
#include "recordmill/images.h"

namespace recordmill {

/// The type of a recipe's results, with the default applied.
std::shared_ptr<arrow::DataType> SampleTypeOf(const ImageRecipe& recipe);

/// The last step of a recipe: it writes 8-bit pixels into a batch, normalised, and in the recipe's
/// type and layout. Immutable and thread-safe.
class Normalizer {
 public:
  /// `recipe` has been checked. Its `mean` and `std` have no value, one, or one per channel.
  Normalizer(const ImageRecipe& recipe, int channels, bool vectorised = UseAvx2());

  /// `image` has no gaps between its rows, and kPadding readable bytes follow it. `out` is aligned
  /// for the recipe's type.
  void Write(const PixelView& image, uint8_t* out) const;

 private:
  template <typename T>
  void WriteByTable(const PixelView& image, T* out) const;

  int channels_;
  int sample_bytes_;
  bool planar_;  // CHW.
  bool vectorised_;
  // In floats, a sample of channel c becomes sample * scales_[c] + offsets_[c].
  std::array<float, 4> scales_{};
  std::array<float, 4> offsets_{};
  // The same results for each channel and each of the 256 samples, in the recipe's type.
  std::vector<uint8_t> table_;
};

}  // namespace recordmill
