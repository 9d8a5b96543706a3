#pragma once

// The header and the two kinds of record in a capture, once decompressed. docs/formats/vor.md has
// the layout. Every call throws BadData.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/wire.h"

namespace recordmill::vor {

inline constexpr std::string_view kMagic = "VOR1";
inline constexpr uint16_t kVersion = 2;

enum RecordKind : uint8_t { kFrame = 0, kDeclaration = 1 };

struct Metric {
  std::string name;
  std::string unit;
};

struct Header {
  bool flame_enabled = false;
  std::vector<Metric> system;
};

/// Returns the size of the header at the front of `bytes`, or 0 if it is not all there yet.
size_t MeasureHeader(Bytes bytes);
Header ParseHeader(Bytes bytes);

struct Declaration {
  uint16_t id;
  Metric metric;
};

Declaration ParseDeclaration(Bytes record);

/// A frame whose lengths add up. It points into the record.
class Frame {
 public:
  /// Where a system value lies in a frame.
  static constexpr size_t SystemOffset(size_t id) { return 1 + id * sizeof(double); }

  Frame(Bytes record, size_t system_columns) {
    ByteReader in(record);
    if (const auto kind = in.Fixed<uint8_t>(); kind != kFrame) {
      Corrupt("expected a frame or a declaration, but the record's kind is {}", kind);
    }
    in.Take(system_columns * sizeof(double));
    user_values_ = in.Fixed<uint16_t>();
    user_ = in.Take(user_values_ * kPairSize).data();
    flame_ = in.Take(in.Fixed<uint32_t>());
    if (!in.done()) Corrupt("{} bytes follow the end of the frame", in.left());
  }

  size_t user_values() const { return user_values_; }
  uint16_t id(size_t i) const { return Load<uint16_t>(user_ + i * kPairSize); }
  double value(size_t i) const { return Load<double>(user_ + i * kPairSize + sizeof(uint16_t)); }
  /// Empty where the frame has none.
  Bytes flame() const { return flame_; }

 private:
  static constexpr size_t kPairSize = sizeof(uint16_t) + sizeof(double);

  size_t user_values_;
  const uint8_t* user_;
  Bytes flame_;
};

/// Throws unless `id` is a user metric's: at least `system_columns`, and below `all_columns`.
inline void CheckUserId(size_t id, size_t system_columns, size_t all_columns) {
  if (id < system_columns) Corrupt("a user value has the id {} of a system column", id);
  if (id >= all_columns) Corrupt("a value has the id {}, which has not been declared", id);
}

}  // namespace recordmill::vor
