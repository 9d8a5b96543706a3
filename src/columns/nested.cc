#include "columns/nested.h"

#include "base/fail.h"
#include "recordmill/options.h"

namespace recordmill {
namespace {

int64_t Product(std::span<const int64_t> sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes) product *= size;
  return product;
}

/// Makes `count` items of a fixed shape.
ArrayPtr WrapFixed(int64_t count, std::span<const int64_t> shape, ArrayPtr values) {
  if (shape.empty()) return values;
  return FixedListArray(count, shape[0],
                        WrapFixed(count * shape[0], shape.subspan(1), std::move(values)));
}

}  // namespace

Nested::Nested(ArrayPtr column) : rows(column->length), values(std::move(column)) {
  for (const int64_t size : ShapeOf(values->type)) {
    Axis& axis = axes.emplace_back(values->length, size);
    const int64_t first = ListOffset(*values, 0);
    if (size == Feature::kVarying) {
      for (int64_t i = 0; i <= axis.items; ++i)
        axis.offsets.push_back(ListOffset(*values, i) - first);
    }
    values = values->child_data[0]->Slice(first, axis.Start(axis.items));
  }
}

size_t Nested::RowAt(size_t level, int64_t item) const {
  while (level-- > 0) {
    const Axis& axis = axes[level];
    item = axis.offsets.empty()
               ? item / axis.size
               : std::ranges::upper_bound(axis.offsets, item) - axis.offsets.begin() - 1;
  }
  return item;
}

ArrayPtr Nested::Build(std::span<const int64_t> shape, size_t kept) const {
  const auto misfit = [&](size_t level, int64_t item, int64_t count) {
    return BadRow(RowAt(level, item), Kind::kSchema,
                  fmt::format("{} value{} cannot make {}", count, count == 1 ? "" : "s",
                              TypeName(ShapedType(values->type, shape.subspan(level)))));
  };
  const auto first_value = [&](int64_t item) {
    for (size_t level = kept; level < axes.size(); ++level) item = axes[level].Start(item);
    return item;
  };

  // The axes below the kept ones are `outer`, then perhaps a varying one, then `inner`. For the
  // shape (2, ?, 3), an item of 12 values has 2 lists, and each list has 12 / (2 * 3) = 2 entries.
  const int64_t items = kept == 0 ? rows : axes[kept - 1].Start(axes[kept - 1].items);
  const auto rest = shape.subspan(kept);
  const size_t varying = std::ranges::find(rest, Feature::kVarying) - rest.begin();
  const bool all_fixed = varying == rest.size();
  const auto outer = rest.first(varying);
  const auto inner = rest.subspan(std::min(varying + 1, rest.size()));
  const int64_t lists = Product(outer);
  const int64_t unit = lists * Product(inner);
  Buffer offsets;
  int64_t total = 0;
  offsets.Push(total);
  for (int64_t item = 0; item < items; ++item) {
    const int64_t count = first_value(item + 1) - first_value(item);
    const bool fits = all_fixed || unit == 0 ? count == unit : count % unit == 0;
    if (!fits) throw misfit(kept, item, count);
    if (all_fixed) continue;
    const int64_t list_size = unit == 0 ? 0 : count / unit;
    for (int64_t list = 0; list < lists; ++list) {
      total += list_size;
      offsets.Push(total);
    }
  }
  ArrayPtr built = values;
  if (!all_fixed) built = ListArray(std::move(offsets), WrapFixed(total, inner, values));
  built = WrapFixed(items, outer, std::move(built));

  // Put the kept axes back, from the inside out. One that is declared fixed must in fact be so.
  for (size_t level = kept; level-- > 0;) {
    const Axis& axis = axes[level];
    Buffer starts;
    for (int64_t item = 0; item <= axis.items; ++item) {
      if (shape[level] == Feature::kVarying) {
        starts.Push(axis.Start(item));
      } else if (axis.Start(item) != item * shape[level]) {
        throw misfit(level, item - 1, axis.Start(item) - axis.Start(item - 1));
      }
    }
    built = shape[level] == Feature::kVarying ? ListArray(std::move(starts), built)
                                              : FixedListArray(axis.items, shape[level], built);
  }
  return built;
}

}  // namespace recordmill
