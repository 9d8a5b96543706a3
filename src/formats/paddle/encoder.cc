#include "formats/paddle/encoder.h"

#include <arrow/record_batch.h>

#include "contracts/format.h"
#include "formats/encoding.h"
#include "formats/paddle/chunk.h"
#include "formats/paddle/chunk_encoder.h"
#include "formats/paddle/layout.h"
#include "formats/payload_guard.h"
#include "payloads/tensor/encoder.h"

namespace recordmill::paddle {
namespace {

template <typename Enum>
Enum Named(const std::array<std::string_view, 3>& names, const std::string& name,
           std::string_view what) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  WrongCall("{} must be {}, {} or {} for this format, not '{}'", what, names[0], names[1], names[2],
            name);
}

// No original reader takes a file of mixed dialects, and Fluid's fails on mixed codecs.
ChunkEncoder ChunksFor(const EncoderSetup& setup) {
  std::optional<PaddleDialect> dialect;
  std::optional<PaddleCodec> codec;
  if (setup.options.contains("dialect")) {
    dialect = Named<PaddleDialect>(kDialectNames, setup.options.at("dialect"), "option 'dialect'");
  }
  if (!setup.compression.empty()) {
    codec = Named<PaddleCodec>(kCodecNames, setup.compression, "compression");
  }
  if (setup.existing_file) {
    const std::string head = ReadHead(*setup.existing_file, kHeaderSize + kFluidSignature.size());
    const auto header = head.size() < kHeaderSize ? std::nullopt : PeekHeader(AsBytes(head));
    if (!header || dialect.value_or(header->dialect) != header->dialect ||
        codec.value_or(header->codec) != header->codec) {
      Fail(Kind::kInvalidArgument, {setup.existing_file->path()},
           "cannot append with another dialect or compression than the file's");
    }
    dialect = header->dialect;
    codec = header->codec;
  }
  return {
      dialect.value_or(codec == PaddleCodec::kGzip ? PaddleDialect::kGo : PaddleDialect::kFluid),
      codec.value_or(PaddleCodec::kNone), WrappedNeeds({"none", setup.options}).level};
}

class PaddleEncoder final : public RecordEncoder {
 public:
  explicit PaddleEncoder(const EncoderSetup& setup)
      : chunk_(ChunksFor(setup)),
        most_records_(NumberOption(setup.options, "chunk_records", UINT32_MAX)),
        most_bytes_(NumberOption(setup.options, "chunk_bytes", kMiB)),
        guard_(setup) {
    CheckWriterOptions(setup, {"dialect", "chunk_records", "chunk_bytes"});
    if (most_records_ == 0) WrongCall("option 'chunk_records' must be at least 1");
  }

  Needs needs() const override { return {.whole_payloads = true}; }

  Encoded Encode(const BatchPtr& batch) override {
    std::vector<LeafColumn> columns = LeafColumns(*batch);
    if (const LeafColumn* raw = OnlyBytes(columns)) {
      Encoded encoded = EncodeRows(*batch, [&](int64_t row, Buffer& out) {
        out.Append(raw->BytesAt(raw->Values(0, row).begin));
      });
      guard_.Admit({"raw", raw->name() == "record"}, batch->num_rows());
      return encoded;
    }
    std::vector<std::string> names;
    for (const LeafColumn& column : columns) names.push_back(column.name());
    const tensor::TensorEncoder tensors(InFirstOrder(std::move(columns)));
    Encoded encoded =
        EncodeRows(*batch, [&](int64_t row, Buffer& out) { tensors.Append(row, out); });
    guard_.Admit({"tensors"}, batch->num_rows());
    if (order_.empty()) order_ = std::move(names);
    return encoded;
  }

  void Write(const Encoded& rows, size_t begin, size_t end) override {
    for (const Bytes record : std::span(rows.records).subspan(begin, end - begin)) {
      // Empty records count for nothing against the limit, yet take memory.
      const bool full = chunk_.records() >= std::min<uint64_t>(most_records_, 1 << 20);
      if (full || chunk_.record_bytes() + record.size() > most_bytes_) Drain(false);
      chunk_.Add(record);
    }
  }

  std::string Drain(bool /*last*/) override {
    data().Write(chunk_.Finish().bytes());
    return {};
  }

 private:
  // A tensor is known only by its position, which the first row fixes.
  std::vector<LeafColumn> InFirstOrder(std::vector<LeafColumn> columns) const {
    if (order_.empty()) return columns;
    std::vector<LeafColumn> ordered;
    for (const std::string& name : order_) {
      std::optional<LeafColumn> column = TakeColumn(columns, name);
      if (!column) throw BadData(Kind::kSchema, fmt::format("column '{}': it is missing", name));
      ordered.push_back(std::move(*column));
    }
    if (!columns.empty()) columns[0].Refuse("the first row does not have it");
    return ordered;
  }

  ChunkEncoder chunk_;
  uint64_t most_records_;
  uint64_t most_bytes_;
  PayloadGuard guard_;
  std::vector<std::string> order_;
};

}  // namespace

std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) {
  return std::make_unique<PaddleEncoder>(setup);
}

}  // namespace recordmill::paddle
