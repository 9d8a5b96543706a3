#include "index/index_shards.h"

#include <random>

#include "base/fail.h"
#include "base/limits.h"
#include "base/skip_log.h"
#include "base/threads.h"
#include "index/index_cache.h"
#include "index/indexer.h"
#include "index/locate.h"
#include "index/record_numbers.h"

namespace recordmill {
namespace {

constexpr Limit kMaxUnindexedBytes{"RECORDMILL_MAX_UNINDEXED_BYTES", 64 * kGiB};

std::string ShellWord(const std::string& text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

/// The command that builds the index that this open looks for.
std::string IndexCommand(const std::vector<std::string>& sources, const OpenOptions& options) {
  constexpr size_t kMostSources = 8;
  std::string command = "recordmill index";
  for (size_t i = 0; i < std::min(sources.size(), kMostSources); ++i) {
    command += " " + ShellWord(sources[i]);
  }
  if (sources.size() > kMostSources) command += " ...";
  const auto add = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) command += fmt::format(" {} {}", flag, ShellWord(value));
  };
  add("--split", options.split);
  add("--format", options.format);
  add("--payload", options.payload);
  for (const auto& [key, value] : options.options)
    add("--option", fmt::format("{}={}", key, value));
  add("--endpoint-url", options.storage.endpoint_url);
  add("--region", options.storage.region);
  if (options.storage.anonymous) command += " --anonymous";
  return command + " --part I/N -o " + (options.index.empty() ? "URL" : ShellWord(options.index));
}

void RefuseLongDownload(std::span<const Shard> shards, const IndexCache::Found& found,
                        const OpenOptions& options, const std::vector<std::string>& sources) {
  uint64_t bytes = 0;
  for (size_t i = 0; i < shards.size(); ++i) {
    if (!found[i] && shards[i].file->remote()) bytes += shards[i].file->size();
  }
  if (bytes <= kMaxUnindexedBytes.value()) return;
  Fail(Kind::kLimit, {},
       "{} of remote data has no index, and building one downloads all of it. Do that once: run "
       "`{}` for each I from 0 to N-1, on any machines, and then open the data with `index` set to "
       "the same folder. Or raise {}.",
       HumanBytes(bytes), IndexCommand(sources, options), kMaxUnindexedBytes.variable);
}

/// `recordmill index` knows of no features, so its indexes are taken wherever they will do.
void FindWithoutFeatures(std::span<const Shard> shards, const RecordReading& reading,
                         IndexCache::Found& found) {
  OpenOptions plain = reading.options;
  plain.features.clear();
  const std::string variant = reading.payload.IndexVariant(plain);
  if (variant == reading.IndexVariant()) return;
  IndexCache::Found others = IndexCache(reading.format, variant, plain).FindAll(shards);
  for (size_t i = 0; i < shards.size(); ++i) {
    std::optional<ShardIndex>& other = others[i];
    if (found[i] || !other || !other->damage.empty()) continue;
    if (reading.payload.ServesFeatures(other->findings)) found[i] = std::move(other);
  }
}

/// Adds to `found` the indexes of those shards that need no scan, because they store their offsets.
void LocateMissing(std::span<const Shard> shards, const RecordReading& reading,
                   IndexCache::Found& found) {
  if (!reading.may_locate || IndexCache::IsComplete(found)) return;
  ParallelFor(shards.size(), ThreadsForReading(shards[0].file->remote()), [&](size_t i) {
    if (!found[i]) found[i] = LocateFrames(shards[i], reading);
  });
}

/// Scans the shards whose indexes `found` lacks, and calls `keep` for each, on any thread.
void ScanMissing(std::span<const Shard> shards, const RecordReading& reading,
                 const IndexCache& cache, IndexCache::Found& found,
                 const std::function<void(const Shard&, ShardIndex&)>& keep) {
  const OpenOptions& options = reading.options;
  std::vector<size_t> missing;
  uint64_t total = 0;
  Parallelism threads = AvailableCores();
  for (size_t i = 0; i < shards.size(); ++i) {
    if (found[i]) continue;
    missing.push_back(i);
    total += shards[i].file->size();
    if (shards[i].file->remote()) threads = ThreadsForReading(true);
  }
  // Processes that start together take the shards in different orders, and so share the work.
  std::ranges::shuffle(missing, std::minstd_rand(std::random_device()()));

  // Where files are fewer than cores, each is spread over several.
  const int file_threads =
      CeilDiv(threads.count, static_cast<int>(std::max<size_t>(missing.size(), 1)));
  std::atomic<uint64_t> done = 0;
  const auto build = [&](size_t task) {
    const Shard& shard = shards[missing[task]];
    const std::shared_ptr<const File>& file = shard.file;
    std::optional<ShardIndex>& index = found[missing[task]];
    index = cache.Find(shard);  // Another process may have stored it by now.
    if (index) {
      done += file->size();
      return;
    }
    if (cache.enabled()) file->AwaitStableVersion();
    try {
      index = ScanShard(shard, reading, options.on_error == OnError::kSkip, &done, file_threads);
    } catch (const std::bad_alloc&) {
      Fail(Kind::kLimit, {file->path()}, "out of memory while indexing");
    }
    // A short file is read whole with its head, and nothing has confirmed that read yet.
    ConfirmRemoteVersion(*file);
    keep(shard, *index);
  };
  std::function<void()> tick;
  if (options.progress && total > 0) {
    tick = [&] { options.progress("indexing", std::min(done.load(), total - 1), total); };
    tick();
  }
  ParallelFor(missing.size(), threads, build, tick);
  if (tick) options.progress("indexing", total, total);
}

}  // namespace

