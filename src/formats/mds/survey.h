#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "contracts/decoder.h"
#include "contracts/shard.h"
#include "formats/mds/encoding.h"
#include "payloads/array/array_shape.h"

namespace recordmill::mds {

/// A column, and what its values have shown where the encoding leaves the type open.
struct SurveyedColumn {
  Column declared;
  arrays::ArrayShape arrays{};  ///< For kArray and kPixels.
  bool beyond_int64 = false;    ///< For kIntegerText.

  /// `other` has the same declaration.
  void Merge(const SurveyedColumn& other);
};

/// Empty for a shard whose header could not be read, and that no index.json describes.
using Findings = std::vector<SurveyedColumn>;

/// Reads what Survey::Findings() gave. Throws BadData.
Findings ParseFindings(std::string_view stored);

std::unique_ptr<Survey> MakeSurvey(const Shard& shard);

}  // namespace recordmill::mds
