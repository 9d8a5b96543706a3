// Nothing in a tar says where a sample ends, or which members it should have. So a sample that lies
// next to damage may have lost members to it, and would then look like one with absent values.
// Such a sample is kept only if there is evidence that it is whole. Otherwise it becomes a part of
// the damaged range.

#include "formats/webdataset/framing.h"

#include <algorithm>
#include <cassert>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/limits.h"
#include "formats/webdataset/end_mark.h"
#include "formats/webdataset/sample.h"

namespace recordmill::webdataset {
namespace {

using tar::kBlock;

constexpr Extent kNeedsMore{Extent::kIncomplete, 0};

/// After this many members, a sample asks for more bytes without saying how many. The scanner then
/// reads half as much again each time, so that walking the sample anew takes linear time in all.
constexpr size_t kFewMembers = 32;

bool StartsWithZeros(Bytes bytes) {
  const Bytes block = bytes.first(std::min<size_t>(bytes.size(), kBlock));
  return !block.empty() && tar::CountZeros(block) == block.size();
}

BadData ZerosInPlaceOfHeader() {
  return {Kind::kCorrupt,
          "there are zeros where a tar header should be, and they are not the archive's end mark"};
}

/// The members that have been found of the sample that is being measured.
struct Sample {
  std::string key;
  std::vector<uint64_t> fields;  ///< Their hashes.
  uint64_t size = 0;             ///< Up to the end of its last member. 0 until it has one.
  /// Whether its first name may be the stand-in for one that a lost extension header had.
  bool name_may_be_cut = false;
};

class SampleFraming final : public Framing {
 public:
  Extent Measure(Bytes bytes, uint64_t offset, bool final) override {
    if (offset == last_offset_) return last_extent_;
    if (offset > next_offset_) NoteSkip(offset);
    if (offset < next_offset_) Corrupt("this is a part of a damaged sample");
    const Extent extent = StartsWithZeros(bytes) ? MeasureZeros(bytes, offset, final)
                                                 : MeasureMembers(bytes, offset, final);
    if (extent.status == Extent::kIncomplete) return extent;
    last_offset_ = offset;
    last_extent_ = extent;
    next_offset_ = offset + extent.size;
    searching_ = false;
    unfinished_ = {};
    return extent;
  }

  void Unpack(Bytes frame, uint64_t /*offset*/, Payloads& out) const override {
    VerifySample(frame);
    out.Add(frame);
  }

  void CheckEnd(uint64_t offset) const override {
    if (offset > 0 && offset == zeros_end_) return;
    throw BadData(Kind::kTruncated,
                  offset == 0 ? "the file is empty, but even a tar without members has an end mark"
                              : "the file is cut short: it ends after a tar member, without the "
                                "end mark of the archive");
  }

  size_t FindFrame(Bytes bytes, uint64_t /*offset*/) const override {
    return tar::FindHeader(bytes);
  }

 private:
  /// The scanner has gone on to `offset` by itself.
  void NoteSkip(uint64_t offset) {
    searching_ = true;
    beside_damage_ = true;
    // If it is still within the bytes that it showed before, it gave up on a member for its size.
    // Otherwise compressed data was lost, and the member's end says nothing about later offsets.
    if (offset < unfinished_.seen_end) next_offset_ = std::max(next_offset_, unfinished_.end);
    unfinished_ = {};
  }

  /// Refuses the bytes at hand. The next frame starts at `resume_offset` or later.
  [[noreturn]] void Refuse(uint64_t resume_offset, const BadData& cause) {
    next_offset_ = resume_offset;
    unfinished_ = {};
    searching_ = true;
    throw cause;
  }

  /// Gives one block at a time, so that chunks do not depend on how many bytes a read returned.
  Extent MeasureZeros(Bytes bytes, uint64_t offset, bool final) {
    if (searching_) Corrupt("these zeros are a part of the damage");
    if (offset >= zeros_end_) {
      const uint64_t zeros_before = offset == zeros_end_ ? zeros_end_ - zeros_start_ : 0;
      const ZeroRun run = JudgeZeros(bytes, final, offset - archive_start_, zeros_before);
      if (run.verdict == ZeroRun::kUndecided) return kNeedsMore;
      if (run.verdict == ZeroRun::kDamage) Refuse(offset, ZerosInPlaceOfHeader());
      if (run.verdict == ZeroRun::kCutShort) {
        Refuse(offset, {Kind::kTruncated, "the file is cut short, within the archive's end mark"});
      }
      zeros_start_ = offset - zeros_before;
      zeros_end_ = offset + run.size;
    }
    const uint64_t size = std::min(kBlock, zeros_end_ - offset);
    assert(size <= bytes.size());
    return {Extent::kFiller, size};
  }

