#include "formats/jsonl/encoder.h"

#include <arrow/record_batch.h>

#include "base/fail.h"
#include "base/limits.h"
#include "base/text.h"
#include "columns/json.h"
#include "formats/encoding.h"
#include "formats/jsonl/format.h"
#include "index/indexer.h"
#include "payloads/json/shape.h"
#include "payloads/json/survey.h"
#include "payloads/json/text.h"

namespace recordmill::json {
namespace {

/// Whether a file that is appended to lacks its last line break. Throws if it is an array.
bool NeedsLineBreak(const std::shared_ptr<const File>& file) {
  const OpenedInput opened = OpenUncompressed(file, JsonLinesFormat(), false);
  Buffer block(kMiB);
  bool blank = true;
  char last = '\n';
  while (const size_t size = *opened.input->Read({block.data(), block.size()})) {
    const std::string_view text = AsText(block.bytes().first(size));
    if (blank && SkipLead(text).starts_with('[')) {
      Fail(Kind::kUnsupported, {file->path()},
           "cannot append to a JSON array; `recordmill convert` rewrites it as lines");
    }
    blank = blank && SkipLead(text).empty();
    last = text.back();
    CheckInterrupt();
  }
  return last != '\n';
}

bool IsRaw(const arrow::Schema& schema) {
  return schema.num_fields() == 1 && schema.field(0)->name() == "record" &&
         arrow::is_base_binary_like(schema.field(0)->type()->id()) &&
         !arrow::is_string(schema.field(0)->type()->id());
}

int DepthOf(const arrow::DataType& type) {
  int below = 0;
  for (const auto& child : type.fields()) below = std::max(below, 1 + DepthOf(*child->type()));
  return below;
}

/// Throws BadData for a line that could not be read back.
void CheckLine(std::string_view line) {
  try {
    CheckRecord(AsBytes(line));
  } catch (const BadData& bad) {
    throw BadData(bad.kind() == Kind::kLimit ? Kind::kLimit : Kind::kSchema, bad.what());
  }
}

/// Spells the rows of one batch.
class RowSpeller {
 public:
  explicit RowSpeller(const arrow::RecordBatch& batch)
      : columns_(batch.column_data()), raw_(IsRaw(*batch.schema())) {
    for (const auto& field : batch.schema()->fields()) {
      if (batch.schema()->GetFieldIndex(field->name()) < 0 || !IsUtf8(field->name())) {
        throw BadData(
            Kind::kSchema,
            fmt::format("column '{}': its name is repeated, or is not UTF-8", field->name()));
      }
      std::string& label = labels_.emplace_back(labels_.empty() ? "" : ",");
      AppendStoredText(field->name(), label);
      label += ':';
      is_json_.push_back(IsJsonText(*field));
      unchecked_ = unchecked_ || is_json_.back() || DepthOf(*field->type()) >= Shape::kMostDepth;
    }
  }

  std::string Spell(int64_t row) const {
    std::string line;
    if (raw_) {
      if (!columns_[0]->IsValid(row)) throw BadData(Kind::kSchema, "a raw record cannot be null");
      const std::string_view record = TrimEnd(SkipLead(AsText(BytesAt(*columns_[0], row))));
      CheckLine(record);
      AppendOnOneLine(record, line);
      return line;
    }
    line += '{';
    for (size_t i = 0; i < columns_.size(); ++i) {
      line += labels_[i];
      if (is_json_[i] && columns_[i]->IsValid(row)) {
        AppendOnOneLine(AsText(BytesAt(*columns_[i], row)), line);
      } else {
        AppendStoredJson(*columns_[i], row, line);
      }
    }
    line += '}';
    if (unchecked_) CheckLine(line);
    return line;
  }

 private:
  const std::vector<ArrayPtr>& columns_;
  bool raw_;
  std::vector<std::string> labels_;
  std::vector<bool> is_json_;
  bool unchecked_ = false;  // Whether the types alone do not prove that a line can be read back.
};

class LineEncoder final : public RecordEncoder {
 public:
  explicit LineEncoder(const EncoderSetup& setup)
      : needs_(WrappedNeeds(setup)),
        owes_line_break_(setup.existing_file && NeedsLineBreak(setup.existing_file)) {
    CheckWriterOptions(setup, {});
    needs_.whole_payloads = true;
    needs_.takes_json = true;
  }

  Needs needs() const override { return needs_; }

  Encoded Encode(const BatchPtr& batch) override {
    const RowSpeller speller(*batch);
    return EncodeRows(*batch, [&](int64_t row, Buffer& out) {
      const std::string line = speller.Spell(row);
      if (line.size() > longest_) kMaxLineBytes.Refuse("a line", line.size());
      out.Append(AsBytes(line));
      out.Push('\n');
    });
  }

  void Write(const Encoded& rows, size_t begin, size_t end) override {
    if (begin < end && std::exchange(owes_line_break_, false)) data().Write(AsBytes("\n"));
    RecordEncoder::Write(rows, begin, end);
  }

 private:
  Needs needs_;
  bool owes_line_break_;
  const uint64_t longest_ = kMaxLineBytes.value();
};

}  // namespace

std::unique_ptr<Encoder> MakeLineEncoder(const EncoderSetup& setup) {
  return std::make_unique<LineEncoder>(setup);
}

}  // namespace recordmill::json
