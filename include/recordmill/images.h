#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <utility>
#include <vector>

namespace recordmill {

/// How a loader turns a column of images into one dense array; see LoaderOptions::images. Each
/// image is cropped, resized, flipped and normalised. The random draws are a function of the
/// loader's seed, the epoch and the record, so threads, ranks and resuming never change a pixel.
struct ImageRecipe {
  enum class Crop {
    kNone,    ///< The whole image, whatever its aspect ratio.
    kCenter,  ///< The middle, after the shorter side has been resized to `size` / `fraction`.
    kRandom,  ///< A box drawn by `scale` and `ratio`, as by torchvision's RandomResizedCrop.
  };
  enum class Layout { kHWC, kCHW };

  std::pair<int, int> size{};  ///< The result's height and width.
  Crop crop = Crop::kNone;
  /// The least and the most of the image's area that a random crop takes.
  std::pair<double, double> scale{0.08, 1};
  /// The least and the most that a random crop's width over its height may be.
  std::pair<double, double> ratio{3.0 / 4, 4.0 / 3};
  double fraction = 0.875;  ///< The share of the shorter side that a centre crop keeps.
  double flip = 0;          ///< The probability of mirroring left to right.
  /// A float result is (sample / 255 - mean) / std. Each has one value, or one per channel. Empty
  /// means a mean of 0, or a deviation of 1.
  std::vector<double> mean{};
  std::vector<double> std{};
  Layout layout = Layout::kHWC;
  /// uint8() or a float type. Null gives float32() with `mean` or `std`, and uint8() without.
  std::shared_ptr<arrow::DataType> dtype{};
  /// Adds the columns COLUMN_box, with each crop's left, top, width and height in the source's
  /// pixels, and COLUMN_flipped. Boxes are int32, but those of a centre crop are float32.
  bool boxes = false;
  /// Whether an image is first turned upright by its EXIF orientation.
  bool exif_transpose = false;
};

/// Throws Error, naming the field, unless the recipe is valid. A loader checks its own recipes.
void CheckImageRecipe(const ImageRecipe& recipe);

/// Whether a column holds decoded images whose height or width may differ from one to the next.
bool HasImagesOfAnySize(const arrow::Field& field);

/// Whether all the images in some rows of such a column have the same size. True for other columns.
bool CanStackImages(const arrow::Field& field, const std::shared_ptr<arrow::ArrayData>& rows);

/// Rows of such a column, with height and width as fixed axes, so that the pixels are one dense
/// array. They are copied only if some row is null. Throws Error if the sizes differ.
std::shared_ptr<arrow::ArrayData> StackImages(const arrow::Field& field,
                                              const std::shared_ptr<arrow::ArrayData>& rows);

}  // namespace recordmill
