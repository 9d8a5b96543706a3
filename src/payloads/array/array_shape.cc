#include "payloads/array/array_shape.h"

#include <algorithm>

#include "columns/merge.h"
#include "payloads/array/npy.h"
#include "recordmill/options.h"

namespace recordmill::arrays {
namespace {

/// An array of shape (n, 0) takes no bytes in the file, but n offsets in a batch.
constexpr uint64_t kMostEmptyLists = 1 << 16;

bool HasTooManyEmptyLists(std::span<const int64_t> shape) {
  uint64_t lists = 1;
  for (const int64_t size : shape) {
    if (size == 0) return false;
    if (__builtin_mul_overflow(lists, size, &lists) || lists > kMostEmptyLists) return true;
  }
  return false;
}

/// Returns a type that holds every value of both exactly, or null.
TypePtr CommonType(const TypePtr& a, const TypePtr& b) {
  if (a->id() == b->id()) return a;
  const auto is_long = [](const TypePtr& type) {
    return arrow::is_integer(type->id()) && type->bit_width() == 64;
  };
  const TypePtr wider = MergeTypes(a, b);
  const bool rounds = wider && arrow::is_floating(wider->id()) && (is_long(a) || is_long(b));
  return rounds ? nullptr : wider;
}

/// A fixed axis is a fixed_size_list, whose size is a positive int32.
int64_t AxisOfSize(int64_t size) {
  return size > 0 && size <= INT32_MAX ? size : Feature::kVarying;
}

}  // namespace

bool ArrayShape::Add(const ArrayView& array) {
  const bool empty = array.values.empty();
  if (empty && HasTooManyEmptyLists(array.shape)) return AddMisfit();
  return Merge(array.type, array.shape, empty);
}

bool ArrayShape::Merge(const ArrayShape& other) {
  if (other.mixed_) return AddMisfit();
  return other.element_ && Merge(other.element_, other.axes_, other.all_empty_);
}

bool ArrayShape::AddMisfit() {
  element_ = nullptr;
  axes_.clear();
  return !std::exchange(mixed_, true);
}

bool ArrayShape::Merge(const TypePtr& element, std::span<const int64_t> axes, bool all_empty) {
  if (mixed_) return false;
  if (!element_) {
    element_ = element;
    all_empty_ = all_empty;
    for (const int64_t size : axes) axes_.push_back(AxisOfSize(size));
    return true;
  }
  if (axes.size() != axes_.size()) return AddMisfit();

  bool changed = false;
  if (!all_empty) {
    TypePtr common = std::exchange(all_empty_, false) ? element : CommonType(element_, element);
    if (!common) return AddMisfit();
    changed = common->id() != element_->id();
    element_ = std::move(common);
  }
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes_[axis] == axes[axis] || axes_[axis] == Feature::kVarying) continue;
    axes_[axis] = Feature::kVarying;
    changed = true;
  }
  return changed;
}

// The type and the axes are stored as a NumPy header, in which 0 stands for a varying axis.
void ArrayShape::Serialize(std::string& out) const {
  AppendVarint(out, mixed_ ? 1 : 0);
  AppendVarint(out, all_empty_ ? 1 : 0);
  std::string header;
  if (element_) {
    std::vector<int64_t> sizes = axes_;
    std::ranges::replace(sizes, Feature::kVarying, 0);
    AppendNpyHeader(*element_, sizes, header);
  }
  AppendSized(out, header);
}

ArrayShape ArrayShape::Parse(ByteReader& in) {
  ArrayShape shape;
  shape.mixed_ = in.Varint() != 0;
  const bool all_empty = in.Varint() != 0;
  if (const Bytes stored = in.Sized(); !stored.empty()) {
    const ArrayView array = ReadNpyHeader(stored).array;
    if (!array.type) Corrupt("the stored schema has an unknown type");
    shape.Merge(array.type, array.shape, all_empty);
  }
  return shape;
}

}  // namespace recordmill::arrays
