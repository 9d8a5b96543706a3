#include "report/column_profile.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/compute/cast.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "base/status.h"
#include "columns/json.h"

namespace recordmill::report {
namespace {

// Beyond these a column holds content rather than categories.
constexpr size_t kMostDistinctTexts = 2000;
constexpr size_t kLongestCategory = 100;
constexpr size_t kCommonTexts = 6;

using AnyArray = std::shared_ptr<arrow::Array>;

template <typename List>
AnyArray Flatten(const arrow::Array& column, Histogram* lengths) {
  const auto& lists = static_cast<const List&>(column);
  for (int64_t i = 0; lengths != nullptr && i < lists.length(); ++i) {
    if (lists.IsValid(i)) lengths->Add(static_cast<double>(lists.value_length(i)));
  }
  return Unwrap(lists.Flatten());
}

}  // namespace

void ColumnProfile::Add(const AnyArray& column) {
  present_ += column->length() - column->null_count();
  AnyArray values = column;
  Histogram* lengths = &list_lengths_;  // Only the outermost varying axis is measured.
  while (true) {
    const arrow::Type::type type = values->type_id();
    if (type == arrow::Type::LARGE_LIST) {
      values = Flatten<arrow::LargeListArray>(*values, lengths);
      lengths = nullptr;
    } else if (type == arrow::Type::LIST) {
      values = Flatten<arrow::ListArray>(*values, lengths);
      lengths = nullptr;
    } else if (type == arrow::Type::FIXED_SIZE_LIST) {
      values = Flatten<arrow::FixedSizeListArray>(*values, nullptr);
    } else if (type == arrow::Type::STRUCT) {
      // Sparse samples are pairs of an index and a value.
      values = static_cast<const arrow::StructArray&>(*values).GetFieldByName("value");
      if (values == nullptr) return;
    } else {
      break;
    }
  }
  if (arrow::is_numeric(values->type_id()) || values->type_id() == arrow::Type::BOOL) {
    AddNumbers(*values);
  } else if (arrow::is_base_binary_like(values->type_id())) {
    AddTexts(*values);
  }
}

void ColumnProfile::AddNumbers(const arrow::Array& values) {
  if (!numbers_) numbers_.emplace(!arrow::is_floating(values.type_id()));
  constexpr int64_t kBlock = 1 << 16;
  for (int64_t begin = 0; begin < values.length(); begin += kBlock) {
    const auto wide = Unwrap(arrow::compute::Cast(*values.Slice(begin, kBlock), arrow::float64(),
                                                  arrow::compute::CastOptions::Unsafe()));
    const auto& numbers = static_cast<const arrow::DoubleArray&>(*wide);
    for (int64_t i = 0; i < numbers.length(); ++i) {
      if (numbers.IsValid(i)) numbers_->Add(numbers.Value(i));
    }
  }
}

void ColumnProfile::AddTexts(const arrow::Array& values) {
  const auto wide = Unwrap(arrow::compute::Cast(values, arrow::large_binary()));
  const auto& texts = static_cast<const arrow::LargeBinaryArray&>(*wide);
  for (int64_t i = 0; i < texts.length(); ++i) {
    if (texts.IsNull(i)) continue;
    const std::string_view text = texts.GetView(i);
    text_lengths_.Add(static_cast<double>(text.size()));
    if (too_many_texts_) continue;
    if (const auto found = texts_.find(text); found != texts_.end()) {
      ++found->second;
    } else if (text.size() <= kLongestCategory && texts_.size() < kMostDistinctTexts) {
      texts_.emplace(text, 1);
    } else {
      too_many_texts_ = true;
      texts_.clear();
    }
  }
}

void ColumnProfile::Write(JsonObject& out) const {
  if (numbers_ && !numbers_->empty()) out.Add("values", numbers_->ToJson());

  std::vector<std::pair<std::string_view, int64_t>> common(texts_.begin(), texts_.end());
  int64_t total = 0;
  for (const auto& [text, count] : common) total += count;
  std::ranges::stable_sort(common, std::greater(), [](const auto& entry) { return entry.second; });
  common.resize(std::min(common.size(), kCommonTexts));
  const bool repeats = !common.empty() && common[0].second > 1;
  if (repeats) {
    const auto write = [](const auto& entry) {
      return fmt::format("[{},{}]", JsonText(Printable(entry.first)), entry.second);
    };
    out.Add("common", JsonObject()
                          .Add("top", JsonList(common, write))
                          .Add("total", std::to_string(total))
                          .Add("distinct", std::to_string(texts_.size()))
                          .Finish());
  }

  if (!list_lengths_.empty()) {
    out.Add("lengths", list_lengths_.ToJson());
  } else if (!repeats && !text_lengths_.empty()) {
    out.Add("lengths", text_lengths_.ToJson());
  }
}

}  // namespace recordmill::report
