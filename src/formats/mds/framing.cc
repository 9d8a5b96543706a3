#include "formats/mds/framing.h"

#include <numeric>
#include <optional>

#include "base/fail.h"
#include "formats/mds/header.h"
#include "formats/mds/listed_shard.h"
#include "formats/mds/record.h"

namespace recordmill::mds {
namespace {

/// Throws BadData unless this is the header of the shard that index.json describes.
void CheckHeaderAgainstListing(const Header& header, const ListedShard& listed) {
  if (header.columns != *listed.columns) {
    Corrupt("the shard declares other columns than index.json does");
  }
  if (header.records() != listed.records) {
    Corrupt("the shard has {} records, but index.json says {}", header.records(), listed.records);
  }
  if (header.offsets.back() != static_cast<uint32_t>(listed.raw_size)) {
    Corrupt("the shard's offsets give it {} bytes, but index.json says {}", header.offsets.back(),
            listed.raw_size);
  }
}

/// A record's size is stored twice: in the shard's offsets, and in the record's own lengths. With
/// no checksums, their agreement is what shows a record to be in one piece. Comparing them modulo
/// 2^32 also reads shards of 4 GiB or more, whose offsets have wrapped.
class ShardFraming final : public Framing {
 public:
  explicit ShardFraming(const Shard& shard)
      : file_(shard.file), context_(shard.context), listed_(shard.ContextAs<ListedShard>()) {}

  void BeginScan() override {
    if (listed_ == nullptr || file_ == nullptr) return;
    // A raw shard of the wrong size is left to the scan, which tells the very record that is cut.
    if (listed_->compression == Compression::kNone && file_->size() != listed_->file_size) return;
    CheckAgainstListing(*file_, *listed_);
  }

  Extent Measure(Bytes bytes, uint64_t offset, bool /*final*/) override {
    if (offset == 0) return MeasureHeader(bytes);
    if (!layout_) Corrupt("the records cannot be found without the shard's header");
    const size_t unread = header_.records() - next_record_;
    const std::optional<size_t> record = RecordAt(offset);
    // Should no sound record follow, all that are left are lost.
    lost_records_ = unread;
    if (!record) Corrupt("no record starts here, by the shard's offsets");
    if (bytes.size() < layout_->prefix_size()) return {Extent::kIncomplete, 0};

    const uint64_t size = layout_->SizeOf(bytes);
    const uint32_t listed_size = header_.offsets[*record + 1] - header_.offsets[*record];
    if (size != listed_size) {
      Corrupt("the record's values take {} bytes, but the shard's offsets give it {}", size,
              listed_size);
    }
    if (size > bytes.size()) return {Extent::kIncomplete, size};
    lost_records_ = *record - std::min(*record, next_record_);
    next_record_ = *record + 1;
    return {Extent::kFrame, size};
  }

  // Random access may not have seen the header, so the decoder checks the lengths again.
  void Unpack(Bytes frame, uint64_t /*offset*/, Payloads& out) const override { out.Add(frame); }

  void CheckEnd(uint64_t /*offset*/) const override {
    if (!layout_) throw BadData(Kind::kTruncated, "the file is cut short: it is empty");
    if (next_record_ == header_.records()) return;
    throw BadData(Kind::kTruncated,
                  fmt::format("the file is cut short: it ends after {} of its {} records",
                              next_record_, header_.records()));
  }

  size_t FindFrame(Bytes bytes, uint64_t offset) const override {
    if (!layout_ || header_.records() == 0) return bytes.size();
    const auto here = static_cast<uint32_t>(offset);
    const auto found = FirstFrom(here);
    // After the largest offset the next is the smallest, should the offsets have wrapped.
    const size_t record = found == by_offset_.end() ? by_offset_.front() : *found;
    const uint32_t distance = header_.offsets[record] - here;
    return std::min<size_t>(distance, bytes.size());
  }

  std::optional<uint64_t> CountLost(Bytes /*range*/, uint64_t /*offset*/,
                                    bool /*measured*/) const override {
    if (layout_) return lost_records_;
    return listed_ != nullptr ? std::optional(listed_->records) : std::nullopt;
  }

