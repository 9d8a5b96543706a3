#include "formats/parquet/assemble.h"

#include <algorithm>

#include "base/fail.h"
#include "base/limits.h"
#include "columns/null_array.h"
#include "columns/take.h"
#include "columns/widen.h"
#include "formats/parquet/leaf_array.h"

namespace recordmill::pq {
namespace {

[[noreturn]] void LevelsDisagree() { Corrupt("the levels do not fit together"); }

/// A byte for each of the node's `length` places: 1 unless it is null. Empty if it never is.
Buffer Presence(const Node& node, const LeafRows& leaf, int64_t length) {
  if (node.present_level == node.slot_level) return {};
  const Bytes definition = leaf.definition.bytes();
  const Bytes repetition = leaf.repetition.bytes();
  const int present_level = node.present_level;
  Buffer present(definition.size());
  uint8_t* to = present.data();
  if (repetition.empty()) {
    for (const uint8_t level : definition) *to++ = level >= present_level ? 1 : 0;
  }
  for (size_t i = 0; i < repetition.size(); ++i) {
    *to = definition[i] >= present_level ? 1 : 0;
    to += definition[i] >= node.slot_level && repetition[i] <= node.repetition ? 1 : 0;
  }
  if (to - present.data() != length) LevelsDisagree();
  present.Resize(length);
  return present;
}

/// The offsets of a list, and its presence as Presence() gives it.
struct Lists {
  Buffer offsets;
  Buffer present;
  int64_t items = 0;
};

Lists FindLists(const Node& node, const Leaf& stored, const LeafRows& leaf, int64_t length) {
  const Bytes definition = leaf.definition.bytes();
  const std::string_view repetition = AsText(leaf.repetition.bytes());
  Lists lists;
  lists.offsets.Reserve((length + 1) * sizeof(int64_t));
  lists.present.Reserve(length);
  for (size_t at = 0; at < repetition.size();) {
    const int level = static_cast<uint8_t>(repetition[at]);
    if (level <= node.repetition && definition[at] >= node.slot_level) {
      lists.offsets.Push(lists.items);
      lists.present.Push<uint8_t>(definition[at] >= node.present_level ? 1 : 0);
    }
    if (level <= node.repetition + 1 && definition[at] > node.present_level) ++lists.items;
    ++at;
    if (stored.max_repetition == 1) {
      // In a list that neither holds nor lies in another, all up to the next row are its items.
      const size_t next = std::min(repetition.find('\0', at), repetition.size());
      lists.items += static_cast<int64_t>(next - std::exchange(at, next));
    }
  }
  if (std::cmp_not_equal(lists.present.size(), length)) LevelsDisagree();
  lists.offsets.Push(lists.items);
  return lists;
}

/// Parquet stores no items for a null list, but an array of fixed-size lists has room for them.
ArrayPtr PadItems(Lists& lists, int64_t size, ArrayPtr items) {
  const int64_t* offsets = lists.offsets.as<int64_t>();
  const auto length = static_cast<int64_t>(lists.present.size());
  for (int64_t i = 0; i < length; ++i) {
    const int64_t found = offsets[i + 1] - offsets[i];
    if (found != size * lists.present.data()[i]) {
      Corrupt("a list has {} items, where the schema says {}", found, size);
    }
  }
  if (lists.items == length * size) return items;
  kMaxRecordBytes.Check("a decoded column", length * size * sizeof(RowOf));
  const ArrayPtr nulls = NullArray(items->type, 1);
  std::vector<RowOf> rows;
  for (int64_t i = 0; i < length; ++i) {
    const bool present = lists.present.data()[i] != 0;
    for (int64_t j = 0; j < size; ++j)
      rows.push_back(present ? RowOf{0, offsets[i] + j} : RowOf{1, 0});
  }
  return TakeRows(items->type, std::array<const arrow::ArrayData*, 2>{items.get(), nulls.get()},
                  rows);
}

/// Arrow's maps have 32-bit offsets, and it aborts on a null key.
Buffer MapOffsets(Lists& lists, const arrow::ArrayData& entries) {
  if (entries.null_count != 0 || entries.child_data[0]->null_count != 0) {
    Corrupt("a map has a null key");
  }
  if (lists.items > INT32_MAX) throw BadData(Kind::kLimit, "the maps have over 2^31 entries");
  const size_t count = lists.present.size() + 1;
  Buffer narrow(count * sizeof(int32_t));
  std::copy_n(lists.offsets.as<int64_t>(), count, narrow.as<int32_t>());
  return narrow;
}

class Assembler {
 public:
  Assembler(const Footer& footer, int first_leaf, std::span<LeafRows> leaves)
      : footer_(footer), first_leaf_(first_leaf), leaves_(leaves) {}

