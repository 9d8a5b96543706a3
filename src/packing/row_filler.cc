#include "packing/row_filler.h"

#include <cassert>

namespace recordmill::packing {
namespace {

/// Appends `count` numbers: `first`, and then each `step` more than the last. It writes whole
/// vectors, and so a little past the end, for which a Buffer has room.
void AppendSeries(Buffer& out, size_t count, int32_t first, int32_t step) {
  using Vector = int32_t __attribute__((vector_size(16)));
  static_assert(2 * sizeof(Vector) <= kPadding);
  Vector low = {first, first + step, first + 2 * step, first + 3 * step};
  Vector high = low + 4 * step;
  uint8_t* at = out.Extend(count * sizeof(int32_t));
  for (const uint8_t* const end = at + count * sizeof(int32_t); at < end;
       at += 2 * sizeof(Vector)) {
    Store(at, low);
    Store(at + sizeof(Vector), high);
    low += 8 * step;
    high += 8 * step;
  }
}

}  // namespace

RowFiller::RowFiller(std::span<const PackedColumn> columns, size_t rows, size_t length)
    : columns_(columns), rows_(rows), length_(length), values_(columns.size()) {
  for (size_t i = 0; i < columns.size(); ++i) values_[i].Reserve(rows * length * columns[i].width);
  positions_.Reserve(rows * length * sizeof(int32_t));
  segments_.Reserve(rows * length * sizeof(int32_t));
}

void RowFiller::AddPiece(const uint8_t* const* starts, size_t stored, size_t count) {
  assert(count == stored || count == stored + 1);
  for (size_t i = 0; i < columns_.size(); ++i) {
    values_[i].Append({starts[i], stored * columns_[i].width});
    if (count > stored) values_[i].Append(AsBytes(columns_[i].separator));
  }
  ++segment_;
  AppendSeries(positions_, count, 0, 1);
  AppendSeries(segments_, count, segment_, 0);
  filled_ += count;
}

void RowFiller::AddPadding(size_t count) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    values_[i].Append(AsBytes(columns_[i].padding).first(count * columns_[i].width));
  }
  AppendSeries(positions_, count, 0, 0);
  AppendSeries(segments_, count, 0, 0);
  filled_ += count;
}

void RowFiller::EndRow() {
  assert(filled_ <= length_);
  AddPadding(length_ - filled_);
  filled_ = 0;
  segment_ = 0;
}

std::vector<ArrayPtr> RowFiller::Finish() {
  std::vector<ArrayPtr> arrays;
  const auto add = [&](const TypePtr& element, Buffer& values) {
    arrays.push_back(FixedListArray(static_cast<int64_t>(rows_), static_cast<int64_t>(length_),
                                    NumberArray(element, std::move(values))));
  };
  for (size_t i = 0; i < columns_.size(); ++i) add(columns_[i].element, values_[i]);
  add(arrow::int32(), positions_);
  add(arrow::int32(), segments_);
  return arrays;
}

}  // namespace recordmill::packing
