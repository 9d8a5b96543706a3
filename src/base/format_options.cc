#include "base/format_options.h"

#include <algorithm>
#include <sstream>

#include "base/fail.h"
#include "base/parse_number.h"

namespace recordmill {

std::string TextOption(const FormatOptions& options, const std::string& key, std::string fallback) {
  const auto found = options.find(key);
  if (found == options.end()) return fallback;
  return found->second;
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

std::string ChoiceOption(const FormatOptions& options, const std::string& key,
                         const std::vector<std::string>& choices) {
  std::string choice = TextOption(options, key, "");
  if (!choice.empty() && std::ranges::find(choices, choice) == choices.end()) {
    WrongCall("option '{}' must be one of {}, not '{}'", key, ListNames(choices), choice);
  }
  return choice;
}

std::vector<std::string> NamesOption(const FormatOptions& options, const std::string& key) {
  std::istringstream text(TextOption(options, key, ""));
  std::vector<std::string> names;
  for (std::string name; std::getline(text, name, ',');) names.push_back(name);
  return names;
}

}  // namespace recordmill
