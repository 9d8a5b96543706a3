#include "payloads/array/array_builder.h"

#include <arrow/buffer.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "base/limits.h"
#include "columns/merge.h"
#include "columns/widen.h"
#include "recordmill/options.h"

namespace recordmill::arrays {

ArrayBuilder::ArrayBuilder(TypePtr element, std::vector<int64_t> axes)
    : element_(std::move(element)),
      axes_(std::move(axes)),
      offsets_(axes_.size()),
      list_counts_(axes_.size()) {}

void ArrayBuilder::Add(const ArrayView& array) {
  const auto fits = [](int64_t axis, int64_t size) {
    return axis == size || axis == Feature::kVarying;
  };
  const bool same_type = array.type->id() == element_->id() || array.values.empty();
  const TypePtr wider = same_type ? element_ : MergeTypes(array.type, element_);
  if (!std::ranges::equal(axes_, array.shape, fits) || !wider || wider->id() != element_->id()) {
    Corrupt("an array of {} with the shape ({}) does not fit a column of {}", TypeName(array.type),
            fmt::join(array.shape, ", "), TypeName(ShapedType(element_, axes_)));
  }
  AddLists(array.shape);
  if (same_type) {
    AppendElements(array, elements_);
  } else {
    AddWidened(array);
  }
  present_.Push<uint8_t>(1);
}

void ArrayBuilder::AddWidened(const ArrayView& array) {
  Buffer narrow;
  AppendElements(array, narrow);
  const ArrayPtr wide = WidenArray(NumberArray(array.type, std::move(narrow)), element_);
  const size_t width = ElementBytes(*element_);
  elements_.Append({wide->buffers[1]->data() + wide->offset * width, wide->length * width});
}

void ArrayBuilder::AddNull() {
  // A null takes the room of an array whose varying axes are empty.
  std::vector<int64_t> shape = axes_;
  std::ranges::replace(shape, Feature::kVarying, 0);
  AddLists(shape);
  const uint64_t size = ArrayBytes(*element_, shape);
  std::memset(elements_.Extend(size), 0, size);
  present_.Push<uint8_t>(0);
}

void ArrayBuilder::AddLists(std::span<const int64_t> shape) {
  uint64_t lists = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axes_[axis] == Feature::kVarying) {
      // An empty array can claim any number of lists, since they take no bytes in its file.
      if (lists > kMiB) kMaxRecordBytes.Check("an array's number of lists", lists);
      for (uint64_t list = 0; list < lists; ++list) offsets_[axis].Add(shape[axis]);
    }
    list_counts_[axis] += static_cast<int64_t>(lists);
    lists *= shape[axis];
  }
}

ArrayPtr ArrayBuilder::Finish() {
  ArrayPtr array = NumberArray(element_, std::move(elements_));
  for (size_t axis = axes_.size(); axis-- > 0;) {
    array = axes_[axis] == Feature::kVarying
                ? offsets_[axis].Finish(std::move(array))
                : FixedListArray(list_counts_[axis], axes_[axis], std::move(array));
  }
  return WithPresence(std::move(array), present_.bytes());
}

}  // namespace recordmill::arrays
