#include <array>
#include <optional>

#include "base/fail.h"
#include "columns/null_array.h"
#include "columns/take.h"
#include "images/column.h"
#include "images/raster.h"
#include "recordmill/images.h"

namespace recordmill {
namespace {

int64_t LengthAt(const arrow::ArrayData& lists, int64_t row) {
  return ListOffset(lists, row + 1) - ListOffset(lists, row);
}

ArrayPtr ItemsOf(const arrow::ArrayData& lists) {
  const int64_t first = ListOffset(lists, 0);
  return lists.child_data[0]->Slice(first, ListOffset(lists, lists.length) - first);
}

/// None of `images` is null.
ArrayPtr Stack(const arrow::Field& field, const arrow::ArrayData& images) {
  const ArrayPtr lines = ItemsOf(images);
  const int64_t height = images.length > 0 ? LengthAt(images, 0) : 0;
  const int64_t width = height > 0 ? LengthAt(*lines, 0) : 0;
  for (int64_t image = 0; image < images.length; ++image) {
    const int64_t its_height = LengthAt(images, image);
    int64_t its_width = its_height > 0 ? width : 0;
    for (int64_t y = 0; y < its_height && its_width == width; ++y) {
      its_width = LengthAt(*lines, image * height + y);
    }
    if (its_height != height || its_width != width) {
      Fail(Kind::kSchema, {},
           "column '{}': images of {}x{} and {}x{} do not make one array; declare it with "
           "Feature(encoding=\"image\", resize=(height, width))",
           field.name(), height, width, its_height, its_width);
    }
  }
  return FixedListArray(images.length, height,
                        FixedListArray(lines->length, width, ItemsOf(*lines)));
}

ArrayPtr StackAroundNulls(const arrow::Field& field, const arrow::ArrayData* images) {
  std::vector<RowOf> present;
  std::vector<RowOf> merged;
  for (int64_t row = 0; row < images->length; ++row) {
    merged.push_back(images->IsNull(row) ? RowOf{1, 0} : RowOf{0, std::ssize(present)});
    if (images->IsValid(row)) present.push_back({0, row});
  }
  const ArrayPtr stacked = Stack(field, *TakeRows(images->type, {&images, 1}, present));
  const ArrayPtr null = NullArray(stacked->type, 1);
  const std::array<const arrow::ArrayData*, 2> parts = {stacked.get(), null.get()};
  return TakeRows(stacked->type, parts, merged);
}

}  // namespace

bool HasImagesOfAnySize(const arrow::Field& field) {
  if (!HoldsDecodedImages(field)) return false;
  const std::vector<int64_t> shape = ShapeOf(field.type());
  const auto size = std::span(shape).last(kPixelAxes);
  return size[0] == Feature::kVarying || size[1] == Feature::kVarying;
}

bool CanStackImages(const arrow::Field& field, const ArrayPtr& rows) {
  if (!HasImagesOfAnySize(field)) return true;
  if (ShapeOf(rows->type).size() > kPixelAxes) return CanStackImages(field, ItemsOf(*rows));
  std::optional<ImageSize> first;
  for (int64_t image = 0; image < rows->length; ++image) {
    if (rows->IsNull(image)) continue;
    const int64_t height = LengthAt(*rows, image);
    const int64_t width = height > 0 ? LengthAt(*rows->child_data[0], ListOffset(*rows, image)) : 0;
    if (!first) first = ImageSize{height, width};
    if (*first != ImageSize{height, width}) return false;
  }
  return true;
}

ArrayPtr StackImages(const arrow::Field& field, const ArrayPtr& rows) {
  if (!HasImagesOfAnySize(field)) return rows;
  const std::vector<int64_t> shape = ShapeOf(rows->type);
  if (shape.size() == kPixelAxes) {
    return rows->GetNullCount() == 0 ? Stack(field, *rows) : StackAroundNulls(field, rows.get());
  }
  Buffer offsets;
  std::vector<uint8_t> present;
  offsets.Push<int64_t>(0);
  for (int64_t row = 0; row < rows->length; ++row) {
    offsets.Push(ListOffset(*rows, row + 1) - ListOffset(*rows, 0));
    present.push_back(rows->IsValid(row));
  }
  ArrayPtr items = StackImages(field, ItemsOf(*rows));
  return WithPresence(shape[0] == Feature::kVarying
                          ? ListArray(std::move(offsets), std::move(items))
                          : FixedListArray(rows->length, shape[0], std::move(items)),
                      present);
}

}  // namespace recordmill
