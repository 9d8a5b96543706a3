#include "formats/webdataset/encoder.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/fail.h"
#include "base/status.h"
#include "base/text.h"
#include "columns/json.h"
#include "formats/encoding.h"
#include "formats/webdataset/format.h"
#include "formats/webdataset/framing.h"
#include "formats/webdataset/member_encoder.h"
#include "formats/webdataset/sample.h"
#include "index/indexer.h"
#include "index/scanner.h"

namespace recordmill::webdataset {
namespace {

/// The field of each column that has had a value, by the column's name.
using FieldsByColumn = std::map<std::string, std::string>;

template <typename... Args>
[[noreturn]] void Refuse(fmt::format_string<Args...> cause, Args&&... args) {
  throw BadData(Kind::kSchema, fmt::format(cause, std::forward<Args>(args)...));
}

bool IsRaw(const arrow::Schema& schema) {
  return schema.num_fields() == 1 && schema.field(0)->name() == "record" &&
         arrow::is_binary(schema.field(0)->type()->id());
}

/// The `webdataset` package names the key `__key__`, and adds these to each sample that it reads.
bool IsKeyColumn(const std::string& name) { return name == kKeyColumn || name == "__key__"; }
bool IsOriginColumn(const std::string& name) {
  return name == "__url__" || name == "__local_path__";
}

bool HasBytesMember(const arrow::DataType& type) {
  return type.id() == arrow::Type::STRUCT &&
         std::ranges::any_of(type.fields(), [](const auto& member) {
           return arrow::is_binary(member->type()->id()) || HasBytesMember(*member->type());
         });
}

/// Encodes the rows of one batch. Thread-safe.
class BatchEncoder {
 public:
  /// Adds the batch's new columns to `fields`. `first_key` is for a first row that has no key.
  BatchEncoder(const arrow::RecordBatch& batch, FieldsByColumn& fields, int64_t first_key)
      : first_key_(first_key) {
    for (int i = 0; i < batch.num_columns(); ++i) {
      const std::string& name = batch.column_name(i);
      if (IsKeyColumn(name)) {
        SetKeys(*batch.schema()->field(i), batch.column_data(i));
      } else if (!IsOriginColumn(name)) {
        AddColumn(*batch.schema()->field(i), batch.column_data(i), fields);
      }
    }
  }

  /// Appends the row's members, and returns its key.
  std::string Encode(int64_t row, Buffer& out) const {
    std::string key = KeyOf(row);
    const size_t start = out.size();
    std::string scratch;
    for (const MemberEncoder& member : members_) {
      if (!member.HasValue(row)) continue;
      tar::AppendMember(key + "." + member.field(), member.Encode(row, scratch), out);
    }
    if (out.size() == start)
      Refuse("all values of this row are absent, but a sample needs a member");
    return key;
  }

 private:
  void SetKeys(const arrow::Field& column, ArrayPtr values) {
    const arrow::Type::type type = column.type()->id();
    if (keys_) Refuse("there are two columns of keys");
    if (!arrow::is_integer(type) && !arrow::is_base_binary_like(type)) {
      Refuse("column '{}' must have text or integers, not {}", column.name(), DescribeType(column));
    }
    keys_ = std::move(values);
  }

  void AddColumn(const arrow::Field& column, const ArrayPtr& values, FieldsByColumn& fields) {
    // JSON would make text of the bytes in a struct, such as those of a Hugging Face image.
    if (HasBytesMember(*column.type())) {
      const arrow::StructArray whole(values);
      for (int i = 0; i < whole.num_fields(); ++i) {
        const arrow::Field& member = *column.type()->field(i);
        AddColumn(*member.WithName(column.name() + "/" + member.name()),
                  Unwrap(whole.GetFlattenedField(i))->data(), fields);
      }
      return;
    }
    // A column without values may have any type, and must not settle the field.
    if (FirstValidRow(values) == nullptr) return;
    auto known = fields.find(column.name());
    if (known == fields.end()) known = fields.emplace(column.name(), FieldFor(column)).first;
    if (!used_fields_.insert(known->second).second) {
      Refuse("column '{}' and another would both be the field '{}'", column.name(), known->second);
    }
    members_.emplace_back(column, values, known->second);
  }

