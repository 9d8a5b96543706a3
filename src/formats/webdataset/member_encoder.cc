#include "formats/webdataset/member_encoder.h"

#include <arrow/util/bit_util.h>

#include <algorithm>
#include <vector>

#include "base/fail.h"
#include "base/text.h"
#include "codecs/compression.h"
#include "columns/cast.h"
#include "columns/json.h"
#include "payloads/array/npy.h"
#include "payloads/json/survey.h"
#include "recordmill/options.h"

namespace recordmill::webdataset {
namespace {

constexpr int kGzipLevel = 6;

template <typename... Args>
[[noreturn]] void Refuse(fmt::format_string<Args...> cause, Args&&... args) {
  throw BadData(Kind::kSchema, fmt::format(cause, std::forward<Args>(args)...));
}

bool IsBytes(const arrow::DataType& type) {
  return arrow::is_binary(type.id()) || type.id() == arrow::Type::FIXED_SIZE_BINARY;
}

/// Whether a field with this content gives the column's values back. Bytes are a member that the
/// caller has encoded, and so fit any field.
bool CanHold(Content content, const arrow::Field& column) {
  const TypePtr& type = column.type();
  if (IsBytes(*type) || content == Content::kJson) return true;
  if (content == Content::kText) return arrow::is_string(type->id()) && !IsJsonText(column);
  if (content == Content::kInteger) return arrow::is_integer(type->id());
  // An empty Python list has no element type.
  const TypePtr element = ElementType(type);
  return content == Content::kArray && (IsNumber(*element) || element->id() == arrow::Type::NA);
}

std::string_view ExtensionFor(const arrow::Field& column) {
  const TypePtr& type = column.type();
  if (CanHold(Content::kText, column)) return ".txt";
  if (arrow::is_integer(type->id()) && type->id() != arrow::Type::UINT64) return ".cls";
  // Lists of lists need not be rectangular, unless their type says so.
  const std::vector<int64_t> shape = ShapeOf(type);
  const bool rectangular =
      !shape.empty() && std::count(shape.begin() + 1, shape.end(), Feature::kVarying) == 0;
  return rectangular && IsNumber(*ElementType(type)) ? ".npy" : ".json";
}

Bytes StoredBytes(const arrow::ArrayData& values, int64_t row) {
  if (values.type->id() != arrow::Type::FIXED_SIZE_BINARY) return BytesAt(values, row);
  const size_t width = values.type->byte_width();
  return {values.GetValues<uint8_t>(1, (values.offset + row) * width), width};
}

void RequireValid(const arrow::ArrayData& array, int64_t begin, int64_t end) {
  if (array.type->id() != arrow::Type::NA && !array.MayHaveNulls()) return;
  for (int64_t item = begin; item < end; ++item) {
    if (!array.IsValid(item)) Refuse("a NumPy file cannot hold an absent element");
  }
}

}  // namespace

std::string FieldFor(const arrow::Field& column) {
  std::string field = Lowercase(column.name());
  std::ranges::replace(field, '/', '.');
  if (field.empty() || field == kKeyColumn || !IsUtf8(field) || field.find('\0') != field.npos) {
    Refuse("a member cannot be named after the column '{}'", column.name());
  }
  if (CanHold(CodingByExtension(field).content, column)) return field;
  if (NeedsEncodedFile(field)) {
    Refuse(
        "column '{}' has {}, but a member of that name is a file; encode the values to bytes "
        "first, or rename the column",
        column.name(), DescribeType(column));
  }
  return field + std::string(ExtensionFor(column));
}

MemberEncoder::MemberEncoder(const arrow::Field& column, ArrayPtr values, std::string field)
    : column_name_(column.name()),
      values_(std::move(values)),
      field_(std::move(field)),
      coding_(CodingByExtension(field_)),
      is_json_text_(IsJsonText(column)),
      is_bytes_(IsBytes(*column.type())) {
  if (CanHold(coding_.content, column)) return;
  Refuse(
      "column '{0}' has {1}, but its earlier values went to the field '{2}', which cannot hold "
      "that; a column named '{0}.json' holds any value",
      column_name_, DescribeType(column), field_);
}

Bytes MemberEncoder::Encode(int64_t row, std::string& scratch) const try {
  const Bytes content = EncodeContent(row, scratch);
  if (!coding_.gzipped) return content;
  scratch = AsText(CompressBlock(Compression::kGzip, content, kGzipLevel).bytes());
  return AsBytes(scratch);
} catch (const BadData& bad) {
  throw BadData(bad.kind() == Kind::kLimit ? Kind::kLimit : Kind::kSchema,
                fmt::format("column '{}': {}", column_name_, bad.what()));
}

Bytes MemberEncoder::EncodeContent(int64_t row, std::string& scratch) const {
  scratch.clear();
  if (coding_.content == Content::kArray && !is_bytes_) {
    AppendNpy(row, scratch);
    return AsBytes(scratch);
  }
  const bool verbatim = is_bytes_ || is_json_text_ || coding_.content == Content::kText;
  if (!verbatim) AppendStoredJson(*values_, row, scratch);  // An integer too is spelt as in JSON.
  const Bytes content = verbatim ? StoredBytes(*values_, row) : AsBytes(scratch);
  Check(content);
  return content;
}

void MemberEncoder::Check(Bytes content) const {
  if (coding_.content == Content::kText) CheckText(content);
  if (coding_.content == Content::kInteger) ParseInteger(content);
  if (coding_.content == Content::kArray) arrays::ReadNpy(content);
  if (coding_.content != Content::kJson) return;
  JsonObjects object;
  object.Begin();
  object.AddChecked(field_, content);
  object.End();
  json::CheckRecord(object.bytes());
}

void MemberEncoder::AppendNpy(int64_t row, std::string& out) const {
  // [begin, end) are the row's items at each level in turn.
  const arrow::ArrayData* level = values_.get();
  int64_t begin = row;
  int64_t end = row + 1;
  std::vector<int64_t> shape;
  for (; !level->child_data.empty(); level = level->child_data[0].get()) {
    RequireValid(*level, begin, end);
    const auto size_of = [&](int64_t list) {
      return ListOffset(*level, list + 1) - ListOffset(*level, list);
    };
    shape.push_back(begin < end ? size_of(begin) : std::max<int64_t>(ShapeOf(level->type)[0], 0));
    for (int64_t list = begin; list < end; ++list) {
      if (size_of(list) != shape.back()) Refuse("a NumPy file cannot hold rows of several lengths");
    }
    const int64_t items = (end - begin) * shape.back();
    begin = items > 0 ? ListOffset(*level, begin) : 0;
    end = begin + items;
  }
  RequireValid(*level, begin, end);

  // NumPy too gives an empty list the type float64.
  const bool untyped = level->type->id() == arrow::Type::NA;
  arrays::AppendNpyHeader(untyped ? *arrow::float64() : *level->type, shape, out);
  if (begin == end) return;
  const uint8_t* const elements = level->GetValues<uint8_t>(1, 0);
  if (level->type->id() == arrow::Type::BOOL) {
    for (int64_t item = begin; item < end; ++item) {
      out += arrow::bit_util::GetBit(elements, level->offset + item) ? '\1' : '\0';
    }
    return;
  }
  const size_t width = level->type->byte_width();
  out += AsText({elements + (level->offset + begin) * width, (end - begin) * width});
}

}  // namespace recordmill::webdataset
