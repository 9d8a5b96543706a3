#include "payloads/example/key_table.h"

#include "base/buffer.h"
#include "base/checksum.h"

namespace recordmill {
namespace {

// Up to this many keys, a sparse table and a multiplier with no collisions are worth having.
constexpr size_t kLargestPerfect = 128;

}  // namespace

const KeyTable::Slot KeyTable::kNone;

std::array<uint64_t, 2> KeyTable::Digest(Bytes key) {
  if (key.size() <= kLongestShort) return ShortDigest(key);
  auto hash = Load<uint64_t>(key.last(8).data());
  for (size_t at = 0; at + 8 < key.size(); at += 8) {
    hash = std::rotl(hash * 0x9E3779B97F4A7C15, 29) ^ Load<uint64_t>(&key[at]);
  }
  return {hash, uint64_t{kLongestShort + 1} << 56};
}

const KeyTable::Slot& KeyTable::Search(Bytes key) const {
  const auto digest = Digest(key);
  for (size_t at = finder().Home(digest);; at = (at + 1) & (slots_.size() - 1)) {
    const Slot& slot = slots_[at];
    if (slot.digest == digest && names_[slot.number] == AsText(key)) return slot;
    if (!slot.overflowed) return kNone;
  }
}

int32_t KeyTable::Add(std::string_view key, uint64_t value) {
  const auto number = static_cast<int32_t>(names_.size());
  names_.emplace_back(key);
  keys_.push_back({Digest(Buffer::CopyOf(AsBytes(key)).bytes()), number, false, value});
  const bool small = size() <= kLargestPerfect;
  if (size() * 2 > slots_.size() || (!Place(keys_.back()) && small)) Rebuild();
  return number;
}

bool KeyTable::Place(const Slot& key) {
  const size_t home = finder().Home(key.digest);
  size_t at = home;
  for (; slots_[at].number != kMissing; at = (at + 1) & (slots_.size() - 1)) {
    slots_[at].overflowed = true;
  }
  slots_[at] = key;
  return at == home;
}

void KeyTable::Rebuild() {
  const bool small = size() <= kLargestPerfect;
  const size_t slots = std::bit_ceil(std::max<size_t>(size(), 2) * (small ? 12 : 4));
  shift_ = 64 - std::countr_zero(slots);
  for (int tries = small ? 32 : 1; tries > 0; --tries) {
    multiplier_ = HashCombine(multiplier_, 0) | 1;
    slots_.assign(slots, Slot());
    bool perfect = true;
    for (const Slot& key : keys_) perfect &= Place(key);
    if (perfect) return;
  }
}

}  // namespace recordmill
