#include "formats/parquet/encoder.h"

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/compression.h>
#include <parquet/arrow/schema.h>
#include <parquet/properties.h>

#include <set>

#include "base/status.h"
#include "columns/unify.h"
#include "contracts/format.h"
#include "formats/encoding.h"
#include "formats/parquet/file_encoder.h"

namespace recordmill {
namespace {

constexpr uint64_t kRowGroupBytes = 16 * kMiB;
constexpr uint64_t kRowGroupRows = 1 << 20;
constexpr uint64_t kPageBytes = 64 * kKiB;
// A batch of few rows is mostly overhead, so this many are joined into one.
constexpr size_t kMostLoose = 256;

arrow::Compression::type CodecNamed(const std::string& name) {
  if (name.empty() || name == "snappy") return arrow::Compression::SNAPPY;
  if (name == "none") return arrow::Compression::UNCOMPRESSED;
  if (name == "zstd") return arrow::Compression::ZSTD;
  if (name == "gzip") return arrow::Compression::GZIP;
  if (name == "lz4") return arrow::Compression::LZ4;
  if (name == "brotli") return arrow::Compression::BROTLI;
  WrongCall("compression must be none, snappy, zstd, gzip, lz4 or brotli for Parquet, not '{}'",
            name);
}

uint64_t PositiveOption(const FormatOptions& options, const std::string& key, uint64_t fallback) {
  const uint64_t number = NumberOption(options, key, fallback);
  if (number == 0 || number > INT64_MAX) WrongCall("option '{}' must be at least 1", key);
  return number;
}

std::shared_ptr<parquet::WriterProperties> PropertiesFor(const EncoderSetup& setup) {
  const FormatOptions& options = setup.options;
  const arrow::Compression::type codec = CodecNamed(setup.compression);
  parquet::WriterProperties::Builder builder;
  builder.memory_pool(ArrowPool())
      ->compression(codec)
      ->enable_write_page_index()
      ->enable_page_checksum()
      ->max_row_group_length(INT64_MAX)
      ->data_pagesize(PositiveOption(options, "page_bytes", kPageBytes))
      // A page can end only after each this many values.
      ->write_batch_size(256);
  if (!BoolOption(options, "dictionary", true)) builder.disable_dictionary();
  if (options.contains("compression_level")) {
    const uint64_t level = NumberOption(options, "compression_level", 0);
    const int most = arrow::util::Codec::MaximumCompressionLevel(codec).ValueOr(0);
    if (level < 1 || level > static_cast<uint64_t>(most)) {
      WrongCall("this compression has no level {}", level);
    }
    builder.compression_level(static_cast<int>(level));
  }
  return builder.build();
}

BatchPtr Join(std::span<const BatchPtr> batches, const std::shared_ptr<arrow::Schema>& schema) {
  std::vector<BatchPtr> parts;
  for (const BatchPtr& batch : batches) parts.push_back(Conform(batch, schema));
  return Unwrap(arrow::ConcatenateRecordBatches(parts, ArrowPool()));
}

// Arrow's reader fails on a fixed-size list that is null, or lies in a struct that is.
bool HasNullFixedList(const arrow::ArrayData& array, bool in_null_struct = false) {
  const arrow::Type::type id = array.type->id();
  const bool nulls = in_null_struct || array.GetNullCount() > 0;
  if (id == arrow::Type::FIXED_SIZE_LIST && nulls) return true;
  return std::ranges::any_of(array.child_data, [&](const ArrayPtr& child) {
    return HasNullFixedList(*child, id == arrow::Type::STRUCT && nulls);
  });
}

std::shared_ptr<arrow::Field> WithVaryingAxes(const std::shared_ptr<arrow::Field>& field) {
  arrow::FieldVector inner = field->type()->fields();
  std::ranges::transform(inner, inner.begin(), WithVaryingAxes);
  if (field->type()->id() == arrow::Type::STRUCT) return field->WithType(arrow::struct_(inner));
  return ShapeOf(field->type()).empty() ? field : field->WithType(arrow::large_list(inner[0]));
}

class ParquetEncoder final : public Encoder {
 public:
  explicit ParquetEncoder(const EncoderSetup& setup)
      : properties_(PropertiesFor(setup)),
        most_rows_(PositiveOption(setup.options, "row_group_rows", kRowGroupRows)),
        most_bytes_(
            PositiveOption(setup.options, "row_group_bytes",
                           setup.options.contains("row_group_rows") ? kGiB : kRowGroupBytes)),
        existing_(setup.existing_file) {
    CheckWriterOptions(setup, {"row_group_rows", "row_group_bytes", "page_bytes", "dictionary"});
  }

  Needs needs() const override { return {.trailer = true}; }

