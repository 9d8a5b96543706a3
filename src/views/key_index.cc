#include "views/key_index.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <cmath>
#include <map>

#include "source/gather.h"

namespace recordmill {
namespace {

// The first byte of an encoded key.
enum Sort : char { kNatural = 'u', kNegative = 'i', kFraction = 'f', kText = 't' };

template <typename T>
void Encode(const T& value, std::string& out) {
  if constexpr (std::is_convertible_v<T, std::string_view>) {
    out.assign(1, kText).append(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    if (value == std::trunc(value) && value >= -0x1p63 && value < 0x1p64) {
      return value < 0 ? Encode(static_cast<int64_t>(value), out)
                       : Encode(static_cast<uint64_t>(value), out);
    }
    AppendFixed<double>(out.assign(1, kFraction), value);
  } else {
    AppendFixed<uint64_t>(out.assign(1, std::cmp_less(value, 0) ? kNegative : kNatural), value);
  }
}

using Encoder = void (*)(const arrow::Array&, int64_t, std::string&);

template <typename T>
void EncodeNumber(const arrow::Array& keys, int64_t row, std::string& out) {
  Encode(keys.data()->GetValues<T>(1)[row], out);
}

template <typename Array>
void EncodeBytes(const arrow::Array& keys, int64_t row, std::string& out) {
  Encode(static_cast<const Array&>(keys).GetView(row), out);
}

Encoder EncoderFor(const arrow::Field& field) {
  using arrow::Type;
  static const std::map<Type::type, Encoder> encoders = {
      {Type::INT8, EncodeNumber<int8_t>},
      {Type::INT16, EncodeNumber<int16_t>},
      {Type::INT32, EncodeNumber<int32_t>},
      {Type::INT64, EncodeNumber<int64_t>},
      {Type::UINT8, EncodeNumber<uint8_t>},
      {Type::UINT16, EncodeNumber<uint16_t>},
      {Type::UINT32, EncodeNumber<uint32_t>},
      {Type::UINT64, EncodeNumber<uint64_t>},
      {Type::FLOAT, EncodeNumber<float>},
      {Type::DOUBLE, EncodeNumber<double>},
      {Type::BINARY, EncodeBytes<arrow::BinaryArray>},
      {Type::STRING, EncodeBytes<arrow::BinaryArray>},
      {Type::LARGE_BINARY, EncodeBytes<arrow::LargeBinaryArray>},
      {Type::LARGE_STRING, EncodeBytes<arrow::LargeBinaryArray>},
      {Type::FIXED_SIZE_BINARY, EncodeBytes<arrow::FixedSizeBinaryArray>}};
  const auto found = encoders.find(field.type()->id());
  if (found == encoders.end()) {
    WrongCall("column '{}' holds {}, but a key is one number, text or bytes", field.name(),
              TypeName(field.type()));
  }
  return found->second;
}

std::shared_ptr<arrow::Field> FieldOf(const Source& source, const std::string& column) {
  return source.schema()->field(FindColumns(*source.schema(), {column})[0]);
}

}  // namespace

std::string EncodeKey(const Key& key) {
  std::string encoded;
  std::visit([&](const auto& value) { Encode(value, encoded); }, key);
  return encoded;
}

std::string KeyText(std::string_view encoded) {
  const char* value = encoded.data() + 1;
  if (encoded[0] == kText) return fmt::format("'{}'", encoded.substr(1, 100));
  if (encoded[0] == kFraction) return fmt::format("{}", Load<double>(value));
  return encoded[0] == kNatural ? std::to_string(Load<uint64_t>(value))
                                : std::to_string(Load<int64_t>(value));
}

bool HoldsNumbers(const Source& source, const std::string& column) {
  const auto field = FieldOf(source, column);
  EncoderFor(*field);
  return arrow::is_numeric(field->type()->id());
}

void ScanKeys(const Source& source, const std::string& column,
              const std::function<void(int64_t, std::optional<std::string_view>)>& visit) {
  const Encoder encode = EncoderFor(*FieldOf(source, column));
  std::string encoded;
  ScanChunks(*source.Select({column}), [&](int64_t first_row, const Gathered& rows) {
    const std::shared_ptr<arrow::Array> keys = rows.batch->column(0);
    rows.ForEachRow([&](int64_t in_batch, int64_t in_chunk) {
      if (keys->IsNull(in_batch)) return visit(first_row + in_chunk, std::nullopt);
      encode(*keys, in_batch, encoded);
      visit(first_row + in_chunk, encoded);
    });
  });
}

KeyIndex::KeyIndex(const Source& source, const std::string& column) : keys_(source.num_rows()) {
  first_rows_.reserve(source.num_rows());
  ScanKeys(source, column, [&](int64_t row, std::optional<std::string_view> key) {
    if (!key) return;
    const int64_t number = keys_.Add(*key);
    if (number == std::ssize(first_rows_)) {
      first_rows_.push_back(row);
    } else if (!repeat_) {
      repeat_ = {std::string(*key), first_rows_[number], row};
    }
  });
}

std::optional<int64_t> KeyIndex::Find(std::string_view encoded) const {
  const std::optional<int64_t> number = keys_.Find(encoded);
  return number ? std::optional(first_rows_[*number]) : std::nullopt;
}

}  // namespace recordmill
