#include "formats/webdataset/survey.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/limits.h"
#include "columns/types.h"
#include "formats/webdataset/findings.h"
#include "formats/webdataset/sample.h"
#include "payloads/array/npy.h"

namespace recordmill::webdataset {
namespace {

/// How many keys of a file are remembered, to notice those that come back. An endless stream must
/// not fill the memory, and an unsorted archive shows in its first keys as well as in any.
constexpr size_t kMostRememberedKeys = 1 << 18;

/// A member that has been checked, but is not yet a part of the findings.
struct CheckedMember {
  std::string field;
  Content content = Content::kBytes;
  std::string_view image_format{};
  arrays::ArrayShape array{};
};

class SampleSurvey final : public Survey {
 public:
  SampleSurvey(Codings codings, std::unique_ptr<Survey> json)
      : codings_(std::move(codings)), json_(std::move(json)) {}

  // A bad sample must leave no trace in the findings, so all of it is checked first. The JSON
  // survey both checks and learns, and therefore comes last among the checks.
  Tally Add(Bytes payload, uint64_t offset, int64_t record) override {
    members_.clear();
    object_.Clear();
    object_.Begin();
    ForEachMember(payload, [&](const tar::Member& member, Bytes data) {
      NoteOddities(member);
      if (const std::optional<MemberName> name = NameInSample(member)) Check(member, *name, data);
    });
    object_.End();
    CheckFields();
    const Tally tally = SurveyJson(offset, record);
    Learn();
    return {.note = tally.note};
  }

  void AddFiller(Bytes filler) override {
    if (tar::CountZeros(filler) == filler.size()) {
      after_end_mark_ = true;
      return;
    }
    ForEachMember(filler, [&](const tar::Member& member, Bytes) { NoteOddities(member); });
  }

  void AddDamage() override { after_end_mark_ = false; }

  std::string Findings() const override {
    found_.json = json_->Findings();
    return found_.Serialize();
  }
  uint64_t Revision() const override { return revision_ + json_->Revision(); }

 private:
  void Note(Oddity& oddity, std::string_view name) {
    // A stream gives its warnings when it makes a decoder.
    if (oddity.count == 0) ++revision_;
    oddity.Add(name);
  }

  void NoteOddities(const tar::Member& member) {
    if (after_end_mark_) Note(found_.later_archives, member.name);
    after_end_mark_ = false;
    if (member.type == tar::Member::Type::kLink && SplitName(member.name)) {
      Note(found_.links, member.name);
    }
    if (member.type == tar::Member::Type::kFile && !SplitName(member.name)) {
      found_.strays.Add(member.name);
    }
  }

  void Check(const tar::Member& member, const MemberName& name, Bytes data) {
    if (member.type == tar::Member::Type::kPartialFile) {
      throw BadData(Kind::kUnsupported,
                    fmt::format("'{}' is stored as a sparse file or in parts; unpack the archive, "
                                "and pack it again as one volume and without --sparse",
                                member.name));
    }
    if (members_.empty()) key_ = name.key;
    CheckedMember& checked =
        members_.emplace_back(std::string(FieldName(name.field, name_scratch_)));
    try {
      CheckContent(data, checked);
    } catch (const BadData& bad) {
      throw BadData(bad.kind(), fmt::format("'{}': {}{}", member.name, bad.what(),
                                            AdviceOn(checked.field, checked.content)));
    }
  }

  void CheckContent(Bytes data, CheckedMember& member) {
    const Coding coding = codings_.Of(member.field);
    member.content = coding.content;
    const Bytes content = Unzipped(data, coding, unzipped_);
    switch (coding.content) {
      case Content::kBytes:
        member.image_format = ImageFormatOf(content);
        break;
      case Content::kText:
        CheckText(content);
        break;
      case Content::kInteger:
        ParseInteger(content);
        break;
      case Content::kJson:
        object_.AddChecked(member.field, content);
        break;
      case Content::kArray: {
        const std::optional<arrays::ArrayView> array = arrays::ReadNpy(content);
        if (array) member.array.Add(*array);
        if (!array) member.array.AddMisfit();
        break;
      }
    }
  }

