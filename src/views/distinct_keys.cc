#include "views/distinct_keys.h"

#include <bit>
#include <random>

#include "base/checksum.h"
#include "base/interruptible.h"

namespace recordmill {

// The seed is random so that no file can be made of keys that collide.
DistinctKeys::DistinctKeys(int64_t expected)
    : seed_(std::random_device()()), slots_(std::bit_ceil<size_t>(2 * expected + 2), kFree) {
  starts_.reserve(expected + 1);
}

int64_t DistinctKeys::Add(std::string_view key) {
  if (2 * size() >= std::ssize(slots_)) Grow();
  int64_t& slot = slots_[SlotOf(key)];
  if (slot == kFree) {
    slot = size();
    bytes_ += key;
    starts_.push_back(bytes_.size());
  }
  return slot;
}

std::optional<int64_t> DistinctKeys::Find(std::string_view key) const {
  const int64_t number = slots_[SlotOf(key)];
  return number == kFree ? std::nullopt : std::optional(number);
}

std::string_view DistinctKeys::KeyOf(int64_t number) const {
  return std::string_view(bytes_).substr(starts_[number], starts_[number + 1] - starts_[number]);
}

size_t DistinctKeys::SlotOf(std::string_view key) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = HashText(seed_, key) & mask;
  while (slots_[slot] != kFree && KeyOf(slots_[slot]) != key) slot = (slot + 1) & mask;
  return slot;
}

void DistinctKeys::Grow() {
  slots_.assign(2 * slots_.size(), kFree);
  for (int64_t number = 0; number < size(); ++number) {
    CheckInterruptAt(number);
    slots_[SlotOf(KeyOf(number))] = number;
  }
}

}  // namespace recordmill
