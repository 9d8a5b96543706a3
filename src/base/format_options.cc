#include "contracts/format.h"

#include "base/fail.h"
#include "base/parse_number.h"

namespace recordmill {

std::string TextOption(const FormatOptions& options, const std::string& key, std::string fallback) {
  const auto found = options.find(key);
  if (found == options.end()) return fallback;
  return found->second;
}

bool ChecksumsInUse(const Format& format, const OpenOptions& options) {
  return format.traits().checksums && BoolOption(options.options, "checksums", true);
}

bool BoolOption(const FormatOptions& options, const std::string& key, bool fallback) {
  const std::string text = TextOption(options, key, fallback ? "true" : "false");
  if (text == "true" || text == "1") return true;
  if (text == "false" || text == "0") return false;
  WrongCall("option '{}' must be true or false, not '{}'", key, text);
}

uint64_t NumberOption(const FormatOptions& options, const std::string& key, uint64_t fallback) {
  const std::string text = TextOption(options, key, std::to_string(fallback));
  if (const auto number = ParseNumber<uint64_t>(text)) return *number;
  WrongCall("option '{}' must be a whole number, not '{}'", key, text);
}

}  // namespace recordmill
