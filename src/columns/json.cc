#include "columns/json.h"

#include <arrow/array/array_base.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <arrow/util/base64.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/float16.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <array>
#include <cmath>

#include "base/status.h"
#include "base/text.h"

namespace recordmill {
namespace {

using arrow::Type;

constexpr int64_t kPreviewItems = 8;
constexpr size_t kPreviewBytes = 80;

enum class Style { kPrinted, kPreview, kStored };

template <typename T>
void AppendFloat(T value, Style style, std::string& out) {
  if (std::isfinite(value)) {
    const std::string text = fmt::format("{}", value);
    out += text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
  } else {
    const std::string word = std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
    out += style == Style::kStored ? word : '"' + word + '"';
  }
}

void AppendBytes(std::string_view bytes, Style style, std::string& out) {
  const bool text = IsUtf8(bytes);
  if (style == Style::kStored && text) {
    AppendStoredText(bytes, out);
  } else if (style != Style::kPreview) {
    out += text ? JsonText(bytes)
                : fmt::format(R"({{"base64":"{}"}})", arrow::util::base64_encode(bytes));
  } else if (!text || bytes.find('\0') != std::string_view::npos) {
    const std::string_view image = ImageFormatOf(AsBytes(bytes));
    out += fmt::format("<{}{}{} bytes>", image, image.empty() ? "" : ", ", bytes.size());
  } else {
    out += JsonText(bytes.substr(0, kPreviewBytes));
    if (bytes.size() > kPreviewBytes) out += fmt::format("... ({} bytes)", bytes.size());
  }
}

/// Arrow prints no year beyond 32,767. The calendar repeats every 400 years, so such a time is
/// moved by whole cycles, and its year is corrected in the text.
std::string ScalarText(const arrow::ArrayData& column, int64_t row) {
  constexpr int64_t kCycleDays = 146'097;
  constexpr std::array<int64_t, 3> kTicksPerDay = {86'400, 86'400'000, 86'400'000'000};
  const auto scalar = Unwrap(arrow::MakeArray(column.Slice(row, 1))->GetScalar(0));
  int64_t cycles = 0;
  const auto move = [&](auto& value, int64_t ticks_per_day) {
    const int64_t cycle = kCycleDays * ticks_per_day;
    if (std::abs(value / cycle) < 64) return;
    cycles = value / cycle;
    value %= cycle;
  };
  if (auto* date = dynamic_cast<arrow::Date32Scalar*>(scalar.get())) move(date->value, 1);
  if (auto* date = dynamic_cast<arrow::Date64Scalar*>(scalar.get()))
    move(date->value, kTicksPerDay[1]);
  if (auto* time = dynamic_cast<arrow::TimestampScalar*>(scalar.get())) {
    const auto unit = static_cast<const arrow::TimestampType&>(*column.type).unit();
    if (unit != arrow::TimeUnit::NANO) move(time->value, kTicksPerDay[unit]);
  }
  std::string text = scalar->ToString();
  if (cycles == 0) return text;
  return fmt::format("{}{}", std::stoi(text) + 400 * cycles, text.substr(4));
}

void AppendValue(const arrow::ArrayData& column, int64_t row, Style style, std::string& out);

void AppendMapAsObject(const arrow::ArrayData& map, int64_t row, std::string& out) {
  const arrow::ArrayData& entries = *map.child_data[0];
  out += '{';
  for (int64_t i = ListOffset(map, row); i < ListOffset(map, row + 1); ++i) {
    if (i > ListOffset(map, row)) out += ',';
    AppendValue(*entries.child_data[0], entries.offset + i, Style::kStored, out);
    out += ':';
    AppendValue(*entries.child_data[1], entries.offset + i, Style::kStored, out);
  }
  out += '}';
}

void AppendValue(const arrow::ArrayData& column, int64_t row, Style style, std::string& out) {
  const bool preview = style == Style::kPreview;
  const arrow::DataType& type = *column.type;
  const Type::type id = type.id();
  const std::string_view comma = preview ? ", " : ",";
  if (!column.IsValid(row)) {
    out += "null";
  } else if (id == Type::BOOL) {
    out += arrow::bit_util::GetBit(column.GetValues<uint8_t>(1, 0), column.offset + row) ? "true"
                                                                                         : "false";
  } else if (arrow::is_integer(id)) {
    const int width = type.byte_width();
    uint64_t bits = 0;
    std::memcpy(&bits, column.GetValues<uint8_t>(1, (column.offset + row) * width), width);
    const int unused = 64 - 8 * width;
    out += arrow::is_signed_integer(id)
               ? fmt::to_string(static_cast<int64_t>(bits << unused) >> unused)
               : fmt::to_string(bits);
  } else if (id == Type::HALF_FLOAT) {
    AppendFloat(arrow::util::Float16::FromBits(column.GetValues<uint16_t>(1)[row]).ToFloat(), style,
                out);
  } else if (id == Type::FLOAT) {
    AppendFloat(column.GetValues<float>(1)[row], style, out);
  } else if (id == Type::DOUBLE) {
    AppendFloat(column.GetValues<double>(1)[row], style, out);
  } else if (arrow::is_base_binary_like(id)) {
    AppendBytes(AsText(BytesAt(column, row)), style, out);
  } else if (id == Type::FIXED_SIZE_BINARY) {
    const int width = type.byte_width();
    AppendBytes(
        {column.GetValues<char>(1, (column.offset + row) * width), static_cast<size_t>(width)},
        style, out);
  } else if (style == Style::kStored && id == Type::MAP &&
             arrow::is_string(type.field(0)->type()->field(0)->type()->id())) {
    AppendMapAsObject(column, row, out);
  } else if (id == Type::DICTIONARY) {
    const auto array = arrow::MakeArray(column.Slice(row, 1));
    const int64_t index = static_cast<const arrow::DictionaryArray&>(*array).GetValueIndex(0);
    AppendValue(*column.dictionary, index, style, out);
  } else if (arrow::is_list(id) || id == Type::MAP) {
    const int64_t first = ListOffset(column, row);
    const int64_t count = ListOffset(column, row + 1) - first;
    // Lists of lists show fewer, or a preview would grow with each axis.
    const int64_t most = type.field(0)->type()->num_fields() > 0 ? 2 : kPreviewItems;
    const int64_t shown = preview && count > most + 2 ? most : count;
    out += '[';
    for (int64_t i = 0; i < shown; ++i)
      AppendValue(*column.child_data[0], first + i, style, i > 0 ? out += comma : out);
    out += shown < count ? fmt::format(", ... {} in all]", count) : "]";
  } else if (id == Type::STRUCT) {
    out += '{';
    for (int i = 0; i < type.num_fields(); ++i) {
      if (i > 0) out += comma;
      const std::string& name = type.field(i)->name();
      if (style == Style::kStored && IsUtf8(name)) {
        AppendStoredText(name, out);
      } else {
        out += JsonText(name);
      }
      out += ':';
      AppendValue(*column.child_data[i], column.offset + row, style, out);
    }
    out += '}';
  } else {
    out += JsonText(ScalarText(column, row));
  }
}

}  // namespace

std::string JsonText(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', Printable(text) != text,
                                   nlohmann::json::error_handler_t::replace);
}

