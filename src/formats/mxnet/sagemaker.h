#pragma once

// SageMaker's protobuf Record: what files hold, and how one value is read.

#include <array>
#include <map>
#include <string>
#include <vector>

#include "base/wire.h"
#include "contracts/decoder.h"

namespace recordmill::mxnet {

/// The names of a Record's fields, starting with field 1. The first kMapFields are maps.
inline constexpr std::array<std::string_view, 5> kFieldNames = {"features", "label", "uid",
                                                                "metadata", "configuration"};
inline constexpr uint64_t kMapFields = 2;

/// The numbers are the fields of SageMaker's Value.
enum class ValueType : uint8_t { kFloat32 = 2, kFloat64 = 3, kInt32 = 7, kBytes = 9 };

/// One entry of a Record's maps, or one of its strings. It points into the record.
struct NamedValue {
  std::string column{};
  ValueType type = ValueType::kFloat32;
  std::vector<Bytes> values{};  ///< Runs of packed numbers, or one string each.
  std::vector<Bytes> keys{};    ///< Runs of varints.
  std::vector<int64_t> shape{};
  uint64_t count = 0;      ///< The number of values.
  bool sparse = false;     ///< A row of zeros has a shape alone.
  uint64_t dimension = 0;  ///< The size that it has once dense.
};

/// Returns one value per column. If a name repeats, its last value counts. Throws BadData.
std::vector<NamedValue> ParseSageMakerRecord(Bytes payload);
/// Whether the payload is a Record with features or labels, and nothing unknown.
bool IsSageMakerRecord(Bytes payload);

/// What all records say of one column.
struct ValueFigures {
  uint64_t records = 0;
  ValueType type = ValueType::kFloat32;  ///< kFloat64 where number types differ.
  bool sparse = false;
  uint64_t dimension = 0;        ///< The largest in any record.
  std::vector<int64_t> shape{};  ///< One varying axis where records differ.

  static ValueFigures Of(const NamedValue& value);
  /// Throws BadData for bytes in one and numbers in the other.
  void Merge(const std::string& column, const ValueFigures& more);
  void Encode(std::string& out) const;
  static ValueFigures Decode(ByteReader& in);
};

using ValueColumns = std::map<std::string, ValueFigures>;

}  // namespace recordmill::mxnet
