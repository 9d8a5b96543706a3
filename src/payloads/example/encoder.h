#pragma once

#include <atomic>
#include <vector>

#include "columns/leaf_column.h"
#include "payloads/example/decoder.h"

namespace recordmill {

/// A column, and the key that it becomes.
struct ExampleKey {
  const LeafColumn* column = nullptr;
  ValueKind kind = ValueKind::kNone;
  bool feature_list = false;  ///< The first axis is a SequenceExample's steps.
};

/// Serialises rows in the form that every parser accepts: key then value, each key once, one
/// packed run. A null leaves its key out. Thread-safe.
class ExampleEncoder {
 public:
  /// The columns must outlive the encoder.
  explicit ExampleEncoder(const std::vector<ExampleKey>& keys);

  /// Throws BadData.
  void Append(int64_t row, Buffer& out) const;
  /// A column in which rounding to float32 has changed a value, if there is one.
  const LeafColumn* rounded() const { return rounded_; }

 private:
  struct Entry : ExampleKey {
    std::string key_field;  ///< The map entry's key, with its tag and length.
    bool one_number = false;
  };

  void AppendMap(uint8_t tag, const std::vector<Entry>& entries, int64_t row, Buffer& out) const;
  /// Appends the same bytes as AppendEntry() for an entry with `one_number`, several times as fast.
  void AppendNumber(const Entry& entry, int64_t row, Buffer& out) const;
  void AppendEntry(const Entry& entry, int64_t row, Buffer& out) const;
  void AppendFeature(uint8_t tag, const Entry& entry, Run values, Buffer& out) const;
  template <typename T>
  void PutFloats(const LeafColumn& column, std::span<const T> values, uint8_t* at) const;

  std::vector<Entry> features_;
  std::vector<Entry> feature_lists_;
  mutable std::atomic<const LeafColumn*> rounded_ = nullptr;
};

}  // namespace recordmill
