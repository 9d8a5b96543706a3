#pragma once

// The Arrow types that every format's columns have, and the means to build them from buffers.
//
//   one number                  the primitive type
//   bytes, text                 large_binary, large_utf8 (a batch may hold more than 2 GiB)
//   a fixed axis                fixed_size_list, one level per axis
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

/// Whether the type is a list, of fixed or varying size. A map is not.
bool IsAxis(const arrow::DataType& type);
/// The size of such a list, or Feature::kVarying.
int64_t AxisSize(const arrow::DataType& list);
/// Wraps `element` in one list level per axis of `shape`. Feature::kVarying makes a varying axis.
TypePtr ShapedType(TypePtr element, std::span<const int64_t> shape);
/// These two take apart what ShapedType() puts together.
TypePtr ElementType(const TypePtr& type);
std::vector<int64_t> ShapeOf(const TypePtr& type);
/// Names a type as messages and `recordmill info` do: "int64", "float32[?, 7]" or "bytes".
std::string TypeName(const TypePtr& type);

/// Makes a sparse column. Each row is a list of samples, and each sample is a list of struct<index:
/// int64, value>.
std::shared_ptr<arrow::Field> SparseField(std::string name, const TypePtr& value, int64_t dim,
                                          bool nullable);

/// Makes a column for which IsJsonText() is true.
std::shared_ptr<arrow::Field> JsonTextField(std::string name, bool nullable);

/// Returns the positions of `names` in the schema. Throws for a name that is repeated or unknown;
/// the message lists the columns, and names `path`.
std::vector<int> FindColumns(const arrow::Schema& schema, const std::vector<std::string>& names,
                             const std::string& path = {});
std::shared_ptr<arrow::Schema> SelectFields(const arrow::Schema& schema,
                                            std::span<const int> columns);

/// Packs bytes that are 0 or 1 into bits, for a validity bitmap or the values of a boolean array.
Buffer PackBits(Bytes flags);

/// `values` holds the elements one after another. Booleans take one byte each.
ArrayPtr NumberArray(TypePtr type, Buffer values);
/// `offsets` holds int64 values, one more than there are rows.
ArrayPtr BytesArray(TypePtr type, Buffer offsets, Buffer bytes);
ArrayPtr ListArray(Buffer offsets, ArrayPtr items);
ArrayPtr FixedListArray(int64_t rows, int64_t size, ArrayPtr items);
/// Sets to null each row whose byte in `present` is 0. The array must be unshared, with no offset.
ArrayPtr WithPresence(ArrayPtr array, Bytes present);

/// Returns where a row starts among the items of a list array of any kind. `row` may equal the
/// array's length, which gives the end of the last row.
int64_t ListOffset(const arrow::ArrayData& list, int64_t row);
/// A value of a binary or text array, with offsets of either width.
Bytes BytesAt(const arrow::ArrayData& array, int64_t row);

/// The first row that is not null, as an array of one; null if there is none.
ArrayPtr FirstValidRow(const ArrayPtr& array);

/// Returns "JPEG" or "PNG" if the value starts with that format's signature, and otherwise "".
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
    // A batch of large values does not fit in the cache, so they are written past it.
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
