#include "base/text.h"

#include <arrow/util/utf8.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>

#include "base/fail.h"

namespace recordmill {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

/// Removes a run of digits from the front, and returns it without leading zeros.
std::string_view TakeNumber(std::string_view& text) {
  std::string_view number = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(number.size());
  number.remove_prefix(std::min(number.find_first_not_of('0'), number.size()));
  return number;
}

/// C1 controls and the bidirectional overrides act on a terminal although they are valid UTF-8.
bool ActsOnTerminal(std::string_view character) {
  return character < " " || character == "\x7f" ||
         (character >= "\xc2\x80" && character <= "\xc2\x9f") ||
         (character > "\xe2\x80\xa9" && character < "\xe2\x80\xaf") ||
         (character > "\xe2\x81\xa5" && character < "\xe2\x81\xaa");
}

}  // namespace

bool IsUtf8(std::string_view text) {
  [[maybe_unused]] static const bool ready = (arrow::util::InitializeUTF8(), true);
  return arrow::util::ValidateUTF8(text);
}

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const int ones = std::countl_one(static_cast<uint8_t>(text[0]));
    std::string_view character = text.substr(0, std::max(ones, 1));
    const bool valid = ones == 0 || IsUtf8(character);
    if (!valid) character = text.substr(0, 1);
    if (valid && !ActsOnTerminal(character)) {
      out += character;
    } else {
      for (const char c : character) out += fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
    }
    text.remove_prefix(character.size());
  }
  return out;
}

std::string Lowercase(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

std::string Count(uint64_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

bool NaturalLess(std::string_view a, std::string_view b) {
  const bool on_a_tie = a < b;
  while (!a.empty() && !b.empty()) {
    if (IsDigit(a[0]) && IsDigit(b[0])) {
      const std::string_view x = TakeNumber(a);
      const std::string_view y = TakeNumber(b);
      if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
    } else if (a[0] != b[0]) {
      return static_cast<uint8_t>(a[0]) < static_cast<uint8_t>(b[0]);
    } else {
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? on_a_tie : a.empty();
}

std::string ListNames(const std::vector<std::string>& names, size_t most) {
  if (names.empty()) return "none";
  const auto shown = static_cast<ptrdiff_t>(std::min(names.size(), most));
  std::string out = fmt::format("{}", fmt::join(names.begin(), names.begin() + shown, ", "));
  if (names.size() > most) out += fmt::format(" and {} more", names.size() - most);
  return out;
}

std::string HumanBytes(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  const int power = static_cast<int>(std::bit_width(bytes) - 1) / 10;
  const double value = static_cast<double>(bytes) / static_cast<double>(1ULL << (10 * power));
  return fmt::format("{:.1f} {}iB", value, "KMGTPE"[power - 1]);
}

}  // namespace recordmill
