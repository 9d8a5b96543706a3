#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace recordmill {

/// Many small numbers, such as lengths, at about two bytes each and with random access. Immutable.
class VarintList {
 public:
  /// `bytes` is one varint after another. Throws BadData.
  explicit VarintList(std::string bytes);

  int64_t size() const { return size_; }
  const std::string& bytes() const { return bytes_; }
  /// The numbers [begin, end).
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
  std::vector<Mark> marks_{Mark()};
  int64_t size_ = 0;
};

}  // namespace recordmill
