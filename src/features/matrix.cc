#include "features/matrix.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>

#include "base/fail.h"
#include "base/text.h"
#include "columns/cast.h"
#include "columns/null_array.h"
#include "columns/take.h"
#include "recordmill/inner_field.h"

namespace recordmill {
namespace {

using arrow::Type;

/// The matrix is filled this many rows at a time, so that those stay in the CPU's first cache while
/// each member is written into them. It is also one word of a member's bitmap of nulls.
constexpr int64_t kTileRows = 64;

bool IsPattern(const std::string& key) { return key.find_first_of("*?[") != std::string::npos; }

/// The type that holds the values of both; `a` may be null. Throws BadData if there is none.
TypePtr CommonType(const TypePtr& a, const TypePtr& b) {
  const bool bytes = arrow::is_base_binary_like(b->id());
  if (bytes && (!a || arrow::is_base_binary_like(a->id()))) {
    const bool text = arrow::is_string(b->id()) && (!a || arrow::is_string(a->id()));
    return text ? arrow::large_utf8() : arrow::large_binary();
  }
  if (!a || a->Equals(*b)) return b;
  if (!IsNumber(*a) || !IsNumber(*b)) {
    throw BadData(Kind::kSchema, fmt::format("its columns hold both {} and {}; only `buckets` can "
                                             "bring text and integers into one matrix",
                                             TypeName(a), TypeName(b)));
  }
  const bool floats = arrow::is_floating(a->id()) || arrow::is_floating(b->id());
  return floats ? arrow::float64() : arrow::int64();
}

/// The one value in each row of a list column. An empty list, which is how many writers of Examples
/// mark a missing value, gives null.
ArrayPtr SingleValues(const arrow::ArrayData& lists) {
  const arrow::ArrayData* const items = lists.child_data[0].get();
  std::vector<RowOf> picks;
  for (int64_t row = 0; row < lists.length; ++row) {
    const int64_t first = ListOffset(lists, row);
    const int64_t count = lists.IsValid(row) ? ListOffset(lists, row + 1) - first : 0;
    if (count > 1) {
      throw BadRow(row, Kind::kSchema, fmt::format("it has {} values here, not one", count));
    }
    picks.push_back(count == 1 ? RowOf{0, first} : RowOf{1, 0});
  }
  const ArrayPtr null = NullArray(items->type, 1);
  return TakeRows(items->type, std::array<const arrow::ArrayData*, 2>{items, null.get()}, picks);
}

/// Returns one bit per row of the tile that starts at `first`, set if that row is null.
uint64_t NullBits(const arrow::ArrayData& column, int64_t first, int64_t count) {
  assert(column.offset == 0 && first % kTileRows == 0 && count > 0 && count <= kTileRows);
  if (!column.buffers[0]) return 0;
  uint64_t valid = 0;
  std::memcpy(&valid, column.buffers[0]->data() + first / 8, (count + 7) / 8);
  return ~valid & (UINT64_MAX >> (kTileRows - count));
}

/// The hardware prefetcher does not foresee reads that jump from column to column.
void PrefetchTile(const arrow::ArrayData& column, int64_t first) {
  constexpr int64_t kCacheLine = 64;
  const int64_t width = column.type->byte_width();
  for (int64_t at = 0; at < kTileRows * width; at += kCacheLine) {
    __builtin_prefetch(column.buffers[1]->data() + first * width + at);
  }
}

template <typename From, typename Word>
void Spread(const From* in, int64_t count, Word* out, size_t stride) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i, out += stride) *out = static_cast<Word>(in[i]);
}

}  // namespace

bool MayBeMatrix(const Feature& feature) { return !feature.keys.empty() || IsPattern(feature.key); }