  std::string KeyOf(int64_t row) const {
    // With leading zeros, the files are in this order when they are unpacked and sorted by name.
    if (!keys_) return fmt::format("{:09}", first_key_ + row);
    if (!keys_->IsValid(row)) Refuse("the key is absent");
    std::string key;
    if (arrow::is_integer(keys_->type->id())) {
      AppendStoredJson(*keys_, row, key);
    } else {
      key = AsText(BytesAt(*keys_, row));
    }
    const std::string member = key + ".field";
    const std::optional<MemberName> read_back = SplitName(member);
    if (!read_back || read_back->key != key || !IsUtf8(key) || key.find('\0') != key.npos) {
      Refuse(
          "the key '{}' would not be read back: a key is UTF-8 without NUL, its last part is "
          "not empty and has no dot, and its first folder is not named like __meta__",
          key);
    }
    return key;
  }

  int64_t first_key_;
  ArrayPtr keys_;  // Null if the rows are numbered.
  std::vector<MemberEncoder> members_;
  std::set<std::string> used_fields_;
};

/// Appends a record that `payload="raw"` gave, and returns its key.
std::string CopyRawSample(const arrow::ArrayData& records, int64_t row, Buffer& out) {
  if (!records.IsValid(row)) Refuse("a raw record cannot be null");
  const Bytes record = BytesAt(records, row);
  try {
    std::string key = VerifySample(record);
    out.Append(record);
    return key;
  } catch (const BadData& bad) {
    Refuse(
        "a raw record must be the tar members of one sample ({}); to store other bytes, put "
        "them in a column such as 'bin'",
        bad.what());
  }
}

/// Calls visit(frame, is_sample) for all of a sound archive but its end marks.
template <typename Visit>
void ScanArchive(const std::shared_ptr<const File>& file, Visit&& visit) {
  const OpenedInput opened = OpenUncompressed(file, WebDatasetFormat(), false);
  const std::unique_ptr<Framing> framing = MakeSampleFraming();
  Scanner scanner(file->path(), *opened.input, *framing, false);
  for (Scanner::Event event{}; (event = scanner.Next()) != Scanner::Event::kEnd;) {
    if (event == Scanner::Event::kDamage) throw scanner.damage().ToError();
    const Bytes frame = scanner.bytes();
    if (tar::CountZeros(frame) < frame.size()) visit(frame, event == Scanner::Event::kFrame);
  }
}

class SampleEncoder final : public RecordEncoder {
 public:
  explicit SampleEncoder(const EncoderSetup& setup)
      : needs_(WrappedNeeds(setup)),
        existing_(setup.existing_file),
        next_key_(setup.first_key + (setup.existing_rows ? setup.existing_rows->num_rows() : 0)) {
    CheckWriterOptions(setup, {});
    needs_.trailer = true;
    needs_.whole_payloads = true;
  }

  Needs needs() const override { return needs_; }

  bool TakesJson(const std::string& column) const override {
    return CodingByExtension(Lowercase(column)).content == Content::kJson;
  }

  Encoded Encode(const BatchPtr& batch) override {
    std::vector<std::string> keys(batch->num_rows());
    FieldsByColumn fields = fields_;
    std::optional<BatchEncoder> columns;
    if (!IsRaw(*batch->schema()) && !keys.empty()) columns.emplace(*batch, fields, next_key_);
    Encoded encoded = EncodeRows(*batch, [&](int64_t row, Buffer& out) {
      keys[row] =
          columns ? columns->Encode(row, out) : CopyRawSample(*batch->column_data(0), row, out);
    });
    for (size_t row = 0; row < keys.size(); ++row) {
      if (keys[row] != (row == 0 ? last_key_ : keys[row - 1])) continue;
      throw BadRow(row, Kind::kSchema,
                   fmt::format("the key '{}' is that of the row before, so the two would be read "
                               "as one sample; rows without a column '_key' are numbered",
                               keys[row]));
    }
    fields_ = std::move(fields);
    next_key_ += batch->num_rows();
    if (!keys.empty()) last_key_ = keys.back();
    return encoded;
  }

  void Begin(Output& data, Output* companion) override {
    RecordEncoder::Begin(data, companion);
    if (!existing_) return;
    ScanArchive(std::exchange(existing_, nullptr), [&](Bytes frame, bool is_sample) {
      data.Write(frame);
      if (is_sample) last_key_ = VerifySample(frame);
    });
  }

  std::string Drain(bool /*last*/) override { return std::string(tar::kEndMarkSize, '\0'); }

 private:
  Needs needs_;
  std::shared_ptr<const File> existing_;  // The file that is appended to, until it is copied.
  int64_t next_key_;                      // For rows that have none.
  std::string last_key_;
  FieldsByColumn fields_;
};

}  // namespace

std::unique_ptr<Encoder> MakeSampleEncoder(const EncoderSetup& setup) {
  return std::make_unique<SampleEncoder>(setup);
}

}  // namespace recordmill::webdataset
