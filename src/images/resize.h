#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.h"
#include "base/cpu.h"
#include "images/raster.h"

namespace recordmill {

/// A stretch of one axis of an image, in pixels. Pixel i covers i to i + 1, and the ends of an
/// interval may lie inside a pixel.
struct Interval {
  double start = 0;
  double length = 0;
  bool mirrored = false;  ///< Whether it is read from its end to its start.

  bool operator==(const Interval&) const = default;
};

/// Bilinear resizing with antialiasing: the triangle filter widens with the ratio, as in Pillow
/// and PyTorch. It keeps its weights while sizes repeat. One thread at a time.
class Resizer {
 public:
  explicit Resizer(bool vectorised = UseAvx2()) : vectorised_(vectorised) {}

  /// Resizes the part of `in` that the intervals give, and writes it to `out` with the same
  /// channels and depth. Near the part's edge the filter also takes in the pixels of `in` around
  /// it. kPadding readable bytes must follow the last row of `in`.
  void Resize(const PixelView& in, const Interval& rows, const Interval& columns, ImageSize size,
              uint8_t* out);
  /// The same for all of `in`.
  void Resize(const PixelView& in, ImageSize size, uint8_t* out);

  /// The weights along one axis. Output i is a weighted sum of `taps` inputs, from first[i] on.
  struct Filter {
    static constexpr int kBits = 14;  ///< The fraction bits of a fixed-point weight.

    /// Computes the weights, unless the arguments are those of the last call.
    void Prepare(int64_t new_inputs, const Interval& new_interval, int64_t outputs);

    int64_t inputs = 0;
    Interval interval;
    int64_t taps = 0;
    /// Weights per output: `taps`, made even with a weight of 0, since kernels take them in pairs.
    int64_t stride = 0;
    std::vector<int32_t> first;
    std::vector<float> exact;    ///< For 16-bit and float samples. Each output's add up to 1.
    std::vector<int16_t> fixed;  ///< For 8-bit samples. Each output's add up to 1 << kBits.
  };

 private:
  void ResizeBytes(const PixelView& in, const Raster& to, uint8_t* out);
  template <typename T>
  void ResizeWide(const PixelView& pixels, const Raster& to, uint8_t* out);

  bool vectorised_;
  Filter down_;
  Filter across_;
  Buffer rows_;  // Rows between the vertical and the horizontal pass.
};

}  // namespace recordmill
