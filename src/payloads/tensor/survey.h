#pragma once

#include <compare>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "contracts/decoder.h"

namespace recordmill::tensor {

/// Tensors have no names, so those that agree in these three numbers share a column.
struct TensorKind {
  uint64_t position;
  uint64_t type_id;
  uint64_t rank;
  auto operator<=>(const TensorKind&) const = default;
};

struct TensorFigures {
  uint64_t records = 0;
  std::vector<int64_t> shape{};  ///< Feature::kVarying where records differ.
  bool lod = false;
};

/// What the records of one or more files hold.
struct Findings {
  uint64_t records = 0;
  bool opaque = false;  ///< Some record is not a tensor list.
  std::map<TensorKind, TensorFigures> tensors{};

  void Add(const TensorKind& kind, const TensorFigures& more);
  /// Adds the Findings() of a survey.
  void Merge(std::string_view encoded);
};

/// If `payload` is "tensors", a record that is not a tensor list is damage. If it is "raw", no
/// record is parsed. Otherwise the first such record makes the findings opaque.
std::unique_ptr<Survey> MakeTensorSurvey(std::string_view payload);

}  // namespace recordmill::tensor
