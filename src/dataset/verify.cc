#include "dataset/verify.h"

#include "base/skip_log.h"
#include "base/threads.h"
#include "dataset/find_layout.h"
#include "dataset/open.h"
#include "dataset/parts.h"
#include "format/upkeep.h"
#include "source/gather.h"

namespace recordmill {
namespace {

// Decoded rows can be far larger than stored ones, as images are.
constexpr uint64_t kDecodedAtOnce = 256 * kKiB;

int64_t CountSoundRows(const Source& source, int64_t chunk) {
  const ChunkPtr loaded = source.Load(chunk);
  const int64_t rows = source.chunks().rows(chunk);
  const int64_t step = CeilDiv<uint64_t>(rows, source.chunks().bytes(chunk) / kDecodedAtOnce + 1);
  std::vector<Pick> picks;
  std::vector<RowRef> refs;
  int64_t sound = 0;
  for (int64_t first = 0; first < rows; first += step) {
    CheckInterrupt();
    picks.resize(std::min(step, rows - first));
    refs.resize(picks.size());
    for (int64_t i = 0; i < std::ssize(picks); ++i) {
      picks[i] = {chunk, first + i};
      refs[i] = {loaded.get(), first + i};
    }
    sound += GatherRows(source, picks, refs).batch->num_rows();
  }
  return sound;
}

int64_t CountSoundRows(const Source& source, const Progress& progress) {
  const ChunkTable& chunks = source.chunks();
  const uint64_t total = chunks.total_bytes();
  std::atomic<int64_t> sound = 0;
  std::atomic<uint64_t> done = 0;
  std::function<void()> tick;
  if (progress && total > 0) {
    tick = [&] { progress("decoding", std::min(done.load(), total - 1), total); };
  }
  const auto count = [&](size_t task) {
    const auto chunk = static_cast<int64_t>(task);
    sound += CountSoundRows(source, chunk);
    done += chunks.bytes(chunk);
  };
  ParallelFor(chunks.size(), std::max(AvailableCores(), source.remote() ? kRemoteThreads : 1),
              count, tick);
  if (tick) progress("decoding", total, total);
  return sound;
}

bool HaveChecksums(const Layout& layout, const Source& source) {
  if (const auto* optional = dynamic_cast<const OptionalChecksums*>(layout.format)) {
    return std::ranges::all_of(
        layout.shards, [&](const Shard& shard) { return optional->HasChecksums(shard.file); });
  }
  // Compression around a whole file brings a checksum of its own.
  return layout.format->traits().checksums ||
         std::ranges::count(source.Describe().shards, "none", &ShardSummary::compression) == 0;
}

}  // namespace

SourcePtr OpenToInspect(Layout layout, OpenOptions options) {
  layout.ranges.reset();
  options.on_error = OnError::kSkip;
  options.cache_index = false;
  return OpenLayout(layout, options, SkipLog::ForInspection(options.max_errors));
}

Verified VerifyLayout(const Layout& layout, const OpenOptions& options) {
  Verified found{.format = layout.format->traits().name, .files = std::ssize(layout.shards)};
  if (layout.shards.empty()) return found;
  const SourcePtr source = OpenToInspect(layout, options);
  for (const Shard& shard : layout.shards) found.bytes += shard.file->size();
  found.records =
      source->vouched() ? source->num_rows() : CountSoundRows(*source, options.progress);
  found.checksums = HaveChecksums(layout, *source);
  found.damage = source->skip_log()->entries();
  return found;
}

Verified Verify(const std::vector<std::string>& sources, const OpenOptions& options,
                const Part& part) {
  CheckPart(part);
  Layout layout = FindLayout(sources, options);
  RequireFiles(layout);
  const std::span<const Shard> share = ShardsOfPart(layout.shards, part);
  layout.shards = std::vector(share.begin(), share.end());
  return VerifyLayout(layout, options);
}

}  // namespace recordmill
