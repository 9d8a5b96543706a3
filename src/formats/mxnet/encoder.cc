#include "formats/mxnet/encoder.h"

#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include <cmath>

#include "base/checksum.h"
#include "base/interruptible.h"
#include "base/parse_number.h"
#include "formats/encoding.h"
#include "formats/mxnet/idx_file.h"
#include "formats/mxnet/layout.h"
#include "formats/mxnet/sagemaker_encoder.h"
#include "formats/payload_guard.h"

namespace recordmill::mxnet {
namespace {

using Content = LeafColumn::Content;

void AppendPart(PartKind kind, Bytes part, Buffer& out) {
  out.Push(kMagic);
  out.Push<uint32_t>(kind << kLengthBits | part.size());
  out.Append(part);
  const size_t padding = Padded(part.size()) - part.size();
  std::memset(out.Extend(padding), 0, padding);
}

// The first aligned magic in `bytes`, or their size.
size_t FindMagic(Bytes bytes) {
  for (size_t at = 0; at + sizeof(kMagic) <= bytes.size(); at += sizeof(kMagic)) {
    if (Load<uint32_t>(&bytes[at]) == kMagic) return at;
  }
  return bytes.size();
}

// With `escape`, the payload is cut at each aligned magic, which is left out.
void AppendRecord(Bytes payload, bool escape, Buffer& out) {
  if (payload.size() > kMaxLength) {
    throw BadData(Kind::kSchema, fmt::format("a record must be shorter than 512 MiB; this has {}",
                                             HumanBytes(payload.size())));
  }
  for (bool first = true;; first = false) {
    const size_t cut = escape ? FindMagic(payload) : payload.size();
    if (cut == payload.size()) return AppendPart(first ? kWhole : kLast, payload, out);
    AppendPart(first ? kFirst : kMiddle, payload.first(cut), out);
    payload = payload.subspan(cut + sizeof(kMagic));
  }
}

// The columns of an image record, taken out of a batch's.
class ImageColumns {
 public:
  explicit ImageColumns(std::vector<LeafColumn> columns)
      : label_(TakeColumn(columns, "label")),
        id_(TakeColumn(columns, "id")),
        id2_(TakeColumn(columns, "id2")),
        rest_(std::move(columns)) {}

  bool fit() const { return label_ && label_->content() != Content::kBytes && OnlyBytes(rest_); }

  void Append(int64_t row, const std::string& key, Buffer& out) const {
    const Run labels = label_->Values(0, row);
    if (labels.size() == 0) label_->Refuse("an image header needs at least one label");
    const bool array = label_->depth() > 0;
    const size_t start = out.size();
    out.Push(ImageHeader{.flag = array ? static_cast<uint32_t>(labels.size()) : 0,
                         .label = 0,
                         .id = Id(id_, row, ParseNumber<uint64_t>(key).value_or(0)),
                         .id2 = Id(id2_, row, 0)});
    label_->VisitNumbers(labels, [&]<typename T>(std::span<const T> numbers) {
      for (const T number : numbers) {
        const double size = std::abs(static_cast<double>(number));
        if (!std::is_same_v<T, float> && size > 1 << 24 && std::isfinite(size)) {
          label_->Refuse(fmt::format("{} is above 2^24, where a header's float32 rounds", number));
        }
        Store(array ? out.Extend(sizeof(float)) : out.data() + start + offsetof(ImageHeader, label),
              static_cast<float>(number));
      }
    });
    out.Append(rest_[0].BytesAt(rest_[0].Values(0, row).begin));
  }

 private:
  static uint64_t Id(const std::optional<LeafColumn>& column, int64_t row, uint64_t fallback) {
    if (!column) return fallback;
    const std::optional<uint64_t> id = ParseNumber<uint64_t>(KeyText(*column, row));
    if (!id) column->Refuse("an id is a whole number that is not negative");
    return *id;
  }

  std::optional<LeafColumn> label_;
  std::optional<LeafColumn> id_;
  std::optional<LeafColumn> id2_;
  std::vector<LeafColumn> rest_;
};

class MxnetEncoder final : public RecordEncoder {
 public:
  explicit MxnetEncoder(const EncoderSetup& setup)
      : payload_(ChoiceOption(setup.options, "payload", {"image", "sagemaker", "raw"})),
        guard_(setup),
        rows_(setup.first_key) {
    CheckWriterOptions(setup, {"payload"});
    if (!setup.compression.empty() && setup.compression != "none") {
      WrongCall("MXNet RecordIO has no compression, so not '{}' either", setup.compression);
    }
    if (!setup.existing_file) return;
    rows_ += setup.existing_rows->num_rows();
    first_offset_ = setup.existing_file->size();
    const auto index = OpenIfPresent(IdxPathFor(setup.existing_file->path()), setup.storage);
    if (index && index->size() > 0 && *index->Read(index->size() - 1, 1)->data() != '\n') {
      Fail(Kind::kTruncated, {index->path(), index->size()},
           "cannot append: the last line has no newline, so it may be cut short");
    }
    if (!index) return;
    const IdxFile keys(*index, std::nullopt, false);
    for (size_t entry = 0; entry < keys.size(); ++entry)
      key_hashes_.push_back(HashText(0, keys.Text(entry)));
  }

