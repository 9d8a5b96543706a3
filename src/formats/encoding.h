#pragma once

// What the encoders of record formats share.

#include <functional>
#include <string>
#include <vector>

#include "base/format_options.h"
#include "contracts/encoder.h"

namespace recordmill {

/// An Encoder that writes Encoded::records one after another.
class RecordEncoder : public Encoder {
 public:
  void Begin(Output& data, Output* /*companion*/) override { data_ = &data; }
  void Write(const Encoded& rows, size_t begin, size_t end) override;

 protected:
  /// The file that was begun last.
  Output& data() const { return *data_; }

 private:
  Output* data_ = nullptr;
};

/// Calls `encode` to append each row's record, on all cores if the batch is large. BadData from
/// it becomes BadRow.
Encoded EncodeRows(const arrow::RecordBatch& batch,
                   const std::function<void(int64_t row, Buffer& out)>& encode);

/// Returns the needs of a format whose only compression is around the whole file.
Encoder::Needs WrappedNeeds(const EncoderSetup& setup);

/// Throws for an option that is neither `compression_level` nor one of `known`.
void CheckWriterOptions(const EncoderSetup& setup, std::vector<std::string> known);

}  // namespace recordmill
