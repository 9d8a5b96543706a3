#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace recordmill {

static_assert(std::endian::native == std::endian::little, "Recordmill needs a little-endian CPU");

/// A view of bytes that someone else owns.
using Bytes = std::span<const uint8_t>;

/// Every Buffer, and so every payload, is followed by this many readable bytes of unspecified
/// content. That lets kernels load whole words near the end without a bounds check.
inline constexpr size_t kPadding = 64;

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;

/// Reads a little-endian T from an address of any alignment.
template <typename T>
T Load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

/// Writes a little-endian T to an address of any alignment.
template <typename T>
void Store(void* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

/// Appends the sizeof(T) bytes of `value`, little-endian.
template <typename T>
void AppendFixed(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

inline Bytes AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// a / b, rounded up. Neither may be negative.
template <typename T>
constexpr T CeilDiv(T a, T b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

}  // namespace recordmill
