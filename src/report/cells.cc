#include "report/cells.h"

#include <arrow/array/array_base.h>
#include <arrow/array/array_nested.h>
#include <arrow/scalar.h>

#include "base/status.h"
#include "columns/json.h"
#include "columns/nested.h"
#include "report/json.h"
#include "report/thumbnail.h"

namespace recordmill::report {
namespace {

/// Makes a thumbnail of the first image file in the value.
std::optional<Thumbnail> FileThumbnail(const arrow::Scalar& value) {
  if (!value.is_valid) return std::nullopt;
  if (const auto* bytes = dynamic_cast<const arrow::BaseBinaryScalar*>(&value)) {
    return ThumbnailOfFile(AsBytes(bytes->view()));
  }
  if (value.type->id() == arrow::Type::STRUCT) {
    for (const auto& member : static_cast<const arrow::StructScalar&>(value).value) {
      if (auto thumbnail = FileThumbnail(*member)) return thumbnail;
    }
  }
  const auto* list = dynamic_cast<const arrow::BaseListScalar*>(&value);
  if (list == nullptr || list->value->length() == 0) return std::nullopt;
  return FileThumbnail(*Unwrap(list->value->GetScalar(0)));
}

/// Makes a thumbnail of uint8 values whose axes are height, width, and one to four channels. If
/// there are more axes, it shows the first image.
std::optional<Thumbnail> ArrayThumbnail(const arrow::Array& column, int64_t row) {
  if (ElementType(column.type())->id() != arrow::Type::UINT8) return std::nullopt;
  if (ShapeOf(column.type()).size() > 3) {
    const auto steps = Unwrap(column.GetScalar(row));
    const auto& items = static_cast<const arrow::BaseListScalar&>(*steps).value;
    return steps->is_valid && items->length() > 0 ? ArrayThumbnail(*items, 0) : std::nullopt;
  }
  const Nested picture(column.Slice(row, 1)->data());
  const int64_t size = picture.values->length;
  if (picture.axes.size() != 3 || size == 0) return std::nullopt;
  const int64_t height = picture.axes[1].items;
  const int64_t width = picture.axes[2].items / height;
  const int64_t channels = size / picture.axes[2].items;
  if (channels > 4 || height * width * channels != size) return std::nullopt;
  const Buffer pixels =
      Buffer::CopyOf({picture.values->GetValues<uint8_t>(1), static_cast<size_t>(size)});
  return ThumbnailOfPixels({height, width, static_cast<int>(channels), 1}, pixels);
}

}  // namespace

std::string CellJson(const arrow::Array& column, int64_t row) {
  if (column.IsNull(row)) return "null";
  const auto value = Unwrap(column.GetScalar(row));
  std::optional<Thumbnail> thumbnail = ArrayThumbnail(column, row);
  if (!thumbnail) thumbnail = FileThumbnail(*value);
  JsonObject cell;
  if (thumbnail)
    return cell.Text("image", thumbnail->url).Text("text", thumbnail->caption).Finish();
  std::string text;
  AppendPreview(*column.data(), row, text);
  return cell.Text("text", text).Finish();
}

}  // namespace recordmill::report
