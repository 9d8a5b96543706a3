#include "images/recipe_column.h"

#include <cassert>
#include <cstring>
#include <optional>

#include "columns/nested.h"
#include "images/column.h"
#include "images/cropper.h"
#include "images/image_files.h"

namespace recordmill {
namespace {

constexpr int64_t kBoxValues = 4;

ImageRecipe Checked(const ImageRecipe& recipe, const std::string& column, int channels) {
  CheckImageRecipe(recipe);
  for (const size_t count : {recipe.mean.size(), recipe.std.size()}) {
    if (count <= 1 || std::cmp_equal(count, channels)) continue;
    WrongCall(
        "column '{}': the recipe has {} values in `mean` or `std`, but the images have {} "
        "channel{}; to change that, declare Feature(encoding=\"image\", shape=(None, None, "
        "{}))",
        column, count, channels, channels == 1 ? "" : "s", count);
  }
  return recipe;
}

/// The null type is that of a column which no record has a value in.
bool CanHoldFiles(const arrow::DataType& type) {
  return arrow::is_binary(type.id()) || type.id() == arrow::Type::NA;
}

bool HoldsPixels(const TypePtr& type) {
  const std::vector<int64_t> shape = ShapeOf(type);
  return ElementType(type)->id() == arrow::Type::UINT8 && shape.size() >= kPixelAxes &&
         shape.back() >= 1 && shape.back() <= 4;
}

/// A column of images, taken apart into the lists above them and the images themselves.
class InputImages {
 public:
  InputImages(const ArrayPtr& column, bool decoded) : lists_(column) {
    if (!decoded) {
      files_.emplace(lists_.values);
      return;
    }
    pixel_axes_.assign(lists_.axes.end() - kPixelAxes, lists_.axes.end());
    lists_.axes.resize(lists_.axes.size() - kPixelAxes);
  }

  int64_t size() const { return files_ ? files_->size() : pixel_axes_[0].items; }
  size_t RowOf(int64_t image) const { return lists_.RowAt(lists_.axes.size(), image); }

  /// Throws BadData.
  CropBox Crop(int64_t image, Cropper& cropper, uint64_t chance) const {
    return files_ ? cropper.CropFile(files_->At(image), chance)
                  : cropper.CropPixels(PixelsOf(image), chance);
  }

  /// Puts these lists, which have `shape`, around an array with one item per image.
  ArrayPtr InLists(ArrayPtr items, std::span<const int64_t> shape) const {
    Nested lists = lists_;
    lists.values = std::move(items);
    return lists.Build(shape, shape.size());
  }

 private:
  PixelView PixelsOf(int64_t image) const {
    const Nested::Axis& rows = pixel_axes_[0];
    const Nested::Axis& columns = pixel_axes_[1];
    const int64_t channels = pixel_axes_[2].size;
    const int64_t height = rows.Start(image + 1) - rows.Start(image);
    const int64_t first_pixel = columns.Start(rows.Start(image));
    const int64_t pixels = columns.Start(rows.Start(image + 1)) - first_pixel;
    if (pixels == 0) throw BadData(Kind::kSchema, "an image has no pixels");
    for (int64_t row = rows.Start(image); row < rows.Start(image + 1); ++row) {
      if ((columns.Start(row + 1) - columns.Start(row)) * height == pixels) continue;
      throw BadData(Kind::kSchema, "the rows of an image differ in length");
    }
    return {{height, pixels / height, static_cast<int>(channels), 1},
            lists_.values->GetValues<uint8_t>(1) + first_pixel * channels};
  }

