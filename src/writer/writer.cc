#include "recordmill/writer.h"

#include <arrow/record_batch.h>

#include <cctype>

#include "base/fail.h"
#include "base/text.h"
#include "columns/types.h"
#include "io/known_content.h"
#include "recordmill/dataset.h"
#include "writer/names.h"
#include "writer/shard_set.h"

namespace recordmill {
namespace {

std::string CompressionFor(const std::string& path, const std::string& name) {
  const Compression wrapping = CompressionOfName(path);
  if (!name.empty() || wrapping == Compression::kNone) return Lowercase(name);
  return std::string(CompressionName(wrapping));
}

// Reads the file through, since only that finds where its last record starts.
Dataset OpenToAppend(const File& file, const Format& format, const StorageOptions& storage) {
  const std::string& name = format.traits().name;
  const std::optional<std::string> found = Detect(file.path(), storage);
  if (found && *found != name) {
    Fail(Kind::kInvalidArgument, {file.path()}, "cannot append {} to a file of {}", name, *found);
  }
  OpenOptions options{.format = name, .cache_index = false, .storage = storage};
  try {
    try {
      return Open(file.path(), options);
    } catch (const Error& error) {
      // Columns that cannot be read are no reason to refuse sound frames.
      if (error.kind() != Kind::kSchema) throw;
      options.payload = "raw";
      return Open(file.path(), options);
    }
  } catch (const Error& error) {
    if (error.kind() != Kind::kTruncated && error.kind() != Kind::kCorrupt) throw;
    Fail(error.kind(), error.where(),
         "cannot append: {}; `recordmill recover` copies what is whole to a new file",
         error.detail());
  }
}

}  // namespace

class Writer::Impl {
 public:
  Impl(std::string path, WriterOptions options) : path_(std::move(path)) {
    options.storage = Anchored(options.storage);
    if (options.shard_size && *options.shard_size < 1) {
      WrongCall("shard_size must be at least 1, not {}", *options.shard_size);
    }
    if (options.first_key < 0) WrongCall("first_key must be at least 0, not {}", options.first_key);
    if (options.shard_size && options.append) {
      WrongCall("cannot append to a set of shards, whose names hold their count");
    }
    const Format& format = OutputFormat(path_, options.format);
    EncoderSetup setup{CompressionFor(path_, options.compression), options.options, options.storage,
                       options.first_key, options.like};
    if (options.append) setup.existing_file = OpenIfPresent(path_, setup.storage);
    if (setup.existing_file && setup.existing_file->size() == 0) setup.existing_file = nullptr;
    try {
      if (setup.existing_file) ReadExisting(format, setup);
      encoder_ = format.MakeEncoder(setup);
      takes_json = encoder_->needs().takes_json;
      if (setup.existing_file && !encoder_->needs().trailer) CheckWrapping(setup);
      shards_.emplace(path_, options, *encoder_, setup.existing_file.get());
    } catch (const Error&) {
      // A file that changes while it is read can seem to have any fault.
      if (setup.existing_file && setup.existing_file->WasReplaced()) FailFromOtherWriter(path_);
      throw;
    }
  }

  void WriteBatch(const BatchPtr& batch) {
    RequireOpen();
    if (batch == nullptr) WrongCall("the batch is null");
    if (batch->num_columns() == 0 && batch->num_rows() == 0) return;
    Encoded encoded;
    try {
      encoded = encoder_->Encode(batch);
    } catch (const BadRow& bad) {
      throw Error(bad.kind(), {.file = path_, .record = size_ + bad.row}, bad.what());
    } catch (const BadData& bad) {
      throw Error(bad.kind(), {.file = path_, .record = size_}, bad.what());
    }
    Attempt([&] { shards_->Write(encoded, batch->num_rows()); });
    size_ += batch->num_rows();
  }

  void Flush() {
    RequireOpen();
    Attempt([&] { shards_->Flush(); });
  }

  void Close() {
    if (!shards_ && !failed_) return;
    RequireOpen();
    Attempt([&] { shards_->Close(); });
    Abort();
  }

  void Abort() {
    if (shards_) published_ = shards_->published();
    shards_.reset();
    encoder_.reset();
    failed_ = false;
  }

  int64_t size() const { return size_; }
  std::vector<std::string> paths() const { return shards_ ? shards_->published() : published_; }

  bool TakesJson(const std::string& column) const {
    RequireOpen();
    return encoder_->TakesJson(column);
  }

  bool takes_json = false;

 private:
  void ReadExisting(const Format& format, EncoderSetup& setup) {
    const Dataset rows = OpenToAppend(*setup.existing_file, format, setup.storage);
    existing_wrapping_ = rows.Describe().shards.at(0).compression;
    // A table format reports the codec of its pages, which is not around the file.
    const bool wrapped = format.records() != nullptr && existing_wrapping_ != "none";
    if (setup.compression.empty() && (wrapped || existing_wrapping_ == "gzip")) {
      setup.compression = existing_wrapping_;
    }
    setup.existing_rows = rows.source();
  }

  void CheckWrapping(const EncoderSetup& setup) const {
    const Compression existing = ParseCompression(existing_wrapping_);
    if (existing == Compression::kZlib) {
      Fail(Kind::kUnsupported, {path_},
           "cannot append to a zlib stream, since readers stop at its end; gzip allows it");
    }
    if (existing != encoder_->needs().compression) {
      Fail(Kind::kInvalidArgument, {path_},
           "cannot append with compression '{}': the file's is '{}'", setup.compression,
           existing_wrapping_);
    }
  }

  void RequireOpen() const {
    if (failed_) {
      Fail(Kind::kIo, {path_}, "an earlier write failed; records since the last flush are dropped");
    }
    if (!shards_) Fail(Kind::kInvalidArgument, {path_}, "the writer is closed");
  }

  // A step that stops halfway leaves bytes that must never be published.
  template <typename Step>
  void Attempt(Step&& step) {
    try {
      try {
        step();
      } catch (const BadData& bad) {
        throw Error(bad.kind(), {path_}, bad.what());
      }
    } catch (...) {
      Abort();
      failed_ = true;
      throw;
    }
  }

  std::string path_;
  std::string existing_wrapping_;
  std::unique_ptr<Encoder> encoder_;
  std::optional<ShardSet> shards_;
  std::vector<std::string> published_;
  int64_t size_ = 0;
  bool failed_ = false;
};

Writer::Writer(const std::string& path, const WriterOptions& options)
    : impl_(std::make_unique<Impl>(path, options)) {}
Writer::Writer(Writer&&) noexcept = default;
Writer& Writer::operator=(Writer&&) noexcept = default;
Writer::~Writer() = default;

void Writer::Write(std::string_view record) {
  BytesBuilder column;
  column.Add(AsBytes(record));
  static const auto schema = arrow::schema({arrow::field("record", arrow::large_binary(), false)});
  WriteBatch(MakeBatch(schema, 1, {column.Finish(arrow::large_binary())}));
}

void Writer::WriteBatch(const BatchPtr& batch) { impl_->WriteBatch(batch); }
void Writer::Flush() { impl_->Flush(); }
void Writer::Close() { impl_->Close(); }
void Writer::Abort() noexcept { impl_->Abort(); }
bool Writer::takes_json() const { return impl_->takes_json; }
bool Writer::takes_json(const std::string& column) const { return impl_->TakesJson(column); }
int64_t Writer::size() const { return impl_->size(); }
std::vector<std::string> Writer::paths() const { return impl_->paths(); }

}  // namespace recordmill
