#pragma once

#include <memory>

#include "columns/nested.h"
#include "recordmill/options.h"

namespace recordmill {

/// Height, width and channels.
inline constexpr size_t kPixelAxes = 3;

/// Notes, in the field's metadata, that it holds images of this sample type and channel count. On
/// encoded files that is what a Feature gets unless it says otherwise. On pixels it says that the
/// last three axes are height, width and channels, which NumPy batches need to know.
std::shared_ptr<arrow::Field> WithPixelFormat(const arrow::Field& field, const TypePtr& sample,
                                              int64_t channels);
bool HasPixelFormat(const arrow::Field& field);

/// Completes the dtype and shape of an image feature, and gives its field. Throws BadData if no
/// image could fit.
std::shared_ptr<arrow::Field> SettleImages(Feature& feature, const arrow::Field& stored);

/// Decodes a column of files, for what SettleImages() left and gave. Throws BadRow.
ArrayPtr DecodeImages(Nested column, const Feature& feature, const arrow::Field& field);

}  // namespace recordmill