  Nested lists_;
  std::optional<ImageFiles> files_;       // Unset if the images are decoded.
  std::vector<Nested::Axis> pixel_axes_;  // Height, width and channels, if they are.
};

std::vector<int64_t> ImageShape(const ImageRecipe& recipe, int channels) {
  const auto [height, width] = recipe.size;
  if (recipe.layout == ImageRecipe::Layout::kCHW) return {channels, height, width};
  return {height, width, channels};
}

TypePtr BoxType(const ImageRecipe& recipe) {
  return recipe.crop == ImageRecipe::Crop::kCenter ? arrow::float32() : arrow::int32();
}

ArrayPtr ImageArray(const ImageRecipe& recipe, int channels, int64_t count, Buffer samples) {
  const std::vector<int64_t> shape = ImageShape(recipe, channels);
  ArrayPtr array = NumberArray(SampleTypeOf(recipe), std::move(samples));
  array = FixedListArray(count * shape[0] * shape[1], shape[2], std::move(array));
  array = FixedListArray(count * shape[0], shape[1], std::move(array));
  return FixedListArray(count, shape[0], std::move(array));
}

ArrayPtr BoxArray(const TypePtr& type, std::span<const CropBox> boxes) {
  Buffer values(0);
  for (const CropBox& box : boxes) {
    for (const double value : {box.left, box.top, box.width, box.height}) {
      if (type->id() == arrow::Type::FLOAT) {
        values.Push(static_cast<float>(value));
      } else {
        values.Push(static_cast<int32_t>(value));
      }
    }
  }
  return FixedListArray(std::ssize(boxes), kBoxValues, NumberArray(type, std::move(values)));
}

ArrayPtr FlipArray(std::span<const CropBox> boxes) {
  Buffer flags(0);
  for (const CropBox& box : boxes) flags.Push<uint8_t>(box.flipped);
  return NumberArray(arrow::boolean(), std::move(flags));
}

}  // namespace

RecipeColumn::RecipeColumn(const arrow::Field& input, const ImageRecipe& recipe, int file_channels)
    : decoded_(HoldsPixels(input.type())),
      list_shape_(ShapeOf(input.type())),
      channels_(decoded_ ? static_cast<int>(list_shape_.back()) : file_channels),
      recipe_(Checked(recipe, input.name(), channels_)),
      normalizer_(recipe_, channels_) {
  if (decoded_) {
    list_shape_.resize(list_shape_.size() - kPixelAxes);
  } else if (!CanHoldFiles(*ImageFileType(ElementType(input.type())))) {
    WrongCall(
        "column '{}' holds {}, but an image recipe needs image files, or uint8 pixels whose last "
        "axes are height, width and 1 to 4 channels",
        input.name(), TypeName(input.type()));
  }
  const auto add = [&](const std::string& suffix, const TypePtr& item) {
    fields_.push_back(
        arrow::field(input.name() + suffix, ShapedType(item, list_shape_), input.nullable()));
  };
  add("", ShapedType(SampleTypeOf(recipe), ImageShape(recipe, channels_)));
  if (recipe.boxes) {
    add("_box", ShapedType(BoxType(recipe), {&kBoxValues, 1}));
    add("_flipped", arrow::boolean());
  }
}

std::vector<ArrayPtr> RecipeColumn::Apply(const ArrayPtr& column, std::span<const uint64_t> chances,
                                          std::vector<BadRow>& bad_rows) const {
  assert(std::ssize(chances) == column->length);
  const InputImages images(column, decoded_);
  Cropper cropper(recipe_, channels_);
  const size_t image_bytes = cropper.result().raster.bytes() * SampleTypeOf(recipe_)->byte_width();
  Buffer samples(images.size() * image_bytes);
  std::vector<CropBox> boxes(images.size());
  std::optional<size_t> last_bad_row;
  for (int64_t image = 0; image < images.size(); ++image) {
    CheckInterrupt();
    const size_t row = images.RowOf(image);
    uint8_t* const out = samples.data() + image * image_bytes;
    if (column->IsNull(static_cast<int64_t>(row)) || row == last_bad_row) {
      std::memset(out, 0, image_bytes);
      continue;
    }
    try {
      boxes[image] = images.Crop(image, cropper, chances[row]);
      normalizer_.Write(cropper.result(), out);
    } catch (const BadData& bad) {
      last_bad_row = row;
      bad_rows.emplace_back(row, bad.kind(),
                            fmt::format("column '{}': {}", fields_[0]->name(), bad.what()));
    }
  }

  std::vector arrays{ImageArray(recipe_, channels_, images.size(), std::move(samples))};
  if (recipe_.boxes) {
    arrays.push_back(BoxArray(BoxType(recipe_), boxes));
    arrays.push_back(FlipArray(boxes));
  }
  std::vector<uint8_t> present(column->length);
  for (int64_t row = 0; row < column->length; ++row) present[row] = column->IsValid(row);
  for (ArrayPtr& array : arrays) {
    array = WithPresence(images.InLists(std::move(array), list_shape_), present);
  }
  return arrays;
}

}  // namespace recordmill
