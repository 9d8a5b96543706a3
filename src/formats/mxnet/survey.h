#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "base/checksum.h"
#include "formats/mxnet/sagemaker.h"

namespace recordmill::mxnet {

enum class PayloadKind : uint8_t { kBytes, kImage, kInsightFace, kSageMaker };

std::string_view PayloadName(PayloadKind payload);
/// Returns nullopt for "", which means that the content decides.
std::optional<PayloadKind> PayloadNamed(std::string_view name);

/// Stands for a set of record offsets, so that an .idx can be checked without the set at hand.
struct OffsetDigest {
  uint64_t count = 0;
  uint64_t sum = 0;
  uint64_t largest = 0;

  void Add(uint64_t offset) {
    ++count;
    sum += Scramble(offset);
    largest = std::max(largest, offset);
  }
  bool operator==(const OffsetDigest&) const = default;
};

/// What one file holds.
struct Findings {
  PayloadKind payload = PayloadKind::kBytes;
  OffsetDigest offsets{};  ///< Covers all records, even those that are not rows.

  // About image headers.
  uint64_t largest_id = 0;
  uint64_t least_flag = UINT32_MAX;
  uint64_t largest_flag = 0;
  uint64_t label_arrays = 0;  ///< Rows whose flag is not 0.
  uint64_t bare_labels = 0;   ///< Those of them that have no content.

  // About SageMaker's records.
  uint64_t unparsed =
      0;  ///< Records that became rows before the payload was known, but do not parse.
  ValueColumns values{};

  static Findings Decode(std::string_view encoded);
};

/// Set in the note of each row after damage, which may have held any number of records.
inline constexpr uint64_t kUncounted = uint64_t{1} << 62;

/// A row's note is the number of records before it that are not rows. With `skip_header`, the first
/// record that has the id 0 and two labels is not a row, even if it has content.
std::unique_ptr<Survey> MakeRecordSurvey(std::optional<PayloadKind> payload, bool skip_header);

}  // namespace recordmill::mxnet
