#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "columns/types.h"
#include "recordmill/options.h"

namespace recordmill {

/// Every step of an RLDS episode has one value under this key, so the index counts them.
inline constexpr std::string_view kRldsStepKey = "steps/is_first";

/// A leaf of the tree in TFDS's features.json: one column.
struct TfdsLeaf {
  std::string name{};               ///< The path, joined by "/".
  std::vector<int64_t> sequence{};  ///< The lengths of the sequences around it, outermost first.
  TypePtr dtype{};
  std::vector<int64_t> shape{};  ///< The shape of one item of the innermost sequence.
  /// Anything but kNone stores an item as one bytes value.
  Feature::Encoding encoding = Feature::Encoding::kNone;
  bool optional = false;
  bool in_rlds_steps = false;  ///< Whether its first axis is that of kRldsStepKey.
  std::string labels_file{};   ///< The file that would hold its class names.
  /// If not empty, the reason why it cannot be decoded and is delivered as stored. If it has no
  /// dtype either, only the records can tell its keys and kinds.
  std::string undecodable{};

  /// Whether each item's shape is stored beside it, under a key of its own.
  bool has_stored_shape() const;
};

/// Reads the forms that TFDS has written over the years. The leaves come in the order of their
/// names. Throws BadData.
std::vector<TfdsLeaf> ParseTfdsFeatures(std::string_view json);

}  // namespace recordmill
