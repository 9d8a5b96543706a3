#pragma once

#include <vector>

#include "columns/types.h"

namespace recordmill {

/// TensorFlow's serialised tensor. It points into the message. Every call throws BadData.
class TensorProto {
 public:
  explicit TensorProto(Bytes message);

  /// large_binary for strings, and float32 for bfloat16. Null for complex, quantised and others.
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
