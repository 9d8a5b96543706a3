#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "contracts/decoder.h"
#include "recordmill/error.h"

namespace recordmill {

/// A Feature's list type. The numbers are its protobuf fields.
enum class ValueKind : uint8_t { kNone = 0, kBytes = 1, kFloat = 2, kInt64 = 3 };

std::string_view ValueKindName(ValueKind kind);

/// One key of an Example, and the column that it becomes.
struct ExampleColumn {
  std::string name{};
  std::string key{};
  bool feature_list = false;  ///< A SequenceExample's list: one more, varying, axis.
  ValueKind kind = ValueKind::kNone;
  /// How many values every Feature has: 1 gives a scalar column, and more a fixed axis.
  /// Unset gives a varying axis.
  std::optional<int64_t> count{};
  bool nullable = true;
  /// A boolean column instead: whether the record has the key with no kind.
  bool marks_no_kind = false;
  /// Whether the survey saw that every record fits all the above.
  bool vouched = false;
  /// Why the column cannot be read; thrown when it is selected.
  std::optional<Error> refusal{};
};

/// Decodes Examples and SequenceExamples by protobuf's rules. Other keys are passed over. A value
/// of another kind or count, or an absent one where the column is not nullable, is a BadRow.
/// `description` gives the payload's name, the column figures and the metadata.
std::shared_ptr<const Decoder> MakeExampleDecoder(std::vector<ExampleColumn> columns,
                                                  Description description);

}  // namespace recordmill
