#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace recordmill {

/// An immutable list of small numbers, such as lengths. It takes about two bytes per number, and
/// allows random access.
class VarintList {
 public:
  /// `bytes` holds one varint after another. Throws BadData if it is malformed.
  explicit VarintList(std::string bytes);

  int64_t size() const { return size_; }
  const std::string& bytes() const { return bytes_; }
  /// The numbers at the indexes [begin, end).
  std::vector<uint64_t> Values(int64_t begin, int64_t end) const;
  /// The sum of the first `count` numbers.
  uint64_t Sum(int64_t count) const;

 private:
  static constexpr int64_t kMarkSpacing = 256;
  /// Where a number lies in `bytes_`, and the sum of those before it.
  struct Mark {
    size_t byte = 0;
    uint64_t sum = 0;
  };
  Mark MarkAt(int64_t index) const;

  std::string bytes_;
  std::vector<Mark> marks_{Mark()};  // One for every kMarkSpacing numbers.
  int64_t size_ = 0;
};

}  // namespace recordmill
