#pragma once

#include <optional>

#include "columns/leaf_column.h"

namespace recordmill::ctf {

/// What all of a stream's samples must agree in.
struct StreamShape {
  bool sparse = false;
  bool steps = false;                  ///< Whether the column's first axis counts samples.
  std::optional<int64_t> dimension{};  ///< Values per dense sample. Unset until there has been one.
};

/// One column of a batch as a stream of samples. Thread-safe. Throws BadData.
class StreamEncoder {
 public:
  /// `indices` is null unless the stream is sparse; the columns outlive the encoder. `before` is
  /// the shape in earlier batches. `sequence` says that one axis means samples, not a vector.
  StreamEncoder(const LeafColumn& values, const LeafColumn* indices, int64_t rows,
                const std::optional<StreamShape>& before, bool sequence);

  const std::string& name() const { return name_; }
  const StreamShape& shape() const { return shape_; }

  Run Samples(int64_t row) const;
  /// Appends " |name 1 2 3".
  void AppendSample(int64_t sample, Buffer& out) const;
  /// Whether the rows, which have been encoded, hold an integer that a float32 does not.
  bool NeedsMoreThanFloat32(int64_t rows) const;

 private:
  bool LengthsDiffer(int64_t rows) const;

  const LeafColumn& values_;
  const LeafColumn* indices_;
  std::string name_;
  StreamShape shape_;
};

}  // namespace recordmill::ctf
