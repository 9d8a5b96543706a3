#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace recordmill {

/// A hash table that numbers the keys of Examples. Their order changes from record to record, so
/// the next key cannot be guessed. For a key of up to 15 bytes, a look-up takes one multiplication
/// and one comparison.
class KeyTable {
 public:
  static constexpr int32_t kMissing = -1;

  struct alignas(32) Slot {
    /// A short key itself, padded with zeros, and its size in the last byte; or else a hash.
    std::array<uint64_t, 2> digest{0, UINT64_MAX};
    int32_t number = kMissing;
    bool overflowed = false;  ///< A key that belongs here lies further on.
    uint64_t value = 0;       ///< What Add() was given.
  };

  /// The table as a few values that a loop can keep in registers. It lasts until the next Add().
  class Finder {
   public:
    /// Returns the key's slot, or one whose number is kMissing. kPadding readable bytes follow
    /// `key`.
    [[gnu::always_inline]] const Slot& Find(Bytes key) const {
      if (key.size() <= kLongestShort) [[likely]] {
        const auto digest = ShortDigest(key);
        const Slot& slot = slots_[Home(digest)];
        if (((slot.digest[0] ^ digest[0]) | (slot.digest[1] ^ digest[1])) == 0) return slot;
        if (!slot.overflowed) return kNone;
      }
      return table_->Search(key);
    }

   private:
    friend class KeyTable;
    size_t Home(const std::array<uint64_t, 2>& digest) const {
      return ((digest[0] + std::rotl(digest[1], 29)) * multiplier_) >> shift_;
    }

    const KeyTable* table_;
    const Slot* slots_;
    uint64_t multiplier_;
    int shift_;
  };

  KeyTable() { Rebuild(); }

  /// Gives the next number to a key that is not in the table.
  int32_t Add(std::string_view key, uint64_t value = 0);
  size_t size() const { return names_.size(); }
  const std::string& name(int32_t number) const { return names_[number]; }

  Finder finder() const {
    Finder finder;
    finder.table_ = this;
    finder.slots_ = slots_.data();
    finder.multiplier_ = multiplier_;
    finder.shift_ = shift_;
    return finder;
  }
  const Slot& Find(Bytes key) const { return finder().Find(key); }

 private:
  static constexpr size_t kLongestShort = 15;
  static const Slot kNone;

  static std::array<uint64_t, 2> ShortDigest(Bytes key) {
    static constexpr auto kMasks = [] {
      std::array<std::array<uint64_t, 2>, kLongestShort + 1> masks{};
      for (size_t last = 0; last < kLongestShort; ++last) {
        masks[last + 1] = masks[last];
        masks[last + 1][last / 8] |= 0xFFULL << (8 * (last % 8));
      }
      return masks;
    }();
    return {Load<uint64_t>(key.data()) & kMasks[key.size()][0],
            (Load<uint64_t>(key.data() + 8) & kMasks[key.size()][1]) | key.size() << 56};
  }
  static std::array<uint64_t, 2> Digest(Bytes key);

  const Slot& Search(Bytes key) const;
  /// Stores a key by linear probing. Returns whether it went into its home slot.
  bool Place(const Slot& key);
  void Rebuild();

  std::vector<Slot> slots_;
  std::vector<Slot> keys_;
  std::vector<std::string> names_;
  uint64_t multiplier_ = 1;
  int shift_ = 0;
};

}  // namespace recordmill