  Needs needs() const override { return {.companion = &kIdxCompanion}; }

  Encoded Encode(const BatchPtr& batch) override {
    std::vector<LeafColumn> columns = LeafColumns(*batch);
    const std::optional<LeafColumn> key = TakeColumn(columns, kKeyColumn);
    if (key && index_ == nullptr) key->Refuse("the file has no .idx to add keys to");
    const LeafColumn* raw = OnlyBytes(columns, payload_ == "sagemaker" ? "record" : "");
    const ImageColumns image(columns);
    const bool as_image = image.fit() && (payload_.empty() || payload_ == "image");
    if (raw == nullptr && !as_image && (payload_ == "raw" || payload_ == "image")) {
      throw BadData(Kind::kSchema,
                    payload_ == "raw"
                        ? "a raw record is bytes, or a row with one column of bytes"
                        : "an image row has bytes, 'label', and maybe 'id' and 'id2'");
    }
    const SageMakerEncoder sagemaker(columns);

    std::vector<std::string> keys(batch->num_rows());
    Encoded encoded = EncodeRows(*batch, [&](int64_t row, Buffer& out) {
      keys[row] = key ? CheckedKey(*key, row) : std::to_string(rows_ + row);
      if (raw != nullptr) return AppendRecord(raw->BytesAt(raw->Values(0, row).begin), true, out);
      Buffer payload;
      if (as_image) {
        image.Append(row, keys[row], payload);
      } else {
        sagemaker.Append(row, payload);
      }
      // SageMaker's readers join parts without putting the magic back.
      AppendRecord(payload.bytes(), as_image, out);
    });
    const PayloadGuard::Rows rows = raw != nullptr
                                        ? PayloadGuard::Rows{"raw", raw->name() == "record"}
                                        : PayloadGuard::Rows{as_image ? "image" : "sagemaker"};
    guard_.Admit(rows, batch->num_rows());
    encoded.keys = std::move(keys);
    rows_ += batch->num_rows();
    return encoded;
  }

  void Begin(Output& data, Output* side) override {
    RecordEncoder::Begin(data, side);
    index_ = side;
    offset_ = std::exchange(first_offset_, 0);
  }

  void Write(const Encoded& rows, size_t begin, size_t end) override {
    RecordEncoder::Write(rows, begin, end);
    for (size_t row = begin; row < end && index_ != nullptr; ++row) {
      CheckInterruptAt(row);
      index_->Write(AsBytes(fmt::format("{}\t{}\n", rows.keys[row], offset_)));
      offset_ += rows.records[row].size();
      key_hashes_.push_back(HashText(0, rows.keys[row]));
    }
  }

  std::string Drain(bool last) override {
    if (!last) return {};
    SortInterruptibly(key_hashes_);
    if (const size_t repeats = std::ranges::unique(key_hashes_).size(); repeats > 0) {
      Warn(
          fmt::format("{} records repeat a key in the .idx, and MXNet finds only the last record "
                      "of a key; leave out '{}' to number them anew",
                      repeats, kKeyColumn));
    }
    key_hashes_.clear();
    return {};
  }

 private:
  static std::string CheckedKey(const LeafColumn& column, int64_t row) {
    std::string key = KeyText(column, row);
    if (key.empty() || key.front() == ' ' || key.back() == ' ' ||
        key.find_first_of("\t\r\n") != std::string::npos) {
      column.Refuse(fmt::format("an .idx line cannot hold the key '{}'", key));
    }
    return key;
  }

  std::string payload_;
  PayloadGuard guard_;
  int64_t rows_;
  Output* index_ = nullptr;
  std::vector<uint64_t> key_hashes_;  // Of the file at hand.
  uint64_t first_offset_ = 0;
  uint64_t offset_ = 0;
};

}  // namespace

std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) {
  return std::make_unique<MxnetEncoder>(setup);
}

}  // namespace recordmill::mxnet
