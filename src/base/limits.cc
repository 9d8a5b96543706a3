#include "base/limits.h"

#include "base/environment.h"
#include "base/fail.h"
#include "base/parse_number.h"

namespace recordmill {

uint64_t Limit::value() const {
  const std::string setting = EnvironmentVariable(variable);
  if (setting.empty()) return fallback;
  if (const auto limit = ParseNumber<uint64_t>(setting)) return *limit;
  WrongCall("{} must be a whole number, not '{}'", variable, setting);
}

void Limit::Refuse(std::string_view what, uint64_t amount) const {
  throw BadData(Kind::kLimit, fmt::format("{} of {} is past the limit of {}; set {} to raise it",
                                          what, amount, value(), variable));
}

}  // namespace recordmill
