#include "recordmill/column.h"

#include <arrow/type_traits.h>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "base/text.h"
#include "source/gather.h"

namespace recordmill::internal {
namespace {

using Id = arrow::Type;

template <typename T>
std::string_view Wanted() {
  if constexpr (std::is_same_v<T, LenientBool>) return "bool, an integer or text";
  if constexpr (std::is_same_v<T, bool>) return "bool";
  if constexpr (std::is_same_v<T, std::string_view>) return "text";
  if constexpr (std::is_same_v<T, double>) return "float32 or float64";
  return "an integer";
}

template <typename T>
bool CanRead(Id::type id) {
  const bool text = arrow::is_large_binary_like(id);
  if (id == Id::NA) return true;
  if constexpr (std::is_same_v<T, LenientBool>)
    return id == Id::BOOL || text || arrow::is_integer(id);
  if constexpr (std::is_same_v<T, bool>) return id == Id::BOOL;
  if constexpr (std::is_same_v<T, std::string_view>) return text;
  if constexpr (std::is_same_v<T, double>) return id == Id::FLOAT || id == Id::DOUBLE;
  return arrow::is_integer(id);
}

std::string_view TextAt(const arrow::ArrayData& array, int64_t row) {
  return AsText(BytesAt(array, row));
}

template <typename Visit>
auto VisitInteger(const arrow::ArrayData& array, int64_t row, const Visit& visit) {
  switch (array.type->id()) {
    case Id::INT8:
      return visit(int64_t{array.GetValues<int8_t>(1)[row]});
    case Id::INT16:
      return visit(int64_t{array.GetValues<int16_t>(1)[row]});
    case Id::INT32:
      return visit(int64_t{array.GetValues<int32_t>(1)[row]});
    case Id::UINT8:
      return visit(int64_t{array.GetValues<uint8_t>(1)[row]});
    case Id::UINT16:
      return visit(int64_t{array.GetValues<uint16_t>(1)[row]});
    case Id::UINT32:
      return visit(int64_t{array.GetValues<uint32_t>(1)[row]});
    case Id::UINT64:
      return visit(array.GetValues<uint64_t>(1)[row]);
    default:
      return visit(array.GetValues<int64_t>(1)[row]);
  }
}

bool SaysYes(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
  const auto is = [&](std::string_view word) {
    return std::ranges::equal(text, word, {}, [](unsigned char c) { return std::tolower(c); });
  };
  return is("1") || is("true") || is("yes") || is("y");
}

/// Reads a row that is not null. If its value does not fit T, it says why in `problem`.
template <typename T>
CellValue<T> ReadCell(const arrow::ArrayData& array, int64_t row, std::string& problem) {
  const Id::type id = array.type->id();
  if constexpr (std::is_same_v<CellValue<T>, bool>) {
    if (id == Id::BOOL)
      return arrow::bit_util::GetBit(array.buffers[1]->data(), array.offset + row);
    if (!arrow::is_integer(id)) return SaysYes(TextAt(array, row));
    return VisitInteger(array, row, [](auto value) { return value == 1; });
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    if (!IsUtf8(TextAt(array, row))) problem = "the bytes are not UTF-8 text";
    return TextAt(array, row);
  } else if constexpr (std::is_same_v<T, double>) {
    return id == Id::FLOAT ? array.GetValues<float>(1)[row] : array.GetValues<double>(1)[row];
  } else {
    return VisitInteger(array, row, [&](auto value) {
      if (!std::in_range<T>(value)) {
        problem = fmt::format("{} does not fit {}int{}", value, std::is_signed_v<T> ? "" : "u",
                              8 * sizeof(T));
      }
      return static_cast<T>(value);
    });
  }
}

std::string PathOf(const Dataset& table) {
  const std::vector<ShardSummary> shards = table.Describe().shards;
  return shards.empty() ? "" : shards[0].path;
}

/// Decodes the undamaged rows of a chunk, and calls `on_lost` for each of the others.
Gathered ReadChunk(const Source& source, int64_t number,
                   const std::function<void(const BadRow&)>& on_lost) {
  CheckInterrupt();
  const ChunkPtr chunk = source.Load(number);
  const auto decode = [&](std::span<const size_t> rows) {
    std::vector<RowRef> refs;
    for (const size_t row : rows) refs.push_back({chunk.get(), static_cast<int64_t>(row)});
    return source.Gather(refs);
  };
  return DecodeSoundRows(source.chunks().rows(number), decode, on_lost);
}

}  // namespace

template <typename T>
struct Cells<T>::Context {
  Dataset table;
  std::string name;
  std::map<int64_t, std::string> misfits{};  // By row: why its value is no T.
  std::map<int64_t, BadData> losses{};       // By the first of the rows lost to one cause.
  std::vector<ArrayPtr> texts{};             // What the views point into.
};

template <typename T>
Cells<T>::Cells(const Dataset& table, const std::string& name, bool required, WrongType wrong_type)
    : values_(table.size()), states_(table.size(), State::kAbsent) {
  const auto context = std::make_shared<Context>(Context{table, name});
  context_ = context;
  const auto field = table.schema()->GetFieldByName(name);
  if (!field) {
    if (required) FindColumns(*table.schema(), {name}, PathOf(table));  // Throws.
    return;
  }
  if (!CanRead<T>(field->type()->id())) {
    if (wrong_type == WrongType::kAbsent) return;
    Fail(Kind::kSchema, {PathOf(table)}, "column '{}' is {}, not {}", name, TypeName(field->type()),
         Wanted<T>());
  }

  const SourcePtr source = table.Select({name}).source();
  for (int64_t chunk = 0; chunk < source->chunks().size(); ++chunk) {
    int64_t row = source->chunks().first_row(chunk);
    const Gathered sound = ReadChunk(*source, chunk, [&](const BadRow& bad) {
      const int64_t lost = row + static_cast<int64_t>(bad.row);
      states_[lost] = State::kFault;
      // One fault can take a million rows, so rows that would throw the same error share an entry.
      auto& losses = context->losses;
      if (losses.empty() || std::string_view(losses.rbegin()->second.what()) != bad.what()) {
        losses.emplace(lost, bad);
      }
    });
    const ArrayPtr array = sound.batch->column_data(0);
    if constexpr (std::is_same_v<T, std::string_view>) context->texts.push_back(array);
    for (int64_t at = 0; at < array->length; ++at, ++row) {
      while (states_[row] == State::kFault) ++row;
      if (array->IsNull(at)) continue;
      std::string problem;
      values_[row] = ReadCell<T>(*array, at, problem);
      states_[row] = problem.empty() ? State::kValue : State::kFault;
      if (!problem.empty()) context->misfits.emplace(row, std::move(problem));
    }
  }
}

template <typename T>
void Cells<T>::Refuse(int64_t row) const {
  const auto& [table, name, misfits, losses, texts] = *context_;
  if (row < 0 || row >= size()) {
    Fail(Kind::kOutOfRange, {PathOf(table)}, "column '{}' has {} rows, and no row {}", name, size(),
         row);
  }
  const RowLocation place = table.Locate(row);
  const Location where{place.file, place.offset, place.record};
  if (states_[row] == State::kAbsent) Fail(Kind::kSchema, where, "column '{}' has no value", name);
  if (misfits.contains(row)) Fail(Kind::kSchema, where, "column '{}': {}", name, misfits.at(row));
  const BadData& loss = std::prev(losses.upper_bound(row))->second;
  throw Error(loss.kind(), where, loss.what());
}

template class Cells<uint32_t>;
template class Cells<uint64_t>;
template class Cells<int64_t>;
template class Cells<double>;
template class Cells<std::string_view>;
template class Cells<bool>;
template class Cells<LenientBool>;

}  // namespace recordmill::internal