std::vector<ShardIndex> IndexShards(std::span<const Shard> shards, const RecordReading& reading,
                                    const std::vector<std::string>& sources) {
  const IndexCache cache(reading.format, reading.IndexVariant(), reading.options);
  // Stored offsets come before the cache, so that a fingerprint never depends on what is cached.
  // With a survey they can wait: a shard that has a cached index then could not be located.
  IndexCache::Found found(shards.size());
  if (!reading.needs_survey) LocateMissing(shards, reading, found);
  if (!IndexCache::IsComplete(found)) {
    IndexCache::Found cached = cache.FindAll(shards);
    for (size_t i = 0; i < shards.size(); ++i) {
      if (!found[i]) found[i] = std::move(cached[i]);
    }
  }
  if (!IndexCache::IsComplete(found)) FindWithoutFeatures(shards, reading, found);
  if (reading.needs_survey) LocateMissing(shards, reading, found);
  if (!sources.empty()) RefuseLongDownload(shards, found, reading.options, sources);
  const bool complete = IndexCache::IsComplete(found);
  ScanMissing(shards, reading, cache, found, [&](const Shard& shard, ShardIndex& index) {
    // The stored copy is preferred because it leaves the chunk maps on disk.
    if (!cache.Store(shard, index) || cache.remote()) return;
    if (auto stored = cache.Find(shard)) index = *std::move(stored);
  });
  if (!complete) cache.Conclude(shards);

  std::vector<ShardIndex> indexes;
  indexes.reserve(found.size());
  for (std::optional<ShardIndex>& index : found) indexes.push_back(*std::move(index));
  return indexes;
}

int64_t StoreIndexes(std::span<const Shard> share, std::span<const Shard> all,
                     const RecordReading& reading, SkipLog& skip_log) {
  const IndexCache cache(reading.format, reading.IndexVariant(), reading.options);
  IndexCache::Found found(share.size());
  LocateMissing(share, reading, found);
  ScanMissing(share, reading, cache, found, [&](const Shard& shard, ShardIndex& index) {
    cache.StoreOrFail(shard, index);
    index = {.rows = index.rows, .damage = std::move(index.damage)};
  });
  // Each part stores before it looks, so the last to end sees them all.
  cache.Conclude(all);
  int64_t rows = 0;
  for (size_t i = 0; i < share.size(); ++i) {
    rows += found[i]->rows;
    for (const Damage& damage : PlacedDamage(*found[i], share[i].path)) {
      if (!IsOpenEnd(reading.format, damage)) skip_log.Report(damage);
    }
  }
  return rows;
}

}  // namespace recordmill
