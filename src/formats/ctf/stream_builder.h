#pragma once

#include "columns/offsets.h"
#include "formats/ctf/stream_spec.h"

namespace recordmill::ctf {

/// Collects the samples of one stream into its column. The parser appends a sample's values and
/// indices, and then either keeps or drops it.
class StreamBuilder {
 public:
  /// `spec` outlives the builder.
  explicit StreamBuilder(const StreamSpec* spec)
      : spec_(*spec), width_(spec->element->byte_width()) {}

  const StreamSpec& spec() const { return spec_; }
  Buffer& values() { return values_; }
  Buffer& indices() { return indices_; }
  bool pads() const { return spec_.layout <= StreamSpec::kSamples; }
  /// The number of values in the current sample.
  uint64_t value_count() const { return (values_.size() - kept_bytes_) / width_; }
  /// The number of samples in the current sequence.
  uint64_t samples() const { return samples_; }
  uint64_t sequence_bytes() const { return kept_bytes_ - sequence_start_; }

  void KeepSample() {
    if (pads()) {
      PadTo(kept_bytes_ + spec_.dimension * width_);
    } else if (spec_.layout != StreamSpec::kFlat) {
      sample_offsets_.Add(value_count());
    }
    kept_bytes_ = values_.size();
    ++samples_;
  }
  void DropSample() {
    values_.Resize(kept_bytes_);
    if (spec_.layout == StreamSpec::kSparse)
      indices_.Resize(kept_bytes_ / width_ * sizeof(int64_t));
  }

  /// With the layout kOneSample, the sequence must have at most one sample.
  void EndSequence() {
    if (!spec_.required) present_.Push<uint8_t>(samples_ > 0);
    if (spec_.layout != StreamSpec::kOneSample) {
      row_offsets_.Add(spec_.layout == StreamSpec::kFlat ? sequence_bytes() / width_ : samples_);
    } else if (samples_ == 0) {
      KeepSample();
    }
    sequence_start_ = kept_bytes_;
    samples_ = 0;
  }

  ArrayPtr Finish() {
    ArrayPtr array = NumberArray(spec_.element, std::move(values_));
    if (spec_.layout == StreamSpec::kSparse) array = SparseEntries(std::move(indices_), array);
    const auto dimension = static_cast<int64_t>(spec_.dimension);
    if (pads() && dimension > 1)
      array = FixedListArray(array->length / dimension, dimension, array);
    if (!pads() && spec_.layout != StreamSpec::kFlat) array = sample_offsets_.Finish(array);
    if (spec_.layout != StreamSpec::kOneSample) array = row_offsets_.Finish(array);
    return spec_.required ? array : WithPresence(std::move(array), present_.bytes());
  }

 private:
  void PadTo(size_t size) {
    const size_t missing = size - values_.size();
    if (missing > 0) std::memset(values_.Extend(missing), 0, missing);
  }

  const StreamSpec& spec_;
  uint32_t width_;
  Buffer values_;
  Buffer indices_;
  Buffer present_;
  OffsetsBuilder sample_offsets_;
  OffsetsBuilder row_offsets_;
  size_t kept_bytes_ = 0;
  size_t sequence_start_ = 0;
  uint64_t samples_ = 0;
};

}  // namespace recordmill::ctf
