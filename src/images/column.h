#pragma once

// Columns that a Feature declares as images.

#include <memory>

#include "columns/nested.h"
#include "recordmill/options.h"

namespace recordmill {

/// The last axes of a column of decoded images: height, width and channels.
inline constexpr size_t kPixelAxes = 3;

/// Notes in the field's metadata that it holds images with this sample type and channel count.
/// On a column of files, those are the defaults for a Feature that decodes them. On a column of
/// pixels, the note says that the last three axes are height, width and channels.
std::shared_ptr<arrow::Field> WithPixelFormat(const arrow::Field& field, const TypePtr& sample,
                                              int64_t channels);
bool HasPixelFormat(const arrow::Field& field);

/// The channels in the field's pixel format; 3 if it has none.
int ChannelsOf(const arrow::Field& field);
/// Whether the field's images are float32 values, such as depths, and not colours.
bool HasFloatImages(const arrow::Field& field);
/// Whether the field holds pixels that a Feature has decoded.
bool HoldsDecodedImages(const arrow::Field& field);

/// Fills in the dtype and the shape where an image feature leaves them open. Returns `stored` with
/// the pixel format of the result. Throws BadData if no image could fit the feature.
std::shared_ptr<arrow::Field> SettleImages(Feature& feature, const arrow::Field& stored);

/// Decodes a column of files. `feature` and `field` come from SettleImages(). Throws BadRow.
ArrayPtr DecodeImages(Nested column, const Feature& feature, const arrow::Field& field);

}  // namespace recordmill