  ArrayPtr Build(const Node& node, const TypePtr& type, int64_t length) {
    if (node.field->type()->id() == arrow::Type::NA) return NullArray(type, length);
    if (node.children.empty()) return WidenArray(BuildLeaf(node, length), type);
    if (type->id() == arrow::Type::STRUCT) return BuildStruct(node, type, length);
    return BuildList(node, type, length);
  }

 private:
  /// Any leaf under a node has all that there is to know of the node itself.
  LeafRows& LeafOf(const Node& node) { return leaves_[node.first_leaf - first_leaf_]; }

  static ArrayPtr Finish(const Node& node, ArrayPtr array, const Buffer& present) {
    if (present.size() == 0) return array;
    array = WithPresence(std::move(array), present.bytes());
    if (array->null_count > 0 && !node.field->nullable()) {
      Corrupt(
          "it has nulls, though the footer's statistics count none; to read it, set the "
          "option trust_statistics to false");
    }
    return array;
  }

  ArrayPtr BuildLeaf(const Node& node, int64_t length) {
    const TypePtr& type = node.field->type();
    LeafRows& leaf = LeafOf(node);
    Buffer present;
    if (std::cmp_not_equal(leaf.values.count, length)) {
      present = Presence(node, leaf, length);
      if (present.size() == 0 || CountLevel(present.bytes(), 1) != leaf.values.count) {
        LevelsDisagree();
      }
    }
    const Leaf& stored = footer_.leaves[node.first_leaf];
    return Finish(node, LeafArray(stored, type, std::move(leaf.values), present.bytes()), present);
  }

  ArrayPtr BuildStruct(const Node& node, const TypePtr& type, int64_t length) {
    std::vector<ArrayPtr> members;
    for (const auto& field : type->fields()) {
      // Files mostly agree on the order, so the search is rarely needed.
      const auto named = [&](const Node& child) { return child.field->name() == field->name(); };
      const bool in_place =
          members.size() < node.children.size() && named(node.children[members.size()]);
      const auto child = in_place ? node.children.begin() + std::ssize(members)
                                  : std::ranges::find_if(node.children, named);
      members.push_back(child == node.children.end() ? NullArray(field->type(), length)
                                                     : Build(*child, field->type(), length));
    }
    return Finish(node, arrow::ArrayData::Make(type, length, {nullptr}, std::move(members), 0),
                  Presence(node, LeafOf(node), length));
  }

  ArrayPtr BuildList(const Node& node, const TypePtr& type, int64_t length) {
    Lists lists = FindLists(node, footer_.leaves[node.first_leaf], LeafOf(node), length);
    ArrayPtr items = Build(node.children[0], type->field(0)->type(), lists.items);
    arrow::BufferVector buffers{nullptr};
    if (type->id() == arrow::Type::FIXED_SIZE_LIST) {
      const int32_t size = static_cast<const arrow::FixedSizeListType&>(*type).list_size();
      items = PadItems(lists, size, std::move(items));
    } else {
      if (type->id() == arrow::Type::MAP) lists.offsets = MapOffsets(lists, *items);
      buffers.push_back(lists.offsets.Finish());
    }
    return Finish(node, arrow::ArrayData::Make(type, length, std::move(buffers), {items}, 0),
                  lists.present);
  }

  const Footer& footer_;
  int first_leaf_;
  std::span<LeafRows> leaves_;
};

}  // namespace

ArrayPtr Assemble(const Footer& footer, const Node& field, const TypePtr& type, int64_t rows,
                  std::span<LeafRows> leaves) {
  try {
    return Assembler(footer, field.first_leaf, leaves).Build(field, type, rows);
  } catch (const BadData& error) {
    throw BadData(error.kind(), fmt::format("column '{}': {}", field.field->name(), error.what()));
  }
}

}  // namespace recordmill::pq
