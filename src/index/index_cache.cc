#include "index/index_cache.h"

#include <algorithm>
#include <map>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/threads.h"
#include "base/wire.h"

// A catalog has, for each shard in turn, the size of its stored index and that index's head. Heads
// carry their own checksum and identity.

namespace recordmill {
namespace {

constexpr Parallelism kRequestsAtOnce = IoThreads(32);

bool TakePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string SettingsOf(const Shard& shard, const std::string& variant) {
  return shard.context ? fmt::format(" {} {}", variant, shard.context->Version()) : " " + variant;
}

}  // namespace

bool IndexCache::IsComplete(const Found& found) {
  return std::ranges::all_of(found, [](const auto& index) { return index.has_value(); });
}

IndexCache::IndexCache(const Format& format, const std::string& variant, const OpenOptions& options)
    : storage_(IndexFolder(options), options.storage),
      variant_(fmt::format("{} {} {}", format.traits().name, options.payload, variant)) {
  for (const auto& [key, value] : options.options) variant_ += fmt::format(" {}={}", key, value);
}

IndexCache::Entry IndexCache::EntryFor(const Shard& shard) const {
  Entry entry{&shard, FileStamp(*shard.file), ""};
  entry.name = entry.stamp.NameIn(storage_, variant_) + ".rmindex";
  return entry;
}

std::vector<IndexCache::Entry> IndexCache::EntriesFor(std::span<const Shard> shards) const {
  // Naming a local file reads samples of it, which may be slow on a network mount.
  std::vector<std::optional<Entry>> made(shards.size());
  ParallelFor(shards.size(), kRemoteThreads, [&](size_t i) { made[i] = EntryFor(shards[i]); });
  std::vector<Entry> entries;
  entries.reserve(made.size());
  for (std::optional<Entry>& entry : made) entries.push_back(*std::move(entry));
  return entries;
}

std::string IndexCache::IdentityOf(Entry& entry) const {
  std::string identity = entry.stamp.Text() + SettingsOf(*entry.shard, variant_);
  for (const auto& [kind, file] : entry.shard->companions) {
    if (kind->affects_index)
      identity += fmt::format(" {} {}", kind->ending, FileStamp(*file).Text());
  }
  return identity;
}

// This follows IdentityOf() step by step, since a stamp may match without being equal.
bool IndexCache::HasIdentity(Entry& entry, std::string_view identity) const {
  if (!entry.stamp.TakeMatching(identity)) return false;
  if (!TakePrefix(identity, SettingsOf(*entry.shard, variant_))) return false;
  for (const auto& [kind, file] : entry.shard->companions) {
    if (!kind->affects_index) continue;
    if (!TakePrefix(identity, fmt::format(" {} ", kind->ending))) return false;
    if (!FileStamp(*file).TakeMatching(identity)) return false;
  }
  return identity.empty();
}

std::optional<ShardIndex> IndexCache::Parse(Entry& entry, std::shared_ptr<const File> stored,
                                            std::string_view head) const {
  const std::string_view identity = ShardIndex::IdentityIn(head);
  if (!HasIdentity(entry, identity)) return std::nullopt;
  if (remote()) {
    // The head has the checksum of every chunk's map. So it can stand for the version, under which
    // the data cache keeps the maps, and that stays the same if another machine rewrites the index.
    FileInfo info = stored->info();
    info.version = fmt::format("content:{:016x}", HashText(0, head));
    info.modified_ns = 0;
    info.reads_check_version = true;
    stored = FileSystemFor(info.path, storage_.storage())->Open(info, false);
  }
  return ShardIndex::Read(stored, head, identity);
}

std::optional<ShardIndex> IndexCache::Find(const Shard& shard) const {
  if (!enabled()) return std::nullopt;
  try {
    Entry entry = EntryFor(shard);
    const std::shared_ptr<const File> stored = storage_.Open(entry.name);
    if (!stored) return std::nullopt;
    return Parse(entry, stored, ShardIndex::HeadOf(*stored));
  } catch (const Error&) {
    return std::nullopt;
  }
}

IndexCache::Found IndexCache::FindAll(std::span<const Shard> shards) const {
  Found found(shards.size());
  if (!remote()) {
    // A folder that the user has named is often on a network mount, like the data.
    const Parallelism threads = ThreadsForReading(storage_.named_by_user());
    ParallelFor(shards.size(), threads, [&](size_t i) { found[i] = Find(shards[i]); });
    return found;
  }
  try {
    std::vector<Entry> entries = EntriesFor(shards);
    std::optional<Found> listed = ReadCatalog(entries);
    return listed ? *std::move(listed) : Collect(entries, false);
  } catch (const Error& error) {
    warned_ = true;
    Warn(fmt::format("the index cannot be read, so it must be built anew: {}", error.what()));
    return found;
  }
}

std::string IndexCache::CatalogName(std::span<const Entry> entries) {
  uint64_t hash = 0;
  for (const Entry& entry : entries) hash = HashText(hash, entry.name);
  return fmt::format("catalog.{:016x}.rmindex", hash);
}

std::optional<IndexCache::Found> IndexCache::ReadCatalog(std::span<Entry> entries) const try {
  const std::shared_ptr<const File> file = storage_.Open(CatalogName(entries));
  if (!file) return std::nullopt;
  const auto system = storage_.system();
  const std::string catalog = ReadHead(*file, file->size());
  ByteReader in(AsBytes(catalog));
  Found found;
  for (Entry& entry : entries) {
    const FileInfo stored{.path = JoinPath(storage_.folder(), entry.name), .size = in.Varint()};
    found.push_back(Parse(entry, system->Open(stored, false), AsText(in.Sized())));
  }
  return IsComplete(found) ? std::optional(std::move(found)) : std::nullopt;
} catch (const BadData&) {
  return std::nullopt;
}

IndexCache::Found IndexCache::Collect(std::span<Entry> entries, bool all_or_none) const {
  const auto system = storage_.system();
  std::map<std::string, FileInfo> listed;
  for (const FileInfo& info : system->List(storage_.folder())) listed[BaseName(info.path)] = info;
  const auto is_listed = [&](const Entry& entry) { return listed.contains(entry.name); };
  Found found(entries.size());
  if (all_or_none && !std::ranges::all_of(entries, is_listed)) return found;

  std::vector<std::string> rows(entries.size());
  ParallelFor(entries.size(), kRequestsAtOnce, [&](size_t i) {
    if (!is_listed(entries[i])) return;
    const auto stored = system->Open(listed.at(entries[i].name), false);
    const std::string head = ShardIndex::HeadOf(*stored);
    found[i] = Parse(entries[i], stored, head);
    AppendVarint(rows[i], stored->size());
    AppendSized(rows[i], head);
  });
  if (entries.empty() || !IsComplete(found)) return found;

  std::vector<Bytes> parts;
  parts.reserve(rows.size());
  for (const std::string& row : rows) parts.push_back(AsBytes(row));
  try {
    storage_.Publish(CatalogName(entries), parts);
  } catch (const Error& error) {
    Warn(fmt::format("each open will take one request per shard until this is written: {}",
                     error.what()));
  }
  return found;
}

void IndexCache::Conclude(std::span<const Shard> shards) const {
  if (!remote() || warned_) return;
  try {
    std::vector<Entry> entries = EntriesFor(shards);
    Collect(entries, true);
  } catch (const Error& error) {
    Warn(fmt::format("the next open will take one request per shard: {}", error.what()));
  }
}

void IndexCache::StoreOrFail(const Shard& shard, const ShardIndex& index) const {
  // A limit can be raised, so what it refused must be looked at again next time.
  const auto refused = std::ranges::find(index.damage, Kind::kLimit, &Damage::kind);
  if (refused != index.damage.end()) Fail(Kind::kLimit, {shard.path}, "{}", refused->cause);
  if (!enabled()) WrongCall("there is no folder to keep the index in");
  Entry entry = EntryFor(shard);
  const std::string stored = index.Serialize(IdentityOf(entry));
  const Bytes parts[] = {AsBytes(stored)};
  storage_.Publish(entry.name, parts);
}

bool IndexCache::Store(const Shard& shard, const ShardIndex& index) const {
  if (!enabled()) return false;
  try {
    StoreOrFail(shard, index);
    return true;
  } catch (const Error& error) {
    if (error.kind() != Kind::kLimit && !warned_.exchange(true)) {
      Warn(
          fmt::format("the index cannot be kept in {} ({}), so the next open will build it "
                      "again; set RECORDMILL_CACHE_DIR to a writable folder",
                      storage_.folder(), error.detail()));
    }
    return false;
  }
}

}  // namespace recordmill
