#pragma once

// Interrupt checks for loops whose steps are too short to call CheckInterrupt() in each one.

#include <algorithm>
#include <cstdint>
#include <functional>

#include "base/fail.h"

namespace recordmill {

/// Calls CheckInterrupt() at every 16,384th value of a loop's counter.
inline void CheckInterruptAt(uint64_t step) {
  constexpr uint64_t kSteps = 1 << 14;
  if (step % kSteps == kSteps - 1) [[unlikely]] {
    CheckInterrupt();
  }
}

/// Sorts by `key`, and checks for interrupts meanwhile. After an interrupt the contents of `items`
/// are unspecified.
template <typename Items, typename Key = std::identity>
void SortInterruptibly(Items& items, Key key = {}) {
  uint64_t comparisons = 0;
  std::ranges::sort(items, [&](const auto& a, const auto& b) {
    CheckInterruptAt(comparisons++);
    return std::invoke(key, a) < std::invoke(key, b);
  });
}

}  // namespace recordmill
