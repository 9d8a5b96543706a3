#include "formats/arrow/format.h"

#include "base/skip_log.h"
#include "base/threads.h"
#include "formats/arrow/excerpt.h"
#include "formats/arrow/source.h"
#include "index/index_cache.h"

namespace recordmill {
namespace {

using ipc::Listing;

/// Below this, listing a local file again costs no more than reading its stored listing.
constexpr size_t kFewestCachedBatches = 64;

Match DetectStream(Bytes head) try {
  const ipc::Prefix prefix = ipc::ParsePrefix(head);
  // Messages are padded to 8 bytes.
  if (prefix.metadata_size == 0 || (prefix.size + prefix.metadata_size) % 8 != 0) return Match::kNo;
  const Bytes metadata = head.subspan(prefix.size);
  const ipc::Message message(metadata.first(std::min(metadata.size(), prefix.metadata_size)));
  const bool is_schema = message.type() == ipc::Message::Type::kSchema && message.body_size() == 0;
  return is_schema ? Match::kYes : Match::kNo;
} catch (const BadData&) {
  return Match::kNo;
}

Listing ListShard(const Shard& shard, const std::optional<ShardIndex>& stored,
                  const IndexCache& cache) {
  try {
    if (stored) return Listing::FromStored(shard.file, *stored);
  } catch (const BadData&) {  // NOLINT(bugprone-empty-catch): the file is listed anew.
  }
  Listing listing = Listing::Read(shard.file);
  const bool costly = shard.file->remote() || listing.batches.size() >= kFewestCachedBatches;
  if (costly && listing.damage.empty()) cache.Store(shard, listing.Stored());
  return listing;
}

class Arrow final : public TableFormat {
 public:
  Arrow()
      : TableFormat({.name = "arrow",
                     .extensions = {".arrow", ".arrows", ".feather", ".ipc"},
                     .own_schema = true,
                     .hides_underscored = true}) {}

  Match Detect(Bytes head, bool /*whole*/) const override {
    using namespace std::string_view_literals;
    return AsText(head).starts_with("ARROW1\0\0"sv) ? Match::kYes : DetectStream(head);
  }

  bool CopyWithout(const Shard& shard, const LostRows& lost, Output& out) const override {
    ipc::CopySoundBatches(Listing::Read(shard.file), lost, out);
    return true;
  }

  SourcePtr Open(const Layout& layout, const OpenOptions& options,
                 const std::shared_ptr<SkipLog>& skip_log) const override {
    const std::vector<Shard>& shards = layout.shards;
    const IndexCache cache(*this, Listing::kVersion, options);
    const IndexCache::Found stored = cache.FindAll(shards);
    std::vector<Listing> files(shards.size());
    const bool remote = !shards.empty() && shards[0].file->remote();
    ParallelFor(shards.size(), remote ? kRemoteThreads : AvailableCores(),
                [&](size_t at) { files[at] = ListShard(shards[at], stored[at], cache); });
    if (!IndexCache::IsComplete(stored)) cache.Conclude(shards);
    for (const Listing& listing : files) {
      for (const Damage& damage : listing.damage) skip_log->Report(damage);
    }
    return ipc::MakeSource(std::move(files), options, skip_log);
  }
};

}  // namespace

const Format& ArrowFormat() { return Immortal<Arrow>(); }

}  // namespace recordmill
