#pragma once

// The Arrow types that every format's columns have, and the means to build them from buffers.
//
//   one number                  the primitive type
//   bytes, text                 large_binary, large_utf8 (a batch may hold more than 2 GiB)
//   a fixed axis                fixed_size_list, one level an axis
//   a varying axis              large_list
//   sparse samples              SparseField()
//   values of no one type       JsonTextField()
//
// A field is nullable exactly if some row may lack it: NumPy batches mask by that flag.

#include <arrow/array/data.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "base/streaming_copy.h"
#include "recordmill/description.h"

namespace recordmill {

using TypePtr = std::shared_ptr<arrow::DataType>;
using ArrayPtr = std::shared_ptr<arrow::ArrayData>;
using BatchPtr = std::shared_ptr<arrow::RecordBatch>;

inline constexpr const char* kKeyColumn = "_key";

/// `element` under one list level for each axis; Feature::kVarying is a varying one.
TypePtr ShapedType(TypePtr element, std::span<const int64_t> shape);
/// The inverse of ShapedType().
TypePtr ElementType(const TypePtr& type);
std::vector<int64_t> ShapeOf(const TypePtr& type);
/// "int64", "float32[?, 7]", "bytes": a type as messages and `info` show it.
std::string TypeName(const TypePtr& type);

/// A row is a list of samples, and a sample a list of struct<index: int64, value>.
std::shared_ptr<arrow::Field> SparseField(std::string name, const TypePtr& value, int64_t dim,
                                          bool nullable);

/// A column for which IsJsonText() holds.
std::shared_ptr<arrow::Field> JsonTextField(std::string name, bool nullable);

/// The positions of `names` in the schema. Throws, listing the columns, for an unknown name.
std::vector<int> FindColumns(const arrow::Schema& schema, const std::vector<std::string>& names,
                             const std::string& path = {});
std::shared_ptr<arrow::Schema> SelectFields(const arrow::Schema& schema,
                                            std::span<const int> columns);

/// One bit from each byte, which is 0 or 1: a validity bitmap, or the values of a boolean array.
Buffer PackBits(Bytes flags);

/// `values` holds one element after another; a byte each for booleans.
ArrayPtr NumberArray(TypePtr type, Buffer values);
/// `offsets` holds int64 values, one more than there are rows.
ArrayPtr BytesArray(TypePtr type, Buffer offsets, Buffer bytes);
ArrayPtr ListArray(Buffer offsets, ArrayPtr items);
ArrayPtr FixedListArray(int64_t rows, int64_t size, ArrayPtr items);
/// Makes null the rows whose byte in `present` is 0. The array is fresh and has no offset.
ArrayPtr WithPresence(ArrayPtr array, Bytes present);

/// Where row `row` starts among the items of a list array of any kind; `row` may be its length.
int64_t ListOffset(const arrow::ArrayData& list, int64_t row);
/// A value of a binary or text array, with offsets of either width.
Bytes BytesAt(const arrow::ArrayData& array, int64_t row);

/// The first row that is not null, as an array of one; null if there is none.
ArrayPtr FirstValidRow(const ArrayPtr& array);

/// "JPEG", "PNG" or "", by a value's first bytes.
inline std::string_view ImageFormatOf(Bytes value) {
  if (AsText(value).starts_with("\xFF\xD8\xFF")) return "JPEG";
  return AsText(value).starts_with("\x89PNG") ? "PNG" : "";
}

BatchPtr MakeBatch(std::shared_ptr<arrow::Schema> schema, size_t rows,
                   std::vector<ArrayPtr> columns);

/// Builds a large_binary or large_utf8 array.
class BytesBuilder {
 public:
  BytesBuilder() { offsets_.Push<int64_t>(0); }
  void Reserve(size_t values, size_t bytes) {
    offsets_.Reserve((values + 1) * sizeof(int64_t));
    bytes_.Reserve(bytes);
  }
  void Add(Bytes value) {
    if (value.size() >= 16 * kKiB && bytes_.capacity() >= 2 * kMiB) {
      StreamingCopy(bytes_.Extend(value.size()), value);
    } else {
      bytes_.Append(value);
    }
    offsets_.Push(static_cast<int64_t>(bytes_.size()));
  }
  ArrayPtr Finish(TypePtr type) {
    return BytesArray(std::move(type), std::move(offsets_), std::move(bytes_));
  }

 private:
  Buffer offsets_;
  Buffer bytes_;
};

}  // namespace recordmill
