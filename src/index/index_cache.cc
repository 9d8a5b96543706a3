#include "index/index_cache.h"

#include <map>

#include "base/checksum.h"
#include "base/environment.h"
#include "base/threads.h"
#include "base/wire.h"

// A catalog has, for each shard in turn, the size of its stored index and that index's head. Heads
// carry their own checksum and identity.

namespace recordmill {
namespace {

constexpr int kRequestsAtOnce = 32;

std::string DefaultFolder() {
  for (const auto& [variable, below] : {std::pair{"RECORDMILL_CACHE_DIR", ""},
                                        {"XDG_CACHE_HOME", "/recordmill"},
                                        {"HOME", "/.cache/recordmill"}}) {
    const std::string value = EnvironmentVariable(variable);
    if (!value.empty()) return value + below;
  }
  return "";
}

}  // namespace

std::string IndexFolder(const OpenOptions& options) {
  if (!options.cache_index) return "";
  return options.index.empty() ? DefaultFolder() : options.index;
}

bool IndexCache::IsComplete(const Found& found) {
  return std::ranges::all_of(found, [](const auto& index) { return index.has_value(); });
}

IndexCache::IndexCache(const Format& format, const std::string& variant, const OpenOptions& options)
    : storage_(options.storage),
      variant_(fmt::format("{} {} {}", format.traits().name, options.payload, variant)) {
  if (options.cache_index) folder_ = options.index.empty() ? DefaultFolder() : options.index;
  for (const auto& [key, value] : options.options) variant_ += fmt::format(" {}={}", key, value);
  FileSystemFor(folder_, storage_);  // A malformed URL is the caller's mistake, not the cache's.
}

std::string IndexCache::PathFor(const File& data) const {
  const std::string canonical = FileSystemFor(data.path(), storage_)->Canonical(data.path());
  return JoinPath(folder_, fmt::format("{}.{:016x}.rmindex", BaseName(canonical).substr(0, 100),
                                       HashText(HashText(0, canonical), variant_)));
}

std::string IndexCache::Identity(const Shard& shard) const {
  std::string identity =
      fmt::format("{} {} {}", shard.file->size(), shard.file->info().version, variant_);
  if (shard.context) identity += " " + shard.context->Version();
  for (const auto& [kind, file] : shard.companions) {
    if (!kind->affects_index) continue;
    identity += fmt::format(" {} {} {}", kind->ending, file->size(), file->info().version);
  }
  return identity;
}

std::string IndexCache::CatalogPath(std::span<const Shard> shards) const {
  uint64_t hash = 0;
  for (const Shard& shard : shards) hash = HashText(hash, BaseName(PathFor(*shard.file)));
  return JoinPath(folder_, fmt::format("catalog.{:016x}.rmindex", hash));
}

std::optional<ShardIndex> IndexCache::Find(const Shard& shard) const {
  if (!enabled()) return std::nullopt;
  try {
    const auto stored = OpenIfPresent(PathFor(*shard.file), storage_);
    if (!stored) return std::nullopt;
    return ShardIndex::Read(stored, ShardIndex::HeadOf(*stored), Identity(shard));
  } catch (const Error&) {
    return std::nullopt;
  }
}

IndexCache::Found IndexCache::FindAll(std::span<const Shard> shards) const {
  Found found(shards.size());
  if (!remote()) {
    ParallelFor(shards.size(), AvailableCores(), [&](size_t i) { found[i] = Find(shards[i]); });
    return found;
  }
  try {
    std::optional<Found> listed = ReadCatalog(shards);
    return listed ? *std::move(listed) : Collect(shards, false);
  } catch (const Error& error) {
    warned_ = true;
    Warn(fmt::format("the index cannot be read, so it must be built anew: {}", error.what()));
    return found;
  }
}

std::optional<IndexCache::Found> IndexCache::ReadCatalog(std::span<const Shard> shards) const try {
  const auto file = OpenIfPresent(CatalogPath(shards), storage_);
  if (!file) return std::nullopt;
  const auto store = FileSystemFor(folder_, storage_);
  const std::string catalog = ReadHead(*file, file->size());
  ByteReader in(AsBytes(catalog));
  Found found;
  for (const Shard& shard : shards) {
    const auto stored = store->Open({.path = PathFor(*shard.file), .size = in.Varint()}, false);
    found.push_back(ShardIndex::Read(stored, AsText(in.Sized()), Identity(shard)));
  }
  return IsComplete(found) ? std::optional(std::move(found)) : std::nullopt;
} catch (const BadData&) {
  return std::nullopt;
}

IndexCache::Found IndexCache::Collect(std::span<const Shard> shards, bool all_or_none) const {
  const auto store = FileSystemFor(folder_, storage_);
  std::map<std::string, FileInfo> listed;
  for (const FileInfo& info : store->List(folder_)) listed[info.path] = info;
  const auto is_listed = [&](const Shard& shard) { return listed.contains(PathFor(*shard.file)); };
  Found found(shards.size());
  if (all_or_none && !std::ranges::all_of(shards, is_listed)) return found;

  std::vector<std::string> entries(shards.size());
  ParallelFor(shards.size(), IoThreads(kRequestsAtOnce), [&](size_t i) {
    if (!is_listed(shards[i])) return;
    const auto stored = store->Open(listed.at(PathFor(*shards[i].file)), false);
    const std::string head = ShardIndex::HeadOf(*stored);
    found[i] = ShardIndex::Read(stored, head, Identity(shards[i]));
    AppendVarint(entries[i], stored->size());
    AppendSized(entries[i], head);
  });
  if (shards.empty() || !IsComplete(found)) return found;
  std::vector<Bytes> parts;
  parts.reserve(entries.size());
  for (const std::string& entry : entries) parts.push_back(AsBytes(entry));
  try {
    store->Publish(CatalogPath(shards), parts);
  } catch (const Error& error) {
    Warn(fmt::format("each open will take a request a shard until this is written: {}",
                     error.what()));
  }
  return found;
}

void IndexCache::Conclude(std::span<const Shard> shards) const {
  if (!remote() || warned_) return;
  try {
    Collect(shards, true);
  } catch (const Error& error) {
    Warn(fmt::format("the next open will take a request a shard: {}", error.what()));
  }
}

void IndexCache::StoreOrFail(const Shard& shard, const ShardIndex& index) const {
  // A limit can be raised, so what it refused must be looked at again next time.
  const auto refused = std::ranges::find(index.damage, Kind::kLimit, &Damage::kind);
  if (refused != index.damage.end()) Fail(Kind::kLimit, {shard.path}, "{}", refused->cause);
  if (!enabled()) WrongCall("there is no folder to keep the index in");
  const std::string stored = index.Serialize(Identity(shard));
  const Bytes parts[] = {AsBytes(stored)};
  FileSystemFor(folder_, storage_)->Publish(PathFor(*shard.file), parts);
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
                      folder_, error.detail()));
    }
    return false;
  }
}

}  // namespace recordmill
