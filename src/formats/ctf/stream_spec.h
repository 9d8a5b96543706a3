#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "columns/types.h"
#include "formats/ctf/findings.h"
#include "recordmill/options.h"

namespace recordmill::ctf {

/// How a stream is read, and the column that it becomes.
struct StreamSpec {
  enum Layout {
    kOneSample,  ///< One sample per sequence, with `dimension` values.
    kSamples,    ///< Any number of samples per sequence, with `dimension` values each.
    kUneven,     ///< Any number of samples, each as long as it is.
    kFlat,       ///< All the values of a sequence, run together.
    kSparse,
  };

  std::string name{};  ///< As it is written in the file.
  Layout layout = kSamples;
  TypePtr element{};  ///< float32, float64, int64 or uint64.
  uint64_t dimension = 0;
  bool inferred = false;  ///< Whether `dimension` comes from the text.
  bool required = false;  ///< Whether a sequence without a sample is an error.
  std::shared_ptr<arrow::Field> field{};
  /// Set once padding has been warned of.
  std::shared_ptr<std::atomic<bool>> padded = std::make_shared<std::atomic<bool>>(false);
};

/// Whether the index must find out about the streams, because `features` leaves something open.
bool NeedsInference(const OpenOptions& options);

/// Returns the streams that `features` declares, or else all that were `found` in `rows` sequences.
/// Throws Error for a declaration that no text could meet.
std::vector<StreamSpec> ResolveStreams(const OpenOptions& options,
                                       const std::vector<StreamFigures>& found, uint64_t rows);

}  // namespace recordmill::ctf
