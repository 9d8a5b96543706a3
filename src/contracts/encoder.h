#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "codecs/compression.h"
#include "contracts/shard.h"
#include "contracts/source.h"
#include "io/output.h"
#include "recordmill/options.h"

namespace recordmill {

/// What an encoder is made from. It lasts only for the call that it is passed to.
struct EncoderSetup {
  std::string compression;  ///< In lower case. Empty: the format's default.
  const FormatOptions& options;
  StorageOptions storage{};
  int64_t first_key = 0;                       ///< See WriterOptions::first_key.
  std::shared_ptr<arrow::RecordBatch> like{};  ///< See WriterOptions::like.
  /// When appending: the file, whose every frame has been checked, and its rows.
  std::shared_ptr<const File> existing_file{};
  SourcePtr existing_rows{};
};

/// The rows of one batch, ready to be written. What it holds is up to the Encoder.
struct Encoded {
  std::vector<Buffer> blocks{};
  std::vector<Bytes> records{};  ///< One per row; they point into `blocks`.
  std::vector<std::string> keys{};
  std::shared_ptr<arrow::RecordBatch> batch{};
};

/// Turns batches into the bytes of one file after another. It opens and publishes nothing: the
/// Writer does that, once for all formats. One thread at a time.
class Encoder {
 public:
  /// How the Writer must set up each file.
  struct Needs {
    Compression compression = Compression::kNone;
    int level = 0;  ///< Of the compression.
    /// Whether Drain() gives a trailer. Appending then starts an empty output, not one that
    /// continues the file, and Begin() copies what it keeps.
    bool trailer = false;
    /// Whether the payloads of this format's files can be copied with nothing lost.
    bool whole_payloads = false;
    /// Whether the first rows decide something for all, so that it reads EncoderSetup::like.
    bool first_rows = false;
    /// Whether values nest freely, so that a front end should pass lists and dicts as JSON text.
    bool takes_json = false;
    /// The file to write beside each shard, if there is one.
    const CompanionKind* companion = nullptr;
  };

  virtual ~Encoder() = default;

  virtual Needs needs() const = 0;
  /// Needs::takes_json, for one column. Override it if a column's name says how it is stored.
  virtual bool TakesJson(const std::string& /*column*/) const { return needs().takes_json; }
  /// Accepts the whole batch, which may be empty, or throws BadRow or BadData for what the format
  /// cannot hold and stays as it was.
  virtual Encoded Encode(const std::shared_ptr<arrow::RecordBatch>& batch) = 0;

  /// Starts a file. `companion` is null if none is written. Both live until the last Drain().
  virtual void Begin(Output& data, Output* companion) = 0;
  /// Adds rows [begin, end) of the batch that was encoded last.
  virtual void Write(const Encoded& rows, size_t begin, size_t end) = 0;
  /// Writes out what is held back, and returns the bytes that must end the file as it is now.
  /// `last` says that no more rows will be added to this file.
  virtual std::string Drain(bool /*last*/) { return {}; }
};

}  // namespace recordmill