  /// Walks members until one belongs to another sample, or something other than a member comes.
  Extent MeasureMembers(Bytes bytes, uint64_t offset, bool final) {
    if (offset == zeros_end_) archive_start_ = offset;
    sample_.size = 0;
    sample_.fields.clear();
    tar::Parser parser(bytes, tar::Parser::Checksums::kVerify);
    uint64_t at = 0;
    for (size_t members = 0;; ++members) {
      if (StartsWithZeros(bytes.subspan(at))) return EndAtZeros(bytes, offset, at, final);
      std::optional<tar::Member> member;
      try {
        member = parser.MemberAt(at);
      } catch (const BadData& cause) {
        return EndAtBadHeader(bytes, offset, parser.last_header(), final, cause);
      }
      if (!member) return final ? EndAtCut(bytes, offset, at) : kNeedsMore;

      const std::optional<MemberName> name = NameInSample(*member);
      if (name && sample_.size > 0 && name->key != sample_.key) return Accept(offset);
      if (member->end > bytes.size()) {
        // A cut in a member that is no part of the sample leaves open whether more would follow.
        if (final && !name && sample_.size > 0) return EndAtCut(bytes, offset, at);
        unfinished_ = {.seen_end = offset + bytes.size(), .end = offset + member->end};
        const bool sized = members < kFewMembers && (name || sample_.size == 0);
        return sized ? Extent{Extent::kIncomplete, member->end} : kNeedsMore;
      }
      if (name) {
        AddToSample(*member, *name);
      } else if (sample_.size == 0) {
        // Without its lost extension header, a sample's member can look like any other file.
        if (searching_) Refuse(offset + member->end, {Kind::kCorrupt, "this is no sample"});
        return {Extent::kFiller, member->end};
      }
      at = member->end;
    }
  }

  void AddToSample(const tar::Member& member, const MemberName& name) {
    if (sample_.size == 0) {
      sample_.key = name.key;
      // Beside an extension header, writers cut a long name or put '?' for what is not ASCII.
      sample_.name_may_be_cut =
          beside_damage_ && !member.extended &&
          (member.name.size() >= tar::kNameFieldSize || member.name.find('?') != member.name.npos);
    }
    sample_.fields.push_back(HashOfField(name.field));
    sample_.size = member.end;
  }

  Extent EndAtZeros(Bytes bytes, uint64_t offset, uint64_t at, bool final) {
    const ZeroRun run = JudgeZeros(bytes.subspan(at), final, offset + at - archive_start_, 0);
    if (run.verdict == ZeroRun::kUndecided) return kNeedsMore;
    if (run.verdict == ZeroRun::kCutShort) return Accept(offset);
    // A small member that was zeroed is as long as an end mark, but then its sample may go on.
    const bool goes_on = StartsWithOwnKey(bytes.subspan(at + run.size));
    if (!goes_on && (run.verdict == ZeroRun::kEndMark || HasEveryKnownField())) {
      return Accept(offset);
    }
    RefuseSample(offset, at, ZerosInPlaceOfHeader());
  }

  /// Whether the bytes start with a header, or a part of one, that names a field which the sample
  /// lacks so far.
  bool StartsWithOwnKey(Bytes bytes) const {
    const std::string_view text = AsText(bytes).substr(0, tar::kNameFieldSize);
    const std::optional<MemberName> name = SplitName(text.substr(0, text.find('\0')));
    return name && name->key == sample_.key &&
           std::ranges::count(sample_.fields, HashOfField(name->field)) == 0;
  }

  Extent EndAtCut(Bytes bytes, uint64_t offset, uint64_t at) {
    if (sample_.size == 0) return kNeedsMore;
    if (!StartsWithOwnKey(bytes.subspan(at)) && HasEveryKnownField()) return Accept(offset);
    Refuse(offset + bytes.size(),
           {Kind::kTruncated,
            fmt::format("the file is cut short: the archive has no end mark, and members of the "
                        "sample '{}' may be missing",
                        sample_.key)});
  }

  Extent EndAtBadHeader(Bytes bytes, uint64_t offset, uint64_t header, bool final,
                        const BadData& cause) {
    // The block after a damaged header, and the two after a damaged PAX header, say more about it.
    if (!final && header + 3 * kBlock > bytes.size()) return kNeedsMore;
    const Bytes damaged = bytes.subspan(header);
    std::string scratch;
    const std::optional<MemberName> name = SplitName(LikelyName(damaged, scratch));
    if (sample_.size == 0) {
      if (name) key_beside_damage_ = name->key;
      beside_damage_ = true;
      Refuse(offset + header + SizeToPassOver(damaged), cause);
    }
    const bool other_key = name && name->key != sample_.key;
    // No sample has a field twice. So if the field is one that this sample has, the damaged member
    // is another's, even should the key be the damaged part of its name.
    const bool starts_another =
        other_key && std::ranges::count(sample_.fields, HashOfField(name->field)) > 0;
    if (starts_another || ((!name || other_key) && HasEveryKnownField())) return Accept(offset);
    RefuseSample(offset, header + SizeToPassOver(damaged),
                 {cause.kind(), fmt::format("{} (at byte {}, in or right after the sample '{}')",
                                            cause.what(), offset + header, sample_.key)});
  }

