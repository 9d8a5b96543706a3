#pragma once

// CNTK's numbers: ["+"|"-"] digits ["." [digits [exponent]] | exponent], correctly rounded.

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "formats/ctf/syntax.h"

namespace recordmill::ctf {

enum class Parsed { kFine, kMalformed, kOutOfRange };

/// A number's text, and its value if it is short.
struct Decimal {
  const char* begin = nullptr;  ///< After the sign.
  const char* end = nullptr;
  bool negative = false;
  int64_t digits = 0;
  uint64_t mantissa = 0;  ///< Valid only for up to 19 digits.
  int64_t exponent = 0;   ///< The power of ten.
};

/// Moves `at` past a number, or to the byte that spoils it. The text must end in a newline.
inline bool ScanDecimal(const char*& at, Decimal& out) {
  const char* p = at;
  out.negative = *p == '-';
  p += *p == '-' || *p == '+';
  out.begin = p;
  uint64_t mantissa = 0;
  const auto take_digits = [&] {
    const char* begin = p;
    for (; IsDigit(*p); ++p) mantissa = 10 * mantissa + (*p - '0');
    return p - begin;
  };
  out.digits = take_digits();
  bool sound = out.digits > 0;
  bool may_scale = sound;
  if (sound && *p == '.') {
    ++p;
    out.exponent = -take_digits();
    out.digits -= out.exponent;
    may_scale = out.exponent < 0;
  }
  if (may_scale && (*p | 0x20) == 'e') {
    ++p;
    const bool down = *p == '-';
    p += *p == '-' || *p == '+';
    sound = IsDigit(*p);
    int64_t scale = 0;
    for (; IsDigit(*p); ++p) scale = std::min<int64_t>(10 * scale + (*p - '0'), INT64_MAX / 16);
    out.exponent += down ? -scale : scale;
  }
  out.mantissa = mantissa;
  out.end = p;
  at = p;
  return sound;
}

template <typename T>
[[gnu::noinline]] Parsed ToMagnitudeSlowly(const Decimal& number, T& out) {
  if (std::from_chars(number.begin, number.end, out).ec == std::errc()) return Parsed::kFine;
  // Too large is an error, and too small is zero.
  int64_t zeros = 0;
  for (const char* p = number.begin; *p == '0' || *p == '.'; ++p) zeros += *p == '0';
  const bool large = number.digits - zeros + number.exponent > 0;
  out = large ? INFINITY : 0;
  return large ? Parsed::kOutOfRange : Parsed::kFine;
}

/// If the number is out of range, `out` is set to an infinity.
template <std::floating_point T>
Parsed ToNumber(const Decimal& number, T& out) {
  static constexpr std::array kPowers = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                         1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                         1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  const auto power = static_cast<uint64_t>(std::abs(number.exponent));
  bool done = false;
  if (number.digits <= 19 && number.mantissa <= uint64_t{1} << 53 && power < kPowers.size()) {
    // Both operands are exact, so one operation rounds correctly.
    const auto mantissa = static_cast<double>(static_cast<int64_t>(number.mantissa));
    const double value =
        number.exponent <= 0 ? mantissa / kPowers[power] : mantissa * kPowers[power];
    out = static_cast<T>(value);
    // Rounding again is safe unless the double lies just between two floats.
    done = std::is_same_v<T, double> || (std::bit_cast<uint64_t>(value) & 0x1FFFFFFF) != 0x10000000;
  }
  const Parsed parsed = done ? Parsed::kFine : ToMagnitudeSlowly(number, out);
  out = std::copysign(out, static_cast<T>(-static_cast<int>(number.negative)));
  return parsed;
}

/// "3.0" and "1e3" are whole numbers too.
template <std::integral T>
Parsed ToNumber(const Decimal& number, T& out) {
  uint64_t magnitude = 0;
  const auto [stop, error] = std::from_chars(number.begin, number.end, magnitude);
  if (stop != number.end) {
    double value = 0;
    ToNumber(number, value);
    if (value != std::trunc(value) || std::abs(value) >= 0x1p53) return Parsed::kOutOfRange;
    magnitude = static_cast<uint64_t>(std::abs(value));
  } else if (error != std::errc()) {
    return Parsed::kOutOfRange;
  }
  const bool overflow = __builtin_mul_overflow(magnitude, number.negative ? -1 : 1, &out);
  return overflow ? Parsed::kOutOfRange : Parsed::kFine;
}

template <typename T>
Parsed ParseNumber(const char*& at, T& out) {
  Decimal number;
  return ScanDecimal(at, number) ? ToNumber(number, out) : Parsed::kMalformed;
}

}  // namespace recordmill::ctf
