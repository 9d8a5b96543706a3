#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/fail.h"

namespace recordmill {

/// Reads numbers and byte strings from the front of a span. A read that would pass the end throws
/// BadData.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  bool done() const { return at_ == end_; }
  size_t left() const { return static_cast<size_t>(end_ - at_); }
  Bytes rest() const { return {at_, end_}; }

  /// Reads the next `size` bytes, without copying them.
  Bytes Take(uint64_t size) {
    if (size > left()) Overrun(size, left());
    at_ += size;
    return {at_ - size, size};
  }
  /// Reads a little-endian T.
  template <typename T>
  T Fixed() {
    return Load<T>(Take(sizeof(T)).data());
  }
  /// Reads a protobuf varint: seven bits per byte, lowest first, with the top bit set if more
  /// follow.
  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 70 && at_ != end_; shift += 7) {
      const uint8_t byte = *at_++;
      value |= static_cast<uint64_t>(byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    Corrupt("a varint is cut short or longer than 10 bytes");
  }
  /// Reads a varint length, and then that many bytes.
  Bytes Sized() { return Take(Varint()); }
  /// Like Sized(), but returns a copy.
  std::string Text() { return std::string(AsText(Sized())); }

 private:
  [[noreturn]] static void Overrun(uint64_t size, size_t left) {
    Corrupt("a length of {} exceeds the {} bytes left", size, left);
  }

  const uint8_t* at_;
  const uint8_t* end_;
};

inline void AppendVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

/// Appends what ByteReader::Sized() reads.
inline void AppendSized(std::string& out, std::string_view bytes) {
  AppendVarint(out, bytes.size());
  out += bytes;
}

/// How a protobuf field's value is stored.
enum WireType : uint8_t {
  kVarint = 0,
  kFixed64 = 1,
  kSized = 2,
  kGroup = 3,
  kGroupEnd = 4,
  kFixed32 = 5
};

/// The varint that starts a protobuf field.
constexpr uint64_t Tag(uint64_t number, WireType type) { return number << 3 | type; }

/// One protobuf field. Compare `tag` with Tag(number, type), so that a field of the wrong wire
/// type counts as unknown, as it does in protobuf.
struct WireField {
  uint64_t tag = 0;
  uint64_t value = 0;  ///< A varint, or the bits of a fixed-width number.
  Bytes bytes{};       ///< The content of a sized field.
};

/// Skips a group whose opening tag has been read.
void SkipGroup(ByteReader& in, uint64_t tag, uint64_t depth = 1);

/// Reads the next field of a protobuf message. `in` must not be done().
inline WireField ReadField(ByteReader& in) {
  WireField field{in.Varint()};
  if (field.tag < 8 || field.tag > UINT32_MAX) Corrupt("a protobuf field has no valid number");
  switch (field.tag & 7) {
    case kVarint:
      field.value = in.Varint();
      break;
    case kFixed64:
      field.value = in.Fixed<uint64_t>();
      break;
    case kSized:
      field.bytes = in.Sized();
      break;
    case kFixed32:
      field.value = in.Fixed<uint32_t>();
      break;
    case kGroup:
      SkipGroup(in, field.tag);
      break;
    default:
      Corrupt("a protobuf field has no valid wire type");
  }
  return field;
}

/// Calls `visit` with each WireField of a protobuf message, in stored order.
template <typename Visit>
void ForEachField(Bytes message, Visit&& visit) {
  for (ByteReader in(message); !in.done();) visit(ReadField(in));
}

}  // namespace recordmill
