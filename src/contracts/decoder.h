#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/bytes.h"
#include "recordmill/description.h"

namespace recordmill {

/// What a survey says of one payload. The index keeps all three.
struct Tally {
  uint32_t rows = 1;
  uint32_t samples = 0;  ///< For formats whose rows are sequences; reported by Locate().
  uint64_t note = 0;     ///< Comes back in Row::note. Cheapest when it grows slowly, as lines do.
};

/// Sees each payload of one file, in order, and gathers what decoding needs: keys, kinds,
/// lengths, late declarations. One thread at a time.
class Survey {
 public:
  virtual ~Survey() = default;

  /// `offset` is that of the payload's frame, `record` is as in Row. Throws
  /// BadData for a payload that cannot be read; it then counts for nothing.
  virtual Tally Add(Bytes payload, uint64_t offset, int64_t record) = 0;
  /// Sees each Extent::kFiller in its place, for a survey that counts lines.
  virtual void Pass(Bytes /*filler*/) {}
  /// Hears of each damaged range of frames in its place, for a survey that counts records.
  virtual void Lose() {}
  /// All that was learnt so far, for the index to keep and RecordFormat::MakeDecoder to read.
  /// Its size must not grow with the number of rows, and it must not hold the file's path.
  virtual std::string Findings() const = 0;
  /// Changes when a decoder made from earlier findings would no longer do. Streams ask per batch.
  virtual uint64_t Revision() const = 0;
};

/// One row, still encoded. kPadding readable bytes follow the payload.
struct Row {
  Bytes payload;
  uint64_t offset = 0;  ///< Of its frame.
  int64_t record = 0;   ///< Its number within the file, counting lost records too. For messages.
  int64_t row = 0;      ///< Its number among the rows of the file that could be read.
  uint64_t note = 0;
  uint32_t shard = 0;  ///< Its file, as numbered in DecoderSetup::shards.
  uint32_t part = 0;   ///< Which of the payload's rows it is.
};

/// Turns rows from any of a data set's files into Arrow columns. Immutable and thread-safe.
/// columns/types.h says which Arrow types stand for what.
class Decoder {
 public:
  virtual ~Decoder() = default;

  virtual std::shared_ptr<arrow::Schema> schema() const = 0;
  /// A decoder of just these columns, in this order, that skips the work for the others. Open
  /// always calls it, so a column that cannot be read should throw Error here and no earlier.
  virtual std::shared_ptr<const Decoder> Select(std::span<const int> columns) const = 0;
  /// As Source::WithMember().
  virtual std::shared_ptr<const Decoder> WithMember(const std::string& /*name*/) const {
    return nullptr;
  }
  /// The batch owns fresh buffers, and never points into the rows. Throws BadRow.
  virtual std::shared_ptr<arrow::RecordBatch> Decode(std::span<const Row> rows) const = 0;
  /// Whether the survey has checked all that Decode() does, so that no surveyed row can fail.
  virtual bool vouched() const { return false; }
  /// Fills in `payload`, and `columns` and `metadata` where the format has them.
  virtual void Describe(Description& out) const = 0;
};

}  // namespace recordmill
