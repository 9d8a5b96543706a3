#pragma once

#include <optional>

#include "base/bytes.h"
#include "base/fail.h"

namespace recordmill::ipc {

/// A table of FlatBuffers, in which Arrow writes its metadata. Fields go by their numbers in
/// Arrow's Message.fbs, File.fbs and Schema.fbs. Every read is checked, and throws BadData.
class FlatTable {
 public:
  /// `bytes` must outlive this and every table that comes from it.
  static FlatTable Root(Bytes bytes) { return {bytes, At<uint32_t>(bytes, 0)}; }

  template <typename T>
  T Scalar(int field) const {
    const uint64_t place = PlaceOf(field);
    return place == kAbsent ? T{} : At<T>(bytes_, place);
  }

  std::optional<FlatTable> Table(int field) const {
    const uint64_t place = PlaceOf(field);
    return place == kAbsent ? std::nullopt : std::optional(FlatTable(bytes_, Follow(place)));
  }

  /// The bytes of a vector whose items have `item_size`. Empty if it is absent.
  Bytes Vector(int field, size_t item_size) const {
    const uint64_t place = PlaceOf(field);
    if (place == kAbsent) return {};
    const uint64_t start = Follow(place);
    return Range(bytes_, start + sizeof(uint32_t), At<uint32_t>(bytes_, start) * item_size);
  }

  size_t CountTables(int field) const { return Vector(field, sizeof(uint32_t)).size() / 4; }
  FlatTable TableAt(int field, size_t index) const {
    const Bytes link = Range(Vector(field, sizeof(uint32_t)), index * 4, 4);
    return {bytes_, Follow(link.data() - bytes_.data())};
  }

 private:
  static constexpr uint64_t kAbsent = 0;

  FlatTable(Bytes bytes, uint64_t start) : bytes_(bytes), start_(start) {}

  static Bytes Range(Bytes bytes, uint64_t start, uint64_t size) {
    if (start > bytes.size() || size > bytes.size() - start) {
      Corrupt("the metadata points outside itself");
    }
    return bytes.subspan(start, size);
  }
  template <typename T>
  static T At(Bytes bytes, uint64_t place) {
    return Load<T>(Range(bytes, place, sizeof(T)).data());
  }
  uint64_t Follow(uint64_t place) const { return place + At<uint32_t>(bytes_, place); }

  /// A table begins with the distance back to its directory. That holds its own size, the table's
  /// size, and then each field's offset in the table, in 16 bits each.
  uint64_t PlaceOf(int field) const {
    const uint64_t directory = start_ - static_cast<int64_t>(At<int32_t>(bytes_, start_));
    const uint64_t entry = 4 + 2 * field;
    if (entry + 2 > At<uint16_t>(bytes_, directory)) return kAbsent;
    const auto offset = At<uint16_t>(bytes_, directory + entry);
    return offset == 0 ? kAbsent : start_ + offset;
  }

  Bytes bytes_;
  uint64_t start_;
};

}  // namespace recordmill::ipc
