#include "loader/lengths.h"

#include <arrow/util/float16.h>

#include <cmath>
#include <map>

#include "index/length_store.h"
#include "source/gather.h"
#include "views/subset.h"

namespace recordmill {
namespace {

/// NaN stands for a row that has no length.
using LengthReader = double (*)(const arrow::ArrayData& column, int64_t row);

/// An absent list has no items.
double CountItems(const arrow::ArrayData& column, int64_t row) {
  return static_cast<double>(ListOffset(column, row + 1) - ListOffset(column, row));
}

double CountFixedBytes(const arrow::ArrayData& column, int64_t /*row*/) {
  return column.type->byte_width();
}

template <typename T>
double ReadNumber(const arrow::ArrayData& column, int64_t row) {
  return column.IsValid(row) ? static_cast<double>(column.GetValues<T>(1)[row]) : NAN;
}

LengthReader ReaderFor(const arrow::Field& field) {
  using arrow::Type;
  const std::map<Type::type, LengthReader> others = {
      {Type::INT8, ReadNumber<int8_t>},
      {Type::UINT8, ReadNumber<uint8_t>},
      {Type::INT16, ReadNumber<int16_t>},
      {Type::UINT16, ReadNumber<uint16_t>},
      {Type::INT32, ReadNumber<int32_t>},
      {Type::UINT32, ReadNumber<uint32_t>},
      {Type::INT64, ReadNumber<int64_t>},
      {Type::UINT64, ReadNumber<uint64_t>},
      {Type::FLOAT, ReadNumber<float>},
      {Type::HALF_FLOAT, ReadNumber<arrow::util::Float16>},
      {Type::DOUBLE, ReadNumber<double>},
      {Type::FIXED_SIZE_BINARY, CountFixedBytes},
      {Type::MAP, CountItems}};
  if (!HadUnitLengths(field.type())) return CountItems;
  if (const auto found = others.find(field.type()->id()); found != others.end()) {
    return found->second;
  }
  WrongCall(
      "column '{}' holds {}, which has no length; `length` must name a column of lists, text or "
      "bytes, or of numbers that are the lengths",
      field.name(), TypeName(field.type()));
}

[[noreturn]] void RefuseLength(const Source& source, int64_t row, const std::string& column,
                               double length, int64_t most) {
  const RowLocation at = source.Locate(row);
  const Location where{at.file, at.offset, at.record};
  if (std::isnan(length)) {
    Fail(Kind::kSchema, where,
         "'{}' has no value here, so the record's length is unknown; filter such records out, or "
         "declare a default",
         column);
  }
  if (length < 0) Fail(Kind::kSchema, where, "'{}' is {} here, which is no length", column, length);
  Fail(Kind::kInvalidArgument, where, "'{}' has length {} here, over max_tokens={}", column, length,
       most);
}

/// `source` has one column. The lengths of rows that are skipped stay as they are.
void Measure(const Source& source, LengthReader read, int64_t most, std::span<uint32_t> lengths) {
  const std::string column = source.schema()->field(0)->name();
  ScanChunks(source, [&](int64_t first, const Gathered& part) {
    const ArrayPtr values = part.batch->column_data(0);
    part.ForEachRow([&](int64_t row, int64_t asked) {
      const double length = read(*values, row);
      const bool fits = length >= 0 && length <= static_cast<double>(most);
      if (!fits) RefuseLength(source, first + asked, column, length, most);
      lengths[first + asked] = static_cast<uint32_t>(std::ceil(length));
    });
  });
}

/// Runs of whole chunks, of about equal size. None ends inside a chain.
std::vector<RowRange> SegmentsOf(const Source& source) {
  constexpr uint64_t kLeastSegment = 256 * kMiB;
  constexpr uint64_t kMostSegments = 256;
  const ChunkTable& chunks = source.chunks();
  if (source.costs().gather_reads) return {{0, chunks.num_rows()}};
  const uint64_t size = std::max(kLeastSegment, chunks.total_bytes() / kMostSegments);
  std::vector<RowRange> segments;
  for (int64_t chunk = 0; chunk < chunks.size();) {
    const int64_t first_row = chunks.first_row(chunk);
    for (uint64_t bytes = 0; chunk < chunks.size() && bytes < size; ++chunk) {
      bytes += chunks.bytes(chunk);
    }
    chunk = chunks.ChainOf(chunk - 1).end;
    segments.emplace_back(first_row, chunks.first_row(chunk));
  }
  return segments;
}

}  // namespace

bool HadUnitLengths(const TypePtr& type) {
  return ShapeOf(type).empty() && !arrow::is_base_binary_like(type->id());
}

void AppendLengths(const SourcePtr& source, const LoaderOptions& options,
                   std::vector<uint32_t>& out) {
  const std::string& column = options.length;
  const int64_t most = *options.max_tokens;
  const auto field = source->schema()->field(FindColumns(*source->schema(), {column})[0]);
  const LengthReader read = ReaderFor(*field);
  const SourcePtr selected = source->Select({column});
  const size_t offset = out.size();
  out.resize(offset + source->num_rows(), kLostLength);

  const LengthStore store(*selected);
  const std::vector<RowRange> segments = SegmentsOf(*selected);
  const size_t start = segments.size() * options.rank / options.world_size;
  for (size_t i = 0; i < segments.size(); ++i) {
    const RowRange rows = segments[(start + i) % segments.size()];
    const auto lengths = std::span(out).subspan(offset + rows.first, rows.second - rows.first);
    if (store.Find(rows.first, lengths)) {
      const auto over =
          std::ranges::find_if(lengths, [&](uint32_t length) { return length > most; });
      if (over == lengths.end()) continue;
      RefuseLength(*source, rows.first + (over - lengths.begin()), column, *over, most);
    }
    const SourcePtr segment = segments.size() == 1 ? selected : RangesOf(selected, {rows});
    Measure(*segment, read, most, lengths);
    // Damage has to be met anew by each run, which may not skip it.
    if (std::ranges::count(lengths, kLostLength) == 0) store.Store(rows.first, lengths);
  }
}

}  // namespace recordmill
