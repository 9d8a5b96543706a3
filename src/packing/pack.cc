// Dataset::Pack().

#include <arrow/buffer.h>

#include "base/fail.h"
#include "columns/cast.h"
#include "contracts/origin.h"
#include "packing/packed_source.h"
#include "recordmill/dataset.h"

namespace recordmill {
namespace {

using packing::PackedColumn;
using Values = std::map<std::string, double>;

constexpr int64_t kLongestRow = int64_t{1} << 24;

void CheckNames(const char* option, const Values& values, const std::vector<std::string>& columns) {
  for (const auto& [name, value] : values) {
    if (std::ranges::count(columns, name) > 0) continue;
    WrongCall("`{}` names the column '{}', but only these are packed: {}", option, name,
              ListNames(columns));
  }
}

packing::Rules RulesOf(int64_t length, const PackOptions& options) {
  if (length < 1 || length > kLongestRow) {
    WrongCall("length must be from 1 to {}, not {}", kLongestRow, length);
  }
  if (options.overlap < 0 || options.overlap >= length) {
    WrongCall("overlap must be from 0 to {}, not {}", length - 1, options.overlap);
  }
  const bool concat = options.method == PackMethod::kConcat;
  if (options.overlap > 0 && !concat) WrongCall("`overlap` needs method=\"concat\"");
  if (options.long_documents != LongDocuments::kSplit && concat) {
    WrongCall("`long` needs method=\"best_fit\", since \"concat\" cuts wherever a row ends");
  }
  if (options.columns.empty()) WrongCall("there are no columns to pack");
  CheckNames("pad", options.pad, options.columns);
  CheckNames("separator", options.separator, options.columns);
  return {static_cast<uint64_t>(length), options.method, static_cast<uint64_t>(options.overlap),
          options.long_documents, !options.separator.empty()};
}

/// The bytes of `value` as an element of the column.
std::string ElementOf(const char* option, double value, const arrow::Field& field) {
  const TypePtr element = ElementType(field.type());
  Buffer given;
  given.Push(value);
  try {
    ArrayPtr cast = CastValues(NumberArray(arrow::float64(), std::move(given)), element);
    if (element->id() == arrow::Type::BOOL) cast = CastValues(cast, arrow::uint8());
    return {cast->buffers[1]->data_as<char>(), static_cast<size_t>(cast->type->byte_width())};
  } catch (const BadRow&) {
    WrongCall(
        "{0} {1} does not fit the column '{2}', which holds {3}; give `{0}` by column, or widen "
        "the column with `features`",
        option, value, field.name(), TypeName(element));
  }
}

PackedColumn ColumnOf(const arrow::Field& field, int64_t length, const PackOptions& options) {
  const std::string& name = field.name();
  if (name == packing::kPositionColumn || name == packing::kSegmentColumn) {
    WrongCall("pack() makes the column '{}' itself; leave it out of `columns`", name);
  }
  const TypePtr element = ElementType(field.type());
  if (ShapeOf(field.type()).size() != 1 || !IsNumber(*element)) {
    WrongCall("pack() takes lists of numbers, but the column '{}' holds {}; map() can tokenise it",
              name, DescribeType(field));
  }
  const std::string pad =
      ElementOf("pad", options.pad.contains(name) ? options.pad.at(name) : 0, field);
  PackedColumn column{element, pad.size(), "", pad};
  for (int64_t place = 0; place < length; ++place) column.padding += pad;
  if (options.separator.contains(name)) {
    column.separator = ElementOf("separator", options.separator.at(name), field);
  }
  return column;
}

void WarnOfLoss(const packing::Counts& counts, int64_t length) {
  if (counts.dropped_tokens == 0) return;
  const auto all = static_cast<double>(counts.tokens + counts.dropped_tokens);
  Warn(fmt::format("pack() {} {} document(s) longer than {}, and so left out {} tokens ({:.3g}%)",
                   counts.dropped_documents > 0 ? "dropped" : "truncated",
                   counts.dropped_documents + counts.truncated_documents, length,
                   counts.dropped_tokens, 100 * static_cast<double>(counts.dropped_tokens) / all));
}

}  // namespace

Dataset Dataset::Pack(int64_t length, const PackOptions& options) const {
  const packing::Rules rules = RulesOf(length, options);
  const SourcePtr documents = Select(options.columns).source();
  std::vector<PackedColumn> columns;
  for (const auto& field : documents->schema()->fields()) {
    columns.push_back(ColumnOf(*field, length, options));
  }
  const std::shared_ptr<const Origin> origin = documents->origin();
  const SideCache cache(origin ? origin->index_folder : "",
                        origin ? origin->storage : StorageOptions());
  packing::Plan plan = packing::PlanFor(documents, rules, cache);
  WarnOfLoss(plan.counts, length);
  return Dataset(packing::MakePackedSource(documents, std::move(plan), std::move(columns)));
}

}  // namespace recordmill
