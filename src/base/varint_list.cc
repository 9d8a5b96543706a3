#include "base/varint_list.h"

#include <cassert>

#include "base/interruptible.h"
#include "base/wire.h"

namespace recordmill {

VarintList::VarintList(std::string bytes) : bytes_(std::move(bytes)) {
  uint64_t sum = 0;
  for (ByteReader in(AsBytes(bytes_)); !in.done();) {
    CheckInterruptAt(size_);
    sum += in.Varint();
    ++size_;
    if (size_ % kMarkSpacing == 0) marks_.push_back({bytes_.size() - in.left(), sum});
  }
}

VarintList::Mark VarintList::MarkAt(int64_t index) const {
  assert(index <= size_);
  const Mark& mark = marks_[index / kMarkSpacing];
  ByteReader in(AsBytes(bytes_).subspan(mark.byte));
  uint64_t sum = mark.sum;
  for (int64_t left = index % kMarkSpacing; left > 0; --left) sum += in.Varint();
  return {bytes_.size() - in.left(), sum};
}

std::vector<uint64_t> VarintList::Values(int64_t begin, int64_t end) const {
  ByteReader in(AsBytes(bytes_).subspan(MarkAt(begin).byte));
  std::vector<uint64_t> values(end - begin);
  for (uint64_t& value : values) value = in.Varint();
  return values;
}

uint64_t VarintList::Sum(int64_t count) const { return MarkAt(count).sum; }

}  // namespace recordmill
