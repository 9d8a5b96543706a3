#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace recordmill {

/// Assigns numbers from 0 to byte strings, in the order in which they are first added. It is a hash
/// table in three flat arrays, so that freeing millions of keys, as after Ctrl-C, takes no time.
class DistinctKeys {
 public:
  /// Makes room for `expected` keys at once.
  explicit DistinctKeys(int64_t expected = 0);

  int64_t size() const { return static_cast<int64_t>(starts_.size()) - 1; }
  /// Returns the key's number. A new key gets the number that size() had before the call.
  int64_t Add(std::string_view key);
  std::optional<int64_t> Find(std::string_view key) const;
  std::string_view KeyOf(int64_t number) const;

 private:
  static constexpr int64_t kFree = -1;

  /// Returns the slot that holds the key, or else the free slot where it belongs.
  size_t SlotOf(std::string_view key) const;
  void Grow();

  uint64_t seed_;
  std::string bytes_;
  // Key i is the bytes from starts_[i] to starts_[i + 1].
  std::vector<size_t> starts_{0};
  // Each slot has a key's number, or kFree. Their count is a power of two; at most half are in use.
  std::vector<int64_t> slots_;
};

}  // namespace recordmill
