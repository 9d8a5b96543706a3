#include "formats/mxnet/survey.h"

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "formats/mxnet/image.h"

namespace recordmill::mxnet {
namespace {

constexpr std::array<std::string_view, 4> kPayloadNames = {"raw", "image", "insightface",
                                                           "sagemaker"};

bool IsPicture(Bytes content) {
  using namespace std::string_view_literals;
  constexpr std::array kSignatures = {"\xff\xd8\xff"sv, "\x89PNG"sv, "GIF8"sv, "BM"sv,
                                      "RIFF"sv,         "II*\0"sv,   "MM\0*"sv};
  return std::ranges::any_of(kSignatures, [&](auto is) { return AsText(content).starts_with(is); });
}

class RecordSurvey final : public Survey {
 public:
  RecordSurvey(std::optional<PayloadKind> payload, bool skip_header)
      : declared_(payload.has_value()), settled_(declared_), skip_header_(skip_header) {
    found_.payload = payload.value_or(PayloadKind::kBytes);
  }

  Tally Add(Bytes payload, uint64_t offset, int64_t /*record*/) override {
    if (!settled_) Tell(payload);
    ++left_out_;  // Until it proves to be a row.
    bool is_row = true;
    if (found_.payload == PayloadKind::kSageMaker) {
      AddValues(payload);
    } else if (found_.payload != PayloadKind::kBytes) {
      is_row = AddImage(payload);
    } else if (!settled_) {
      AddInDoubt(payload);
    }
    found_.offsets.Add(offset);
    left_out_ -= is_row;
    return {.rows = is_row, .note = left_out_};
  }

  void AddDamage() override { left_out_ |= kUncounted; }

  std::string Findings() const override {
    std::string out;
    const OffsetDigest& offsets = found_.offsets;
    for (const uint64_t number :
         {static_cast<uint64_t>(found_.payload), offsets.count, offsets.sum, offsets.largest,
          found_.largest_id, found_.least_flag, found_.largest_flag, found_.label_arrays,
          found_.bare_labels, found_.unparsed}) {
      AppendVarint(out, number);
    }
    for (const auto& [column, figures] : found_.values) {
      AppendSized(out, column);
      figures.Encode(out);
    }
    return out;
  }

  uint64_t Revision() const override {
    uint64_t hash = 0;
    for (const uint64_t number :
         {static_cast<uint64_t>(found_.payload), found_.least_flag, found_.largest_flag,
          uint64_t{found_.largest_id > 0}, found_.largest_id >> 63}) {
      hash = HashCombine(hash, number);
    }
    for (auto [column, figures] : found_.values) {
      figures.records = figures.records + found_.unparsed == found_.offsets.count;
      std::string encoded = column;
      figures.Encode(encoded);
      hash = HashText(hash, encoded);
    }
    return hash;
  }

 private:
  // The first picture settles it. There are no checksums, so a later record without a header is
  // likelier damaged than of another sort; and as the first may be damaged too, it takes two to
  // settle on raw bytes. Headers without content, which may lead, prove little.
  void Tell(Bytes payload) {
    const std::optional<ImageRecord> image = ParseImageRecord(payload);
    if (image && image->content.empty() && image->header.flag != 0) {
      if (strangers_ == 0) found_.payload = PayloadKind::kImage;
      return;
    }
    if (image && IsPicture(image->content)) {
      found_.payload = PayloadKind::kImage;
    } else if (found_.offsets.count == strangers_ && IsSageMakerRecord(payload)) {
      found_.payload = PayloadKind::kSageMaker;
    } else {
      found_.payload = PayloadKind::kBytes;
      if (++strangers_ < 2) return;
    }
    settled_ = true;
  }

  // The record is a row whatever the payload turns out to be. If it is none of that sort, decoding
  // reports it.
  void AddInDoubt(Bytes payload) {
    if (ParseImageRecord(payload)) AddImage(payload);
    try {
      AddValues(payload);
    } catch (const BadData&) {
      ++found_.unparsed;
    }
  }

  bool AddImage(Bytes payload) {
    const std::optional<ImageRecord> image = ParseImageRecord(payload);
    if (!image) Corrupt("{}", kNoImageHeader);
    const ImageHeader& header = image->header;
    if (skip_header_ && header.id == 0 && header.flag == 2) {
      skip_header_ = false;
      return false;
    }
    if (found_.payload == PayloadKind::kInsightFace && image->content.empty()) return false;
    found_.largest_id = std::max(found_.largest_id, header.id);
    found_.least_flag = std::min<uint64_t>(found_.least_flag, header.flag);
    found_.largest_flag = std::max<uint64_t>(found_.largest_flag, header.flag);
    found_.label_arrays += header.flag != 0;
    found_.bare_labels += header.flag != 0 && image->content.empty();
    return true;
  }

  void AddValues(Bytes payload) {
    try {
      // Merged apart first, so that a record that fails counts for nothing.
      ValueColumns merged;
      for (const NamedValue& value : ParseSageMakerRecord(payload)) {
        ValueFigures& figures = merged[value.column];
        const auto known = found_.values.find(value.column);
        if (known != found_.values.end()) {
          figures = known->second;
        } else {
          kMaxColumns.Check("a column count", found_.values.size() + merged.size());
        }
        figures.Merge(value.column, ValueFigures::Of(value));
      }
      for (auto& [column, figures] : merged) found_.values[column] = std::move(figures);
    } catch (const BadData& bad) {
      throw BadData(bad.kind(), fmt::format("not a sound SageMaker record: {}{}", bad.what(),
                                            declared_ ? "" : "; payload='raw' reads it as it is"));
    }
  }

  bool declared_;
  bool settled_;
  bool skip_header_;
  uint64_t strangers_ = 0;  // Records that were neither an image nor SageMaker's.
  uint64_t left_out_ = 0;
  mxnet::Findings found_;
};

}  // namespace

std::string_view PayloadName(PayloadKind payload) {
  return kPayloadNames[static_cast<size_t>(payload)];
}

std::optional<PayloadKind> PayloadNamed(std::string_view name) {
  const auto* found = std::ranges::find(kPayloadNames, name);
  if (found == kPayloadNames.end()) return std::nullopt;
  return static_cast<PayloadKind>(found - kPayloadNames.begin());
}

Findings Findings::Decode(std::string_view encoded) {
  ByteReader in(AsBytes(encoded));
  Findings found{.payload = static_cast<PayloadKind>(in.Varint()),
                 .offsets = {in.Varint(), in.Varint(), in.Varint()},
                 .largest_id = in.Varint(),
                 .least_flag = in.Varint(),
                 .largest_flag = in.Varint(),
                 .label_arrays = in.Varint(),
                 .bare_labels = in.Varint(),
                 .unparsed = in.Varint()};
  if (found.payload > PayloadKind::kSageMaker) Corrupt("its index names no known payload");
  while (!in.done()) {
    const std::string column = in.Text();
    found.values[column] = ValueFigures::Decode(in);
  }
  return found;
}

std::unique_ptr<Survey> MakeRecordSurvey(std::optional<PayloadKind> payload, bool skip_header) {
  return std::make_unique<RecordSurvey>(payload, skip_header);
}

}  // namespace recordmill::mxnet
