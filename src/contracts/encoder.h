#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "codecs/compression.h"
#include "contracts/source.h"
#include "io/output.h"
#include "recordmill/options.h"

namespace recordmill {

/// Lasts only for the call that it is passed to.
struct EncoderSetup {
  std::string compression;  ///< In lower case. Empty: the format's default.
  const FormatOptions& options;
  StorageOptions storage{};
  int64_t first_key = 0;
  std::shared_ptr<arrow::RecordBatch> like{};
  /// When appending: the file, whose every frame has been checked, and its rows.
  std::shared_ptr<const File> existing_file{};
  SourcePtr existing_rows{};
};

/// The rows of one batch, ready to be written. What it holds is up to the Encoder.
struct Encoded {
  std::vector<Buffer> blocks{};
  std::vector<Bytes> records{};  ///< One a row; they point into `blocks`.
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
  };

  virtual ~Encoder() = default;

  virtual Needs needs() const = 0;
  /// The name of the file that goes beside `path`, if the format has one.
  virtual std::optional<std::string> SidePath(const std::string& /*path*/) const {
    return std::nullopt;
  }

  /// Accepts the whole batch, which may be empty, or throws BadRow or BadData for what the format
  /// cannot hold and stays as it was.
  virtual Encoded Encode(const std::shared_ptr<arrow::RecordBatch>& batch) = 0;

  /// Starts a file. The outputs live until the last Drain().
  virtual void Begin(Output& data, Output* /*side*/) { data_ = &data; }
  /// Adds rows [begin, end) of the batch that was encoded last.
  virtual void Write(const Encoded& rows, size_t begin, size_t end);
  /// Writes out what is held back, and returns the bytes that must end the file as it is now.
  virtual std::string Drain(bool /*last*/) { return {}; }

 protected:
  Output& data() const { return *data_; }

 private:
  Output* data_ = nullptr;
};

/// Calls `encode` to append each row's record, on all cores if the batch is large. BadData from
/// it becomes BadRow.
Encoded EncodeRows(const arrow::RecordBatch& batch,
                   const std::function<void(int64_t row, Buffer& out)>& encode);

/// The needs of a format whose only compression is around the whole file.
Encoder::Needs WrappedNeeds(const EncoderSetup& setup);

/// Refuses an option that is neither `compression_level` nor one of `known`.
void CheckWriterOptions(const EncoderSetup& setup, std::vector<std::string> known);

/// The option `key`, which is one of `choices`, or "" if it is not given.
std::string ChoiceOption(const FormatOptions& options, const std::string& key,
                         const std::vector<std::string>& choices);

/// The option `key` as names with commas between them.
std::vector<std::string> NamesOption(const FormatOptions& options, const std::string& key);

}  // namespace recordmill
