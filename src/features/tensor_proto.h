#pragma once

#include <vector>

#include "columns/types.h"

namespace recordmill {

/// Reads TensorFlow's serialised tensor. The message must outlive it. Every call may throw BadData.
class TensorProto {
 public:
  explicit TensorProto(Bytes message);

  /// The elements' type. Strings are large_binary, and bfloat16 is float32. It is null for types
  /// that cannot be read, such as complex and quantised ones.
  TypePtr type() const;
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t count() const { return count_; }

  /// Appends count() numbers of type(), a byte each for booleans.
  void AppendNumbers(Buffer& out) const;
  void AppendStrings(BytesBuilder& out) const;

 private:
  Bytes message_;
  Bytes content_;
  uint64_t code_ = 0;
  std::vector<int64_t> shape_;
  int64_t count_ = 1;
};

}  // namespace recordmill
