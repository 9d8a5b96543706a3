#pragma once

#include "base/limits.h"
#include "contracts/framing.h"

namespace recordmill::mxnet {

/// What stands between two parts of a record.
enum class Joint {
  kTell,   ///< Decided for each record, by its content.
  kMagic,  ///< dmlc cuts the magic out of a payload, so it is put back.
  kPlain,  ///< SageMaker cuts anywhere, and nothing is put back.
};

/// A frame is one record: one whole part, or a first part, any middle parts and a last one.
class PartFraming final : public Framing {
 public:
  explicit PartFraming(Joint joint) : joint_(joint) {}

  Extent Measure(Bytes bytes, uint64_t offset, bool final) override;
  void Unpack(Bytes frame, uint64_t offset, Payloads& out) const override;
  size_t FindFrame(Bytes bytes, uint64_t offset) const override;

 private:
  Extent MeasureParts(Bytes bytes, uint64_t offset);

  Joint joint_;
  uint64_t max_bytes_ = kMaxRecordBytes.value();
  Joint first_told_ = Joint::kTell;  // What the file's first record of several parts showed.
  // The whole parts of an unfinished record, which need not be walked again.
  uint64_t unfinished_offset_ = 0;
  uint64_t unfinished_size_ = 0;
};

}  // namespace recordmill::mxnet