std::vector<std::string> MatrixKeys(const Feature& feature,
                                    const std::vector<std::string>& stored) {
  const auto matches = [&](const std::string& key) {
    std::vector<std::string> found;
    if (!IsPattern(key) || std::ranges::count(stored, key) > 0) return found;
    std::ranges::copy_if(stored, std::back_inserter(found), [&](const std::string& name) {
      return fnmatch(key.c_str(), name.c_str(), 0) == 0;
    });
    std::ranges::sort(found, NaturalLess);
    return found;
  };
  if (feature.keys.empty()) return matches(feature.key);
  std::vector<std::string> keys;
  for (const std::string& key : feature.keys) {
    const std::vector<std::string> found = matches(key);
    if (found.empty()) keys.push_back(key);
    keys.insert(keys.end(), found.begin(), found.end());
  }
  return keys;
}

Matrix::Matrix(const std::string& name, Feature feature, arrow::FieldVector members)
    : feature_(std::move(feature)), members_(std::move(members)) {
  assert(!members_.empty());
  try {
    ResolveFeature();
  } catch (const BadData& bad) {
    Fail(bad.kind(), {}, "column '{}': {}", name, bad.what());
  }
  const auto item = InnerField("item", feature_.dtype, feature_.optional && !defaults_);
  field_ = arrow::field(name, arrow::fixed_size_list(item, static_cast<int32_t>(members_.size())),
                        false);
}

void Matrix::ResolveFeature() {
  const int64_t width = std::ssize(members_);
  if (feature_.sparse || feature_.encoding != Feature::Encoding::kNone) {
    throw BadData(Kind::kInvalidArgument, "a matrix of columns takes no `sparse` or `encoding`");
  }
  if (feature_.shape && *feature_.shape != std::vector{width}) {
    throw BadData(Kind::kInvalidArgument,
                  fmt::format("it has {}, so its shape is ({},)", Count(width, "column"), width));
  }
  if (feature_.buckets != 0) {
    ResolveBucketFeature(feature_);
    buckets_.emplace(feature_.buckets);
  }

  TypePtr common;
  for (const auto& member : members_) {
    const std::vector<int64_t> shape = ShapeOf(member->type());
    const TypePtr element = ElementType(member->type());
    try {
      if (shape.size() > 1 || (shape.size() == 1 && shape[0] > 1) || element->num_fields() > 0) {
        throw BadData(Kind::kSchema,
                      fmt::format("it holds {}, not a single value", DescribeType(*member)));
      }
      if (element->id() == Type::NA) continue;
      if (buckets_) {
        Buckets::CheckIds(element);
      } else if (feature_.dtype && !CanCast(*element, *feature_.dtype)) {
        throw BadData(Kind::kSchema, fmt::format("it holds {}, which cannot be read as {}",
                                                 TypeName(element), TypeName(feature_.dtype)));
      }
    } catch (const BadData& bad) {
      throw BadData(bad.kind(), fmt::format("'{}': {}", member->name(), bad.what()));
    }
    if (!feature_.dtype) common = CommonType(common, element);
  }
  if (!feature_.dtype) feature_.dtype = common;
  if (!feature_.dtype) {
    throw BadData(Kind::kSchema, "none of its columns has a value, so it needs a dtype");
  }

  if (!feature_.default_value) return;
  const ArrayPtr& given = feature_.default_value->data();
  if ((given->length != 1 && given->length != width) || given->GetNullCount() > 0 ||
      !CanCast(*given->type, *feature_.dtype)) {
    throw BadData(Kind::kInvalidArgument,
                  fmt::format("its default has to be one value of {}, or one for each of its {} "
                              "columns",
                              TypeName(feature_.dtype), width));
  }
  defaults_ = CastValues(given, feature_.dtype);
}

int64_t Matrix::DefaultOf(size_t member) const {
  return defaults_->length == 1 ? 0 : static_cast<int64_t>(member);
}

