#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "columns/types.h"

namespace recordmill::mds {

/// How the values of one column are stored.
struct Encoding {
  enum class Kind : uint8_t {
    kNumbers,      ///< One number, or an array whose type and shape the name gives.
    kBytes,        ///< Also image files, pickles, and encodings that users have added.
    kText,         ///< Also `str_decimal`, which no numeric type holds exactly.
    kJson,         ///< JSON text.
    kIntegerText,  ///< `str_int`.
    kFloatText,    ///< `str_float`.
    kArray,        ///< An array that starts with its shape, and perhaps with its type before that.
    kPixels,       ///< `pil`: a size, a mode, and raw pixels.
  };
  /// Whether a value is a list of such items, and what comes before the sizes of the items.
  enum class List : uint8_t { kNo, kAfterCount, kAfterZeroAndCount };

  Kind kind = Kind::kBytes;
  List list = List::kNo;
  TypePtr element{};             ///< Of kNumbers, and of kArray unless each value names its own.
  std::vector<int64_t> shape{};  ///< Of kNumbers.

  /// Whether the column's type can be told only from its values.
  bool NeedsSurvey() const {
    return kind == Kind::kArray || kind == Kind::kPixels || kind == Kind::kIntegerText;
  }
};

struct Column {
  std::string name;
  std::string encoding_name;  ///< As it is written, such as "ndarray:int32".
  Encoding encoding;
  std::optional<uint32_t> size;  ///< Of every value. Unset if each record states it.

  bool operator==(const Column& other) const {
    return name == other.name && encoding_name == other.encoding_name && size == other.size;
  }
};

/// The columns of a shard, in their stored order. Never empty.
using Columns = std::vector<Column>;

/// Reads the three `column_` lists, which a shard's header and its entry in index.json both have.
/// Throws BadData.
Columns ParseColumns(const nlohmann::json& declaration);
/// The inverse of ParseColumns().
nlohmann::json DeclareColumns(const Columns& columns);

/// Throws BadData. Never copy or print the result: both recurse as deeply as the text nests.
nlohmann::json ParseJson(std::string_view text);

}  // namespace recordmill::mds