  /// Returns the name of the member that a damaged header belongs to, as far as that can be told.
  static std::string_view LikelyName(Bytes damaged, std::string& scratch) {
    const bool own_header_follows = tar::IsExtension(damaged.data()) &&
                                    damaged.size() >= 3 * kBlock &&
                                    tar::ChecksumMatches(&damaged[2 * kBlock]);
    return tar::NameField(&damaged[own_header_follows ? 2 * kBlock : 0], scratch);
  }

  /// Returns how many bytes from a damaged header on hold no frame. If the member is itself a tar,
  /// that includes its data, or the search would take the members inside for samples.
  static uint64_t SizeToPassOver(Bytes damaged) {
    const bool holds_tar = damaged.size() >= 2 * kBlock && tar::HasMagic(damaged.data()) &&
                           tar::ChecksumMatches(&damaged[kBlock]);
    const uint64_t size = holds_tar ? tar::SizeField(damaged.data()).value_or(0) : 0;
    return size >= kBlock + tar::kEndMarkSize && size % kBlock == 0 ? kBlock + size : 0;
  }

  /// Gives up the sample, and all up to `damage_at` with it.
  [[noreturn]] void RefuseSample(uint64_t offset, uint64_t damage_at, const BadData& cause) {
    key_beside_damage_ = sample_.key;
    beside_damage_ = true;
    Refuse(offset + damage_at, cause);
  }

  /// The sample's end is sure. Its start is too, unless damage lies before it.
  Extent Accept(uint64_t offset) {
    assert(sample_.size > 0);
    if (beside_damage_) {
      const bool whole = sample_.key != key_beside_damage_ && sample_.key != previous_key_ &&
                         !sample_.name_may_be_cut && HasEveryKnownField();
      // The other members of a sample whose name was cut come next, under the true key.
      beside_damage_ = sample_.name_may_be_cut;
      if (!whole) {
        Refuse(offset + sample_.size,
               {Kind::kCorrupt, fmt::format("the sample '{}' may have lost members to the damage "
                                            "before it",
                                            sample_.key)});
      }
    }
    if (known_fields_.size() <= most_fields_) {
      known_fields_.insert(sample_.fields.begin(), sample_.fields.end());
    }
    previous_key_ = sample_.key;
    return {Extent::kFrame, sample_.size};
  }

  /// Whether the sample has each field that any earlier sample of the file had.
  bool HasEveryKnownField() const {
    if (known_fields_.empty() || sample_.fields.size() < known_fields_.size()) return false;
    const std::unordered_set<uint64_t> own(sample_.fields.begin(), sample_.fields.end());
    return std::ranges::all_of(known_fields_, [&](uint64_t field) { return own.contains(field); });
  }

  static uint64_t HashOfField(std::string_view field) {
    std::string scratch;
    return HashText(0, FieldName(field, scratch));
  }

  const uint64_t most_fields_ = kMaxColumns.value();
  Sample sample_;
  std::unordered_set<uint64_t> known_fields_;  // The hashes of those of all accepted samples.
  std::string previous_key_;                   // Of the sample that was accepted last.

  // The last frame or filler, since measuring it again must not change the state again.
  uint64_t last_offset_ = UINT64_MAX;
  Extent last_extent_ = kNeedsMore;
  // No frame starts before this offset. Being asked about a later one means that bytes were lost.
  uint64_t next_offset_ = 0;
  // The member whose data was incomplete in the last call: how far it was seen, and where it ends.
  struct {
    uint64_t seen_end = 0;
    uint64_t end = 0;
  } unfinished_;

  bool searching_ = false;         // From a refusal until the next frame or filler.
  bool beside_damage_ = false;     // Whether the next sample may have lost its first members.
  std::string key_beside_damage_;  // Of a sample that is known to have lost a member.

  uint64_t archive_start_ = 0;  // Not 0 in the second of two archives that lie end to end.
  uint64_t zeros_start_ = 0;    // [zeros_start_, zeros_end_) is the last end mark, with padding.
  uint64_t zeros_end_ = 0;
};

}  // namespace

std::unique_ptr<Framing> MakeSampleFraming() { return std::make_unique<SampleFraming>(); }

}  // namespace recordmill::webdataset