 private:
  Extent MeasureHeader(Bytes bytes) {
    if (bytes.size() < kHeaderPrefixSize) return {Extent::kIncomplete, 0};
    const uint64_t size = HeaderSize(bytes);
    if (size > bytes.size()) return {Extent::kIncomplete, size};
    header_ = ParseHeader(bytes.first(size));
    if (listed_ != nullptr) CheckHeaderAgainstListing(header_, *listed_);
    layout_.emplace(header_.columns);
    return {Extent::kFiller, size};
  }

  /// The record that starts at `offset`, if it is the last that was measured or comes after that.
  std::optional<size_t> RecordAt(uint64_t offset) const {
    const auto here = static_cast<uint32_t>(offset);
    if (next_record_ < header_.records() && header_.offsets[next_record_] == here) {
      return next_record_;
    }
    // Several records can have this offset, if one is damaged or they have wrapped.
    const auto first = FirstFrom(here);
    const auto past = std::ranges::upper_bound(first, by_offset_.cend(), here, {},
                                               [&](uint32_t i) { return header_.offsets[i]; });
    const auto found = std::lower_bound(first, past, std::max<size_t>(next_record_, 1) - 1);
    return found == past ? std::nullopt : std::optional<size_t>(*found);
  }

  /// The first entry of by_offset_ whose record starts at `offset` or later.
  std::vector<uint32_t>::const_iterator FirstFrom(uint32_t offset) const {
    const auto offset_of = [&](uint32_t record) { return header_.offsets[record]; };
    if (by_offset_.empty()) {
      by_offset_.resize(header_.records());
      std::iota(by_offset_.begin(), by_offset_.end(), 0);
      std::ranges::stable_sort(by_offset_, {}, offset_of);
    }
    return std::ranges::lower_bound(by_offset_, offset, {}, offset_of);
  }

  std::shared_ptr<const File> file_;
  std::shared_ptr<const ShardContext> context_;  // Keeps listed_ alive.
  const ListedShard* listed_;                    // Null for a shard that was opened by its name.

  Header header_;
  std::optional<RecordLayout> layout_;  // Set once the header has been read and accepted.
  size_t next_record_ = 0;              // The one after the last that was measured whole.
  uint64_t lost_records_ = 0;           // By the latest damage.
  // The records' numbers in the order of their offsets, which damage may have upset. It is made at
  // the first damage, and only by the thread that scans.
  mutable std::vector<uint32_t> by_offset_;
};

class OffsetLocator final : public Locator {
 public:
  explicit OffsetLocator(std::vector<uint32_t> offsets) : offsets_(std::move(offsets)) {}

  std::optional<StoredFrame> NextFrame() override {
    if (next_ + 1 == offsets_.size()) return std::nullopt;
    const uint32_t begin = offsets_[next_];
    const uint32_t end = offsets_[++next_];
    if (end <= begin) Corrupt("the shard's offsets do not ascend");
    return StoredFrame{begin, end - begin};
  }

 private:
  std::vector<uint32_t> offsets_;
  size_t next_ = 0;
};

}  // namespace

std::unique_ptr<Framing> MakeFraming(const Shard& shard) {
  return std::make_unique<ShardFraming>(shard);
}

std::unique_ptr<Locator> MakeLocator(const Shard& shard) {
  const auto* listed = shard.ContextAs<ListedShard>();
  if (listed == nullptr || listed->compression != Compression::kNone) return nullptr;
  const File& file = *shard.file;
  if (!listed->digests.empty() || file.size() != listed->raw_size) return nullptr;
  if (file.size() < kHeaderPrefixSize || file.size() > UINT32_MAX) return nullptr;

  // The listed count foretells the header's size, so that one read is enough in most cases.
  constexpr uint64_t kUsualDeclaration = 4 * kKiB;
  std::string head = ReadHead(file, listed->records * sizeof(uint32_t) + kUsualDeclaration);
  const uint64_t size = HeaderSize(AsBytes(head));
  if (size > file.size()) return nullptr;
  if (size > head.size()) head = ReadHead(file, size);
  Header header = ParseHeader(AsBytes(head).first(size));
  CheckHeaderAgainstListing(header, *listed);
  return std::make_unique<OffsetLocator>(std::move(header.offsets));
}

}  // namespace recordmill::mds