  Encoded Encode(const BatchPtr& batch) override {
    if (batch->num_columns() == 0 && !schema_) {
      throw BadData(Kind::kSchema, "Parquet cannot hold a row with no columns");
    }
    std::shared_ptr<arrow::Schema> schema = schema_;
    if (!schema) {
      schema = batch->schema();
    } else if (!settled_) {
      schema = UnifySchemas(schema, *batch->schema());
    } else {
      // Parquet stores both kinds of axis alike, and the footer is still to be written.
      schema = LoosenAxes(schema, *batch->schema());
    }
    Encoded encoded{.batch = Conform(batch, schema)};
    if (!schema_ || !schema->Equals(*schema_)) Adopt(schema);
    return encoded;
  }

  void Begin(Output& data, Output* /*side*/) override {
    file_.emplace(data, properties_);
    if (!existing_) return;
    schema_ = file_->Continue(*std::exchange(existing_, nullptr));
    settled_ = true;
  }

  void Write(const Encoded& rows, size_t begin, size_t end) override {
    const BatchPtr rest = rows.batch->Slice(begin, end - begin);
    const uint64_t bytes =
        arrow::util::ReferencedBufferSize(*rest).ValueOr(arrow::util::TotalBufferSize(*rest));
    const uint64_t row_bytes = bytes / (end - begin) + 1;
    while (begin < end) {
      CheckInterrupt();
      const uint64_t taken = std::min(
          {end - begin, most_rows_ - held_rows_, CeilDiv(most_bytes_ - held_bytes_, row_bytes)});
      // A copy, since the caller may fill the same arrays again.
      held_.push_back(
          Unwrap(arrow::ConcatenateRecordBatches({rows.batch->Slice(begin, taken)}, ArrowPool())));
      begin += taken;
      held_rows_ += taken;
      held_bytes_ += taken * row_bytes;
      loose_ = taken < kMostLoose ? loose_ + 1 : 0;
      if (loose_ == kMostLoose) JoinLoose();
      if (held_rows_ == most_rows_ || held_bytes_ >= most_bytes_) WriteRowGroup();
    }
  }

  std::string Drain(bool /*last*/) override {
    WriteRowGroup();
    arrow::FieldVector fields = schema_ ? schema_->fields() : arrow::FieldVector{};
    for (const int column : varying_) fields[column] = WithVaryingAxes(fields[column]);
    return file_->Footer(arrow::Schema(fields, schema_ ? schema_->metadata() : nullptr));
  }

 private:
  // Changes nothing unless Parquet has the types, and the rows that are held fit them.
  void Adopt(const std::shared_ptr<arrow::Schema>& schema) {
    for (const auto& field : schema->fields()) {
      std::shared_ptr<parquet::SchemaDescriptor> unused;
      const arrow::Status status =
          parquet::arrow::ToParquetSchema(arrow::schema({field}).get(), *properties_, &unused);
      if (status.ok()) continue;
      throw BadData(Kind::kSchema, fmt::format("column '{}': {}", field->name(), status.message()));
    }
    std::vector<BatchPtr> held;
    for (const BatchPtr& batch : held_) held.push_back(Conform(batch, schema));
    held_ = std::move(held);
    schema_ = schema;
  }

  void JoinLoose() {
    if (loose_ > 1) {
      BatchPtr joined = Join(std::span(held_).last(loose_), schema_);
      held_.resize(held_.size() - loose_);
      held_.push_back(std::move(joined));
    }
    loose_ = 0;
  }

  void WriteRowGroup() {
    if (held_.empty()) return;
    JoinLoose();
    for (const BatchPtr& batch : held_) {
      for (int column = 0; column < batch->num_columns(); ++column) {
        if (HasNullFixedList(*batch->column_data(column))) varying_.insert(column);
      }
    }
    file_->WriteRowGroup(std::exchange(held_, {}));
    held_rows_ = 0;
    held_bytes_ = 0;
    settled_ = true;
  }

  std::shared_ptr<parquet::WriterProperties> properties_;
  uint64_t most_rows_;
  uint64_t most_bytes_;
  std::shared_ptr<const File> existing_;
  std::optional<ParquetFileEncoder> file_;
  std::shared_ptr<arrow::Schema> schema_;
  std::set<int> varying_;       // Columns whose fixed axes the footer calls varying.
  bool settled_ = false;        // Rows have been written under the schema.
  std::vector<BatchPtr> held_;  // The next row group. The last `loose_` batches are small.
  size_t loose_ = 0;
  uint64_t held_rows_ = 0;
  uint64_t held_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Encoder> MakeParquetEncoder(const EncoderSetup& setup) {
  return std::make_unique<ParquetEncoder>(setup);
}

}  // namespace recordmill
