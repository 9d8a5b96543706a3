#include "formats/tfrecord/encoder.h"

#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <unordered_map>

#include "base/checksum.h"
#include "formats/encoding.h"
#include "formats/payload_guard.h"
#include "formats/tfrecord/framing.h"
#include "payloads/example/encoder.h"
#include "payloads/example/survey.h"

namespace recordmill {
namespace {

template <typename Fill>
void AppendFrame(Buffer& out, Fill&& fill) {
  const size_t start = out.size();
  out.Extend(TfRecordFraming::kHeaderSize);
  fill();
  const Bytes payload = out.bytes().subspan(start + TfRecordFraming::kHeaderSize);
  Store<uint64_t>(out.data() + start, payload.size());
  Store(out.data() + start + 8, MaskCrc(Crc32c(out.bytes().subspan(start, 8))));
  out.Push(MaskCrc(Crc32c(payload)));
}

ValueKind KindOf(const arrow::DataType& element) {
  if (element.id() == arrow::Type::NA) return ValueKind::kNone;
  if (arrow::is_floating(element.id())) return ValueKind::kFloat;
  const bool integer = arrow::is_integer(element.id()) || element.id() == arrow::Type::BOOL;
  return integer ? ValueKind::kInt64 : ValueKind::kBytes;
}

// As a reader would judge it, were it a file's first.
bool IsExample(Bytes payload) try {
  const auto survey = MakeExampleSurvey(false);
  survey->Add(Buffer::CopyOf(payload).bytes(), 0, 0);
  return ExampleFindings::Parse(survey->Findings()).payload != ExampleFindings::kRaw;
} catch (const BadData&) {
  return false;
}

// Python's `None`, which says nothing of a key.
bool IsAbsent(const LeafColumn& column) {
  return column.depth() == 0 && column.content() == LeafColumn::Content::kNothing;
}

class TfRecordEncoder final : public RecordEncoder {
 public:
  explicit TfRecordEncoder(const EncoderSetup& setup)
      : needs_(WrappedNeeds(setup)),
        payload_(ChoiceOption(setup.options, "payload", {"example", "sequence_example", "raw"})),
        named_lists_(NamesOption(setup.options, "feature_lists")),
        guard_(setup) {
    guard_.Alias("sequence_example", "example");
    CheckWriterOptions(setup, {"payload", "feature_lists"});
    needs_.whole_payloads = payload_.empty() && named_lists_.empty();
    if (!setup.existing_rows) return;
    const auto schema = setup.existing_rows->schema();
    for (const auto& field : schema->fields()) {
      Seen& seen = seen_[field->name()];
      seen.kind = KindOf(*ElementType(field->type()));
      // One axis can be either: a feature list with one value a step reads as a plain list.
      if (ShapeOf(field->type()).size() > 1) seen.form = Form::kSteps;
    }
  }

  Needs needs() const override { return needs_; }

  Encoded Encode(const BatchPtr& batch) override {
    const std::vector<LeafColumn> columns = LeafColumns(*batch);
    const LeafColumn* raw = OnlyBytes(columns, payload_ == "raw" ? "" : "record");
    if (raw == nullptr && payload_ == "raw") {
      throw BadData(Kind::kSchema, "a raw record is bytes, or a row with one column of bytes");
    }
    if (raw == nullptr || (!payload_.empty() && payload_ != "raw")) {
      return EncodeExamples(*batch, columns);
    }
    const auto record = [&](int64_t row) { return raw->BytesAt(raw->Values(0, row).begin); };
    Encoded encoded = EncodeRows(*batch, [&](int64_t row, Buffer& out) {
      AppendFrame(out, [&] { out.Append(record(row)); });
    });
    if (batch->num_rows() > 0 && !std::exchange(saw_records_, true)) {
      guard_.Admit({IsExample(record(0)) ? "example" : "raw", true}, batch->num_rows());
    }
    return encoded;
  }

 private:
  enum class Form { kOpen, kFlat, kSteps };

  // What earlier rows have made of a key.
  struct Seen {
    ValueKind kind = ValueKind::kNone;
    Form form = Form::kOpen;
  };

  Encoded EncodeExamples(const arrow::RecordBatch& batch, const std::vector<LeafColumn>& columns) {
    std::vector<ExampleKey> keys;
    keys.reserve(columns.size());
    for (const LeafColumn& column : columns) keys.push_back(KeyFor(column));
    const ExampleEncoder examples(keys);
    Encoded encoded = EncodeRows(batch, [&](int64_t row, Buffer& out) {
      AppendFrame(out, [&] { examples.Append(row, out); });
    });
    guard_.Admit({"example"}, batch.num_rows());
    if (examples.rounded() != nullptr && !std::exchange(warned_, true)) {
      Warn(fmt::format("column '{}': float64 is rounded to float32, the only float in an Example",
                       examples.rounded()->name()));
    }
    for (const ExampleKey& key : keys) {
      if (IsAbsent(*key.column) || (key.kind == ValueKind::kNone && !key.feature_list)) continue;
      seen_[key.column->name()] = {key.kind, key.feature_list ? Form::kSteps : Form::kFlat};
    }
    return encoded;
  }

  ExampleKey KeyFor(const LeafColumn& column) const {
    const auto found = seen_.find(column.name());
    const Seen before = found == seen_.end() ? Seen{} : found->second;
    ValueKind kind = KindOf(*column.element());
    // Python's `[]` has no type, and its `0` often stands for `0.0`.
    if (kind == ValueKind::kNone ||
        (kind == ValueKind::kInt64 && before.kind == ValueKind::kFloat)) {
      kind = before.kind;
    }
    if (before.kind != ValueKind::kNone && kind != before.kind) {
      column.Refuse(fmt::format("it holds {} here, but {} in earlier records", ValueKindName(kind),
                                ValueKindName(before.kind)));
    }
    const bool list = IsFeatureList(column) || (before.form == Form::kSteps && column.depth() > 0);
    // Flattening keeps the values apart only if no more than the outermost of its axes varies.
    for (size_t axis = list ? 2 : 1; axis < column.depth(); ++axis) {
      if (column.shape()[axis] != Feature::kVarying) continue;
      column.Refuse(fmt::format("{} cannot hold lists that vary in length {} levels deep",
                                list ? "a SequenceExample" : "an Example", axis + 1));
    }
    // As a feature and as a feature list, one key would read back as two columns.
    if (before.form == (list ? Form::kFlat : Form::kSteps) && !IsAbsent(column)) {
      column.Refuse(list ? "it is a feature list here, but flat in earlier records; name it in "
                           "the option feature_lists"
                         : "it is one value here, but a feature list in earlier records");
    }
    return {&column, kind, list};
  }

  bool IsFeatureList(const LeafColumn& column) const {
    if (std::ranges::count(named_lists_, column.name()) > 0) {
      if (column.depth() > 0 || column.content() == LeafColumn::Content::kNothing) return true;
      column.Refuse("a feature list needs an axis of steps, but this is one value");
    }
    if (payload_ == "example" || column.depth() < 2) return false;
    return payload_ == "sequence_example" ||
           std::ranges::count(column.shape(), Feature::kVarying) > 0;
  }

  Needs needs_;
  std::string payload_;
  std::vector<std::string> named_lists_;
  PayloadGuard guard_;
  std::unordered_map<std::string, Seen> seen_;
  bool saw_records_ = false;
  bool warned_ = false;
};

}  // namespace

std::unique_ptr<Encoder> MakeTfRecordEncoder(const EncoderSetup& setup) {
  return std::make_unique<TfRecordEncoder>(setup);
}

}  // namespace recordmill
