#include "source/row_packer.h"

#include <arrow/type_traits.h>

#include <algorithm>

namespace recordmill {
namespace {

constexpr size_t kFewestColumns = 4;
constexpr size_t kCacheLine = 64;
// Rows are turned in blocks that stay in the CPU's first cache while each column visits them.
constexpr size_t kBlockRows = 32;
constexpr size_t kPackedAtOnce = 64;  // One word of a validity bitmap.

/// Calls visit() with a value of the unsigned type that has this width.
template <typename Visit>
void WithWord(size_t width, const Visit& visit) {
  if (width == 8) return visit(uint64_t{});
  if (width == 4) return visit(uint32_t{});
  if (width == 2) return visit(uint16_t{});
  visit(uint8_t{});
}

template <typename Word>
void Collect(std::span<const uint8_t* const> rows, size_t offset, Word* out) {
#pragma GCC unroll 4
  for (const uint8_t* row : rows) *out++ = Load<Word>(row + offset);
}

}  // namespace

RowPacker::RowPacker(const arrow::Schema& schema) {
  for (int column = 0; column < schema.num_fields(); ++column) {
    const arrow::Field& field = *schema.field(column);
    const int width = field.type()->byte_width();
    if (!arrow::is_primitive(field.type()->id()) || width < 1 || width > 8) continue;
    slots_.push_back(
        {column, field.type(), static_cast<size_t>(width), row_size_, field.nullable()});
    row_size_ += width + (field.nullable() ? 1 : 0);
  }
  if (slots_.size() >= kFewestColumns) return;
  slots_.clear();
  row_size_ = 0;
}

Buffer RowPacker::Pack(std::span<ArrayPtr> columns, size_t rows) const {
  const size_t stride = row_size_;
  Buffer packed;
  packed.Reserve(rows * stride);
  // Scattered stores to cold memory would each wait for their line; one plain copy does not.
  Buffer block(kPackedAtOnce * stride);
  for (size_t first = 0; first < rows && stride > 0; first += kPackedAtOnce) {
    const size_t count = std::min(kPackedAtOnce, rows - first);
    for (const Slot& slot : slots_) {
      const arrow::ArrayData& array = *columns[slot.column];
      uint8_t* to = block.data() + slot.offset;
      WithWord(slot.width, [=, &array]<typename Word>(Word) {
        const Word* from = array.GetValues<Word>(1) + first;
        // There are more columns than the CPU can follow by itself.
        for (size_t ahead = 0; ahead < count; ahead += kCacheLine / sizeof(Word)) {
          __builtin_prefetch(from + std::min(count + ahead, rows - first));
        }
#pragma GCC unroll 4
        for (size_t row = 0; row < count; ++row) Store(to + row * stride, from[row]);
      });
      if (!slot.nullable) continue;
      const auto* bits = array.GetValues<uint8_t>(0);
      uint64_t present = bits == nullptr ? ~uint64_t{0} : 0;
      if (bits != nullptr) std::memcpy(&present, bits + first / 8, CeilDiv<size_t>(count, 8));
      to += slot.width;
#pragma GCC unroll 4
      for (size_t row = 0; row < count; ++row, present >>= 1) to[row * stride] = present & 1;
    }
    packed.Append(block.bytes().first(count * stride));
  }
  for (const Slot& slot : slots_) columns[slot.column] = nullptr;
  return packed;
}

void RowPacker::Unpack(std::span<const uint8_t* const> rows, std::span<ArrayPtr> columns) const {
  std::vector<Buffer> values;
  std::vector<Buffer> present;
  for (const Slot& slot : slots_) {
    values.emplace_back(rows.size() * slot.width);
    present.push_back(slot.nullable ? Buffer(rows.size()) : Buffer());
  }
  for (size_t first = 0; first < rows.size(); first += kBlockRows) {
    const auto block = rows.subspan(first, std::min(kBlockRows, rows.size() - first));
    const auto next = rows.subspan(first + block.size());
    size_t fetched = 0;
    for (size_t at = 0; at < slots_.size(); ++at) {
      // The next block is fetched a share at a time, so that the waiting overlaps the work.
      const size_t due = std::min((at + 1) * kBlockRows / slots_.size(), next.size());
      for (; fetched < due; ++fetched) {
        for (size_t byte = 0; byte < row_size_; byte += kCacheLine) {
          __builtin_prefetch(next[fetched] + byte);
        }
        __builtin_prefetch(next[fetched] + row_size_ - 1);
      }
      const Slot& slot = slots_[at];
      WithWord(slot.width, [&]<typename Word>(Word) {
        Collect(block, slot.offset, values[at].as<Word>() + first);
      });
      if (slot.nullable) Collect(block, slot.offset + slot.width, present[at].data() + first);
    }
  }
  for (size_t at = 0; at < slots_.size(); ++at) {
    ArrayPtr& array = columns[slots_[at].column];
    array = NumberArray(slots_[at].type, std::move(values[at]));
    if (slots_[at].nullable) array = WithPresence(array, present[at].bytes());
  }
}

}  // namespace recordmill
