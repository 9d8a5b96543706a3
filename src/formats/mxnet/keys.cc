#include "formats/mxnet/keys.h"

#include <algorithm>

#include "base/format_options.h"
#include "base/skip_log.h"
#include "formats/mxnet/image.h"
#include "payloads/column_decoder.h"

namespace recordmill::mxnet {
namespace {

uint64_t RecordNumber(const Row& row) { return row.row + (row.note & ~kUncounted); }

// Many packers leave every id 0, and a hash may not fit a key.
bool HasUsableIds(const Findings& found) {
  const bool headers =
      found.payload == PayloadKind::kImage || found.payload == PayloadKind::kInsightFace;
  return headers && found.largest_id > 0 && found.largest_id <= INT64_MAX;
}

bool LostRecords(const SkipLog& log, const std::string& path) {
  return std::ranges::any_of(log.entries(), [&](const auto& d) { return d.where.file == path; });
}

ParsedIdx ReadIdx(const DecoderSetup& setup, const Shard& shard, const OffsetDigest& records) {
  const auto file = shard.FindCompanion(kIdxCompanion);
  if (file == nullptr) return {};
  ParsedIdx listing{std::make_shared<IdxFile>(
      *file, setup.complete ? std::optional(records) : std::nullopt, setup.following)};
  if (listing.idx->flaw()) {
    setup.skip_log->Report(*listing.idx->flaw());
    listing.mismatched = true;
    return listing;
  }
  // Where records were lost, the index is not to blame for listing them.
  listing.mismatched = setup.complete && !listing.idx->matches() &&
                       (listing.idx->falls_short() || !LostRecords(*setup.skip_log, shard.path));
  if (listing.mismatched) setup.skip_log->Report(ExplainMismatch(*file, shard.file.get(), records));
  return listing;
}

class KeyBuilder {
 public:
  explicit KeyBuilder(const arrow::Field& field)
      : type_(field.type()), numeric_(type_->id() == arrow::Type::INT64) {}

  void Add(int64_t key) {
    if (numeric_) return numbers_.Push(key);
    texts_.Add(AsBytes(std::to_string(key)));
  }
  void Add(const IdxFile& idx, size_t entry) {
    if (!numeric_) return texts_.Add(AsBytes(idx.Text(entry)));
    if (!idx.numeric()) throw BadData(Kind::kSchema, "the .idx has gained a key that is no number");
    numbers_.Push(idx.Number(entry));
  }
  ArrayPtr Finish() {
    return numeric_ ? NumberArray(type_, std::move(numbers_)) : texts_.Finish(type_);
  }

 private:
  TypePtr type_;
  bool numeric_;
  Buffer numbers_;
  BytesBuilder texts_;
};

}  // namespace

Keys::Keys(const DecoderSetup& setup, std::span<const Findings> findings, ParsedIdxFiles& parsed)
    : shards_(findings.size()),
      storage_(setup.options.storage),
      skip_log_(setup.skip_log),
      following_(setup.following) {
  const bool use_idx = BoolOption(setup.options.options, "idx", true);
  for (size_t i = parsed.size(); i < shards_.size(); ++i) {
    parsed.push_back(use_idx ? ReadIdx(setup, *setup.shards[i].shard, findings[i].offsets)
                             : ParsedIdx());
  }
  bool numeric = true;
  bool utf8 = true;
  bool nullable = false;
  const MutexLock lock(mutex_);
  warned_.resize(shards_.size());
  for (size_t i = 0; i < shards_.size(); ++i) {
    const Shard& shard = *setup.shards[i].shard;
    ShardKeys& keys = shards_[i];
    keys.ids = HasUsableIds(findings[i]);
    keys.path = shard.path;
    const ParsedIdx& listing = parsed[i];
    keys.idx = listing.idx;
    latest_.push_back(listing.idx);
    if (keys.idx == nullptr) continue;
    ++idx_files_;
    numeric &= keys.idx->numeric();
    utf8 &= keys.idx->utf8();
    nullable |= following_ || listing.mismatched;
  }
  const TypePtr text = utf8 ? arrow::large_utf8() : arrow::large_binary();
  field_ = arrow::field(kKeyColumn, numeric ? arrow::int64() : text, nullable);
}

std::shared_ptr<const IdxFile> Keys::IndexFor(const Row& row) const {
  std::shared_ptr<const IdxFile> idx;
  {
    const MutexLock lock(mutex_);
    idx = latest_[row.shard];
  }
  if (idx == nullptr || idx->Find(RecordNumber(row), row.offset)) return idx;
  if (const auto file = OpenIfPresent(IdxPathFor(shards_[row.shard].path), storage_)) {
    idx = std::make_shared<IdxFile>(*file, std::nullopt, true);
    if (idx->flaw()) skip_log_->Report(*idx->flaw());
    const MutexLock lock(mutex_);
    latest_[row.shard] = idx;
  }
  return idx;
}

int64_t Keys::StandInKey(const Row& row) const {
  bool first = false;
  {
    const MutexLock lock(mutex_);
    first = !warned_[row.shard];
    warned_[row.shard] = true;
  }
  if (first)
    Warn(shards_[row.shard].path + ": records whose keys the damage hides get negative ones");
  return -1 - static_cast<int64_t>(row.offset);
}

int64_t Keys::UnlistedKey(const Row& row) const {
  if (!skip_log_->skipping()) Corrupt("the .idx does not match: it does not list this record");
  skip_log_->Report({Kind::kCorrupt,
                     {IdxPathFor(shards_[row.shard].path), 0},
                     0,
                     0,
                     "the .idx does not match: it does not list every record"});
  return StandInKey(row);
}

ArrayPtr Keys::Read(std::span<const Row> rows) const {
  std::map<uint32_t, std::shared_ptr<const IdxFile>> current;
  if (following_) {
    for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
      if (!current.contains(row->shard)) current[row->shard] = IndexFor(*row);
    }
  }
  KeyBuilder keys(*field_);
  Buffer present;
  ForEachRow(rows, [&](const Row& row) {
    const IdxFile* idx = (following_ ? current[row.shard] : shards_[row.shard].idx).get();
    const auto entry = idx != nullptr ? idx->Find(RecordNumber(row), row.offset) : std::nullopt;
    if (field_->nullable()) present.Push<uint8_t>(idx == nullptr || entry);
    if (entry) return keys.Add(*idx, *entry);
    if (idx != nullptr && !field_->nullable()) return keys.Add(UnlistedKey(row));
    const auto image = shards_[row.shard].ids ? ParseImageRecord(row.payload) : std::nullopt;
    if (!image && idx == nullptr && (row.note & kUncounted) != 0) return keys.Add(StandInKey(row));
    keys.Add(static_cast<int64_t>(image ? image->header.id : RecordNumber(row)));
  });
  return field_->nullable() ? WithPresence(keys.Finish(), present.bytes()) : keys.Finish();
}

}  // namespace recordmill::mxnet
