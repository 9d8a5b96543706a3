#include "formats/ctf/encoder.h"

#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include <map>
#include <set>

#include "formats/ctf/stream_encoder.h"
#include "formats/ctf/syntax.h"
#include "formats/encoding.h"
#include "recordmill/options.h"

namespace recordmill::ctf {
namespace {

class CtfEncoder final : public RecordEncoder {
 public:
  explicit CtfEncoder(const EncoderSetup& setup)
      : needs_(WrappedNeeds(setup)),
        sequences_(NamesOption(setup.options, "sequences")),
        rows_(setup.first_key) {
    CheckWriterOptions(setup, {"sequences"});
    needs_.first_rows = true;
    if (setup.existing_file) Continue(*setup.existing_file, *setup.existing_rows);
    if (setup.like) Imitate(*setup.like);
  }

  Needs needs() const override { return needs_; }

  Encoded Encode(const BatchPtr& batch) override {
    std::vector<LeafColumn> columns = LeafColumns(*batch);
    const std::optional<LeafColumn> key_column = TakeColumn(columns, kKeyColumn);
    const int64_t rows = batch->num_rows();
    const std::vector<StreamEncoder> streams = StreamsOf(columns, rows);
    const auto key_of = [&](int64_t row) {
      if (row < 0) return last_key_;
      return key_column ? CheckedKey(*key_column, row) : std::to_string(rows_ + row);
    };
    Encoded encoded = EncodeRows(*batch, [&](int64_t row, Buffer& out) {
      const std::string key = key_of(row);
      if (key == key_of(row - 1)) {
        throw BadData(Kind::kSchema,
                      fmt::format("column '{}': two rows in turn have the key {}, and "
                                  "would read as one",
                                  kKeyColumn, key));
      }
      AppendSequence(key, streams, row, out);
    });
    KeepShapes(streams);
    for (const StreamEncoder& stream : streams) {
      if (warned_.contains(stream.name()) || !stream.NeedsMoreThanFloat32(rows)) continue;
      warned_.insert(stream.name());
      Warn(
          fmt::format("column '{}': CNTK text is read as float32, which rounds these integers; "
                      "declare the stream as int64 to read them exactly",
                      stream.name()));
    }
    last_key_ = key_of(rows - 1);
    rows_ += rows;
    return encoded;
  }

 private:
  void KeepShapes(const std::vector<StreamEncoder>& streams) {
    for (const StreamEncoder& stream : streams) {
      if (stream.shape().sparse || stream.shape().dimension)
        shapes_[stream.name()] = stream.shape();
    }
  }

  void Imitate(const arrow::RecordBatch& batch) try {
    std::vector<LeafColumn> columns = LeafColumns(batch);
    TakeColumn(columns, kKeyColumn);
    KeepShapes(StreamsOf(columns, batch.num_rows()));
    // What these rows leave open, each shard would decide by itself. Sequences hold anything.
    for (const LeafColumn& column : columns) {
      if (column.shape() == std::vector{Feature::kVarying} && !shapes_.contains(column.name())) {
        sequences_.push_back(column.name());
      }
    }
  } catch (const BadData& bad) {
    throw Error(bad.kind(), {}, bad.what());
  }

  void Continue(const File& file, const Source& rows) {
    const Description description = rows.Describe();
    if (description.shards[0].compression != "none") {
      Fail(Kind::kUnsupported, {file.path()}, "cannot append to compressed CNTK text");
    }
    if (*file.Read(file.size() - 1, 1)->data() != '\n') {
      Fail(Kind::kTruncated, {file.path(), file.size()},
           "cannot append: the last line has no newline, so it may be cut short");
    }
    if (rows.num_rows() == 0) return;
    rows_ += rows.num_rows();
    keyed_ = description.metadata.find(R"("has_sequence_ids": false)") == std::string::npos;
    const Pick last = rows.chunks().Find(rows.num_rows() - 1);
    const SourcePtr keys = rows.Select({kKeyColumn});
    const ChunkPtr chunk = keys->Load(last.chunk);
    const RowRef row{chunk.get(), last.row};
    if (keyed_) last_key_ = KeyText(LeafColumns(*keys->Gather({&row, 1}))[0], 0);
    const auto schema = rows.schema();
    for (const auto& field : schema->fields()) {
      const std::vector<int64_t> shape = ShapeOf(field->type());
      if (SparseDim(*field)) {
        shapes_[field->name()] = {.sparse = true};
      } else if (shape.empty() || shape == std::vector{Feature::kVarying}) {
        shapes_[field->name()] = {.dimension = 1};
      } else if (shape.back() != Feature::kVarying) {
        shapes_[field->name()] = {.dimension = shape.back()};
      }
    }
  }

  std::vector<StreamEncoder> StreamsOf(const std::vector<LeafColumn>& columns, int64_t rows) const {
    std::vector<StreamEncoder> streams;
    for (auto column = columns.begin(); column != columns.end(); ++column) {
      const LeafColumn* indices = column->sparse_dim() ? &*column++ : nullptr;
      const auto before = shapes_.find(column->whole_name());
      streams.emplace_back(*column, indices, rows,
                           before == shapes_.end() ? std::nullopt : std::optional(before->second),
                           std::ranges::count(sequences_, column->name()) > 0);
    }
    return streams;
  }

  // Line n holds the nth sample of every stream that has so many, as CNTK demands.
  void AppendSequence(const std::string& key, const std::vector<StreamEncoder>& streams,
                      int64_t row, Buffer& out) const {
    int64_t lines = 0;
    for (const StreamEncoder& stream : streams) lines = std::max(lines, stream.Samples(row).size());
    if (lines == 0) throw BadData(Kind::kSchema, "CNTK text cannot hold a row with no sample");
    if (lines > 1 && !keyed_) {
      throw BadData(Kind::kSchema, "the file has no sequence ids, so a row must fit on one line");
    }
    for (int64_t line = 0; line < lines; ++line) {
      if (keyed_) out.Append(AsBytes(key));
      for (const StreamEncoder& stream : streams) {
        const Run samples = stream.Samples(row);
        if (line < samples.size()) stream.AppendSample(samples.begin + line, out);
      }
      out.Push('\n');
    }
  }

  static std::string CheckedKey(const LeafColumn& column, int64_t row) {
    std::string key = KeyText(column, row);
    const auto plain = [](unsigned char letter) { return letter > ' ' && letter != '|'; };
    // Digits are read as a number, so "007" would come back as 7, and merge with it.
    const bool padded =
        key.size() > 1 && key[0] == '0' && key.find_first_not_of("0123456789") == std::string::npos;
    const bool negative = column.content() == LeafColumn::Content::kInteger && key[0] == '-';
    // A reader takes these for a shell's comment, and for the start of a joined file.
    const bool marked = key.starts_with('#') || key.starts_with(kByteOrderMark);
    if (key.empty() || padded || negative || marked || !std::ranges::all_of(key, plain)) {
      column.Refuse(fmt::format("CNTK text cannot hold the key '{}'", key));
    }
    return key;
  }

  Needs needs_;
  std::vector<std::string> sequences_;
  std::map<std::string, StreamShape> shapes_;
  std::set<std::string> warned_;
  bool keyed_ = true;
  int64_t rows_;
  std::string last_key_;
};

}  // namespace

std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) {
  return std::make_unique<CtfEncoder>(setup);
}

}  // namespace recordmill::ctf