void AppendJson(const arrow::ArrayData& column, int64_t row, std::string& out) {
  AppendValue(column, row, Style::kPrinted, out);
}

void AppendStoredJson(const arrow::ArrayData& column, int64_t row, std::string& out) {
  AppendValue(column, row, Style::kStored, out);
}

void AppendStoredText(std::string_view text, std::string& out) {
  const auto needs_escape = [](uint8_t c) { return c < ' ' || c == '"' || c == '\\'; };
  out += '"';
  while (true) {
    const size_t plain = std::ranges::find_if(text, needs_escape) - text.begin();
    out += text.substr(0, plain);
    if (plain == text.size()) break;
    constexpr std::string_view kNamed = "\"\\\n\r\t";
    constexpr std::string_view kNames = "\"\\nrt";
    out += '\\';
    if (const size_t named = kNamed.find(text[plain]); named != std::string_view::npos) {
      out += kNames[named];
    } else {
      out += fmt::format("u{:04x}", static_cast<int>(text[plain]));
    }
    text.remove_prefix(plain + 1);
  }
  out += '"';
}

void AppendOnOneLine(std::string_view json, std::string& out) {
  while (!json.empty()) {
    const size_t end = json.find('\n');
    std::string_view line = json.substr(0, end);
    if (line.ends_with('\r')) line.remove_suffix(1);
    out += line;
    // The next line's indentation goes with the break.
    json.remove_prefix(std::min(json.find_first_not_of(" \t\r\n", end), json.size()));
  }
}

void AppendPrintedJson(std::string_view json, std::string& out) {
  while (!json.empty()) {
    const size_t next = std::min(json.find_first_of("\"NI-"), json.size());
    AppendOnOneLine(json.substr(0, next), out);
    json.remove_prefix(next);
    size_t size = std::min<size_t>(json.size(), 1);
    if (json.starts_with('"')) {
      while (size < json.size() && json[size] != '"') size += json[size] == '\\' ? 2 : 1;
      size = std::min(size + 1, json.size());
      const auto text = nlohmann::json::parse(json.substr(0, size), nullptr, false);
      out += JsonText(text.is_string() ? text.get<std::string>() : json.substr(0, size));
    } else if (json.starts_with('-') && !json.starts_with("-I")) {
      out += '-';
    } else if (!json.empty()) {
      size = std::min(json.find_first_not_of("-NaInfity"), json.size());
      out += JsonText(json.substr(0, size));
    }
    json.remove_prefix(size);
  }
}

void AppendPreview(const arrow::ArrayData& column, int64_t row, std::string& out) {
  AppendValue(column, row, Style::kPreview, out);
}

}  // namespace recordmill
