#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/bytes.h"
#include "recordmill/description.h"

namespace recordmill {

/// What a survey says about one payload. The index keeps all three numbers.
struct Tally {
  /// How many rows the payload gives. A header gives none, and an event may give several.
  uint32_t rows = 1;
  /// The length of the row, in formats whose rows are sequences. Source::Locate() reports it.
  uint32_t samples = 0;
  /// Any number that the decoder will need; it comes back as Row::note. The index stores the
  /// difference from the previous note, so one that grows slowly takes the least space.
  uint64_t note = 0;
};

/// Sees each payload of one shard, in order, and gathers what decoding will need: keys, types,
/// lengths and declarations. One thread at a time.
class Survey {
 public:
  virtual ~Survey() = default;

  /// `offset` and `record` are as in Row. Throws BadData for a payload that cannot be read, which
  /// must then leave no trace in the findings.
  virtual Tally Add(Bytes payload, uint64_t offset, int64_t record) = 0;
  /// Called for each Extent::kFiller, in its place among the payloads. Override it to count lines.
  virtual void AddFiller(Bytes /*filler*/) {}
  /// Called for each damaged range, in its place among the payloads. Override it to count records.
  virtual void AddDamage() {}
  /// Returns all that was learnt so far, encoded. The index keeps it, and
  /// PayloadFormat::MakeDecoder() reads it. Its size must not grow with the number of rows, and it
  /// must not hold the file's path.
  virtual std::string Findings() const = 0;
  /// Changes whenever a decoder that was made from earlier findings would no longer do. A stream
  /// asks before each batch.
  virtual uint64_t Revision() const = 0;
  /// Whether the findings are final, and each later payload will be one row without a note. A
  /// Locator can then take the place of the scan. It is asked before any payload, and again after
  /// the first frame.
  virtual bool settled() const { return false; }
};

/// One row, still encoded. kPadding readable bytes follow the payload.
struct Row {
  Bytes payload;
  uint64_t offset = 0;  ///< Where its frame starts in the uncompressed file.
  int64_t record = 0;   ///< Its number within the file, counting lost records too. For messages.
  int64_t row = 0;      ///< Its number among the rows of the file that could be read.
  uint64_t note = 0;    ///< The Tally::note of its payload.
  uint32_t shard = 0;   ///< Its file's position in DecoderSetup::shards.
  uint32_t part = 0;    ///< Its position among the rows of its payload.
};

/// Turns rows from any of a data set's shards into Arrow columns. Immutable and thread-safe.
/// columns/types.h says which Arrow types stand for what.
class Decoder {
 public:
  virtual ~Decoder() = default;

  virtual std::shared_ptr<arrow::Schema> schema() const = 0;
  /// Returns a decoder of only these columns, in this order, that skips the work for the others.
  /// Opening always calls it, so a column that cannot be read should throw Error here, and no
  /// earlier: the user can then leave that column out.
  virtual std::shared_ptr<const Decoder> Select(std::span<const int> columns) const = 0;
  /// See Source::WithMember().
  virtual std::shared_ptr<const Decoder> WithMember(const std::string& /*name*/) const {
    return nullptr;
  }
  /// The batch owns fresh buffers, and never points into the rows. Throws BadRow.
  virtual std::shared_ptr<arrow::RecordBatch> Decode(std::span<const Row> rows) const = 0;
  /// Whether the survey has checked all that Decode() checks, so that no surveyed row can fail.
  /// Verify() then need not decode the rows.
  virtual bool vouched() const { return false; }
  /// Fills in Description::payload, and `columns` and `metadata` if the payload has them.
  virtual void Describe(Description& out) const = 0;
};

}  // namespace recordmill
