#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.h"
#include "base/cpu.h"
#include "images/codec.h"

namespace recordmill {

/// Bilinear resizing with antialiasing: the triangle filter widens with the ratio, as in Pillow
/// and PyTorch. It keeps its weights while sizes repeat. One thread at a time.
class Resizer {
 public:
  explicit Resizer(bool vectorised = UseAvx2()) : vectorised_(vectorised) {}

  /// Fills `out` with height x width pixels of from.raster's kind. kPadding readable bytes follow
  /// `pixels`.
  void Resize(const ImageHeader& from, const uint8_t* pixels, int64_t height, int64_t width,
              uint8_t* out);

  /// The weights along one axis: output i is made of `taps` inputs from first[i] on.
  struct Filter {
    static constexpr int kBits = 14;

    /// `extent` is the picture's length in inputs; the last of them may lie partly outside it.
    void Prepare(int64_t inputs, double extent, int64_t outputs);

    double extent = 0;
    int64_t taps = 0;
    int64_t stride = 0;  ///< `taps`, made even with a weight of 0.
    std::vector<int32_t> first;
    std::vector<float> exact;
    std::vector<int16_t> fixed;  ///< Each output's add up to 1 << kBits.
  };

 private:
  void ResizeBytes(const Raster& from, const uint8_t* pixels, const Raster& to, uint8_t* out);
  template <typename T>
  void ResizeWide(const Raster& from, const uint8_t* pixels, const Raster& to, uint8_t* out);

  bool vectorised_;
  Filter down_;
  Filter across_;
  Buffer rows_;
};

}  // namespace recordmill