  static std::string AdviceOn(std::string_view field, Content content) {
    const std::string_view option = content == Content::kInteger ? "text" : "bytes";
    return fmt::format(R"(; options={{"{0}": "{1}"}} (--option {0}={1}) reads the field as {0})",
                       option, field);
  }

  /// Throws BadData unless each member can have a column of its own.
  void CheckFields() {
    sorted_fields_.clear();
    size_t field_count = found_.fields.size();
    for (size_t i = 0; i < members_.size(); ++i) {
      const std::string& field = members_[i].field;
      if (field == kKeyColumn) Corrupt("the sample '{}' has a field named like its key", key_);
      if (!found_.names.Find(field, i)) ++field_count;
      sorted_fields_.emplace_back(field);
    }
    if (field_count > most_fields_) kMaxColumns.Refuse("a number of fields", field_count);
    std::ranges::sort(sorted_fields_);
    const auto repeated = std::ranges::adjacent_find(sorted_fields_);
    if (repeated == sorted_fields_.end()) return;
    Corrupt(
        "the sample '{}' has two members of the field '{}'; adjacent samples need different "
        "keys",
        key_, *repeated);
  }

  Tally SurveyJson(uint64_t offset, int64_t record) {
    try {
      return json_->Add(object_.bytes(), offset, record);
    } catch (const BadData& bad) {
      std::string fields;
      for (const CheckedMember& member : members_) {
        if (member.content == Content::kJson) fields += (fields.empty() ? "" : ",") + member.field;
      }
      throw BadData(bad.kind(), fmt::format("'{}.{}': {}{}", key_, fields, bad.what(),
                                            AdviceOn(fields, Content::kJson)));
    }
  }

  void Learn() {
    uint64_t field_bits = 0;
    size_t always_present = 0;
    const size_t known = found_.fields.size();
    for (size_t i = 0; i < members_.size(); ++i) {
      const CheckedMember& member = members_[i];
      const size_t place = found_.FindOrAdd(member.field, i);
      FieldFindings& field = found_.fields[place];
      if (field.present == found_.samples) ++always_present;
      ++field.present;
      if (field.image_format.empty()) field.image_format = member.image_format;
      if (field.arrays.Merge(member.array)) ++revision_;
      field_bits |= uint64_t{1} << place % 64;
    }
    ++found_.samples;
    // A field that is absent for the first time makes its column nullable.
    if (found_.fields.size() != known || always_present != always_present_) ++revision_;
    always_present_ = always_present;
    NoteKey(field_bits);
  }

  /// A key may come back with the same fields, as another sample. If it comes back with none of
  /// them, the members of one sample were stored apart.
  void NoteKey(uint64_t field_bits) {
    const uint64_t hash = HashText(0, key_);
    const auto seen = fields_by_key_.find(hash);
    if (seen == fields_by_key_.end()) {
      if (fields_by_key_.size() < kMostRememberedKeys) fields_by_key_.emplace(hash, field_bits);
      return;
    }
    if ((seen->second & field_bits) == 0) Note(found_.scattered, key_);
    seen->second |= field_bits;
  }

  const Codings codings_;
  const std::unique_ptr<Survey> json_;
  const uint64_t most_fields_ = kMaxColumns.value();

  mutable webdataset::Findings found_;  // Its `json` is filled in only when it is asked for.
  uint64_t revision_ = 0;
  size_t always_present_ = 0;  // How many fields every sample so far has had.
  bool after_end_mark_ = false;
  // By the key's hash: a bit for each field, at its position modulo 64.
  std::unordered_map<uint64_t, uint64_t> fields_by_key_;

  // Of the sample that is being added.
  std::string key_;
  std::vector<CheckedMember> members_;
  JsonObjects object_;

  std::vector<std::string_view> sorted_fields_;
  std::string name_scratch_;
  Buffer unzipped_;
};

}  // namespace

std::unique_ptr<Survey> MakeSampleSurvey(Codings codings, std::unique_ptr<Survey> json) {
  return std::make_unique<SampleSurvey>(std::move(codings), std::move(json));
}

}  // namespace recordmill::webdataset
