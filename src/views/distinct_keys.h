#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace recordmill {

/// Numbers byte strings from 0, in the order in which they are first added. It is three flat
/// arrays, so freeing millions of keys, as after Ctrl-C, takes no time.
class DistinctKeys {
 public:
  /// Makes room for `expected` keys at once.
  explicit DistinctKeys(int64_t expected = 0);

  int64_t size() const { return static_cast<int64_t>(starts_.size()) - 1; }
  /// The key's number, which is the size before the call if the key is new.
  int64_t Add(std::string_view key);
  std::optional<int64_t> Find(std::string_view key) const;
  std::string_view KeyOf(int64_t number) const;

 private:
  static constexpr int64_t kFree = -1;

  /// The slot that holds the key, or the free one that would.
  size_t SlotOf(std::string_view key) const;
  void Grow();

  uint64_t seed_;
  std::string bytes_;
  std::vector<size_t> starts_{0};  // By number, into bytes_.
  std::vector<int64_t> slots_;     // Numbers. A power of two, of which at most half are in use.
};

}  // namespace recordmill