ArrayPtr Matrix::Prepare(size_t member, ArrayPtr column) const {
  try {
    if (!column->child_data.empty()) column = SingleValues(*column);
    if (column->type->id() == Type::NA) column = NullArray(feature_.dtype, column->length);
    if (column->offset != 0) column = CopyArray(column->type, *column);
    if (!defaults_ && !feature_.optional && column->GetNullCount() > 0) {
      int64_t row = 0;
      while (column->IsValid(row)) ++row;
      throw BadRow(row, Kind::kSchema,
                   "this record has no value; declare the matrix optional, or give a default");
    }
    return buckets_ ? column : CastValues(column, feature_.dtype);
  } catch (const BadRow& bad) {
    throw BadRow(
        bad.row, bad.kind(),
        fmt::format("column '{}': '{}': {}", field_->name(), members_[member]->name(), bad.what()));
  }
}

template <typename Word>
ArrayPtr Matrix::InterleaveWords(std::span<const ArrayPtr> columns) const {
  const int64_t rows = columns[0]->length;
  const size_t width = columns.size();
  Buffer values(rows * width * sizeof(Word));
  Buffer present;  // Stays empty unless a value is masked.
  std::array<int64_t, kTileRows> buckets;
  for (int64_t first = 0; first < rows; first += kTileRows) {
    const int64_t count = std::min(kTileRows, rows - first);
    for (size_t member = 0; member < width; ++member) {
      const arrow::ArrayData& column = *columns[member];
      if (member + 1 < width && count == kTileRows) PrefetchTile(*columns[member + 1], first);
      const size_t corner = first * width + member;
      Word* const out = values.as<Word>() + corner;
      if (buckets_) {
        buckets_->Fill(column, first, std::span(buckets).first(count));
        Spread(buckets.data(), count, out, width);
      } else {
        Spread(column.GetValues<Word>(1) + first, count, out, width);
      }

      uint64_t nulls = NullBits(column, first, count);
      if (nulls == 0) continue;
      const Word fill = defaults_ ? defaults_->GetValues<Word>(1)[DefaultOf(member)] : Word{};
      if (!defaults_ && present.size() == 0) {
        present.Resize(rows * width);
        std::memset(present.data(), 1, present.size());
      }
      uint8_t* const flags = defaults_ ? nullptr : present.data() + corner;
      for (; nulls != 0; nulls &= nulls - 1) {
        const size_t place = std::countr_zero(nulls) * width;
        out[place] = fill;
        if (flags != nullptr) flags[place] = 0;
      }
    }
  }
  ArrayPtr array = NumberArray(feature_.dtype, std::move(values));
  return present.size() == 0 ? array : WithPresence(std::move(array), present.bytes());
}

ArrayPtr Matrix::InterleaveAny(std::span<const ArrayPtr> columns) const {
  std::vector<const arrow::ArrayData*> parts;
  for (const ArrayPtr& column : columns) parts.push_back(column.get());
  const auto width = static_cast<int32_t>(columns.size());
  if (defaults_) parts.push_back(defaults_.get());
  std::vector<RowOf> picks;
  for (int64_t row = 0; row < columns[0]->length; ++row) {
    for (int32_t member = 0; member < width; ++member) {
      const bool filled = defaults_ && columns[member]->IsNull(row);
      picks.push_back(filled ? RowOf{width, DefaultOf(member)} : RowOf{member, row});
    }
  }
  return TakeRows(feature_.dtype, parts, picks);
}

ArrayPtr Matrix::Apply(std::vector<ArrayPtr> columns) const {
  assert(columns.size() == members_.size());
  for (size_t member = 0; member < columns.size(); ++member) {
    columns[member] = Prepare(member, std::move(columns[member]));
  }
  const int bits = IsNumber(*feature_.dtype) ? feature_.dtype->bit_width() : 0;
  const ArrayPtr values = bits == 64   ? InterleaveWords<uint64_t>(columns)
                          : bits == 32 ? InterleaveWords<uint32_t>(columns)
                          : bits == 16 ? InterleaveWords<uint16_t>(columns)
                          : bits == 8  ? InterleaveWords<uint8_t>(columns)
                                       : InterleaveAny(columns);
  return arrow::ArrayData::Make(field_->type(), columns[0]->length, {nullptr}, {values}, 0);
}

}  // namespace recordmill
