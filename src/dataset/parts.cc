#include "dataset/parts.h"

#include "base/fail.h"
#include "base/skip_log.h"
#include "dataset/open.h"
#include "index/index_shards.h"
#include "layouts/find_layout.h"
#include "payloads/registry.h"

namespace recordmill {
namespace {

/// Which of `count` equal parts of `total` holds the middle of the `size` bytes at `offset`.
int64_t PartAt(uint64_t offset, uint64_t size, uint64_t total, int64_t count) {
  return static_cast<int64_t>(static_cast<unsigned __int128>(offset + size / 2) * count / total);
}

}  // namespace

void CheckPart(const Part& part) {
  if (part.index < 0 || part.index >= part.count) {
    WrongCall("there is no part {}/{}: the parts of N are 0/N to N-1/N", part.index, part.count);
  }
}

std::span<const Shard> ShardsOfPart(std::span<const Shard> shards, const Part& part) {
  CheckPart(part);
  const auto size_of = [](const Shard& shard) { return (shard.file ? shard.file->size() : 0) + 1; };
  uint64_t total = 0;
  for (const Shard& shard : shards) total += size_of(shard);
  size_t before = 0;
  size_t within = 0;
  for (uint64_t offset = 0; const Shard& shard : shards) {
    const int64_t owner = PartAt(offset, size_of(shard), total, part.count);
    before += owner < part.index ? 1 : 0;
    within += owner == part.index ? 1 : 0;
    offset += size_of(shard);
  }
  return shards.subspan(before, within);
}

IndexedPart IndexPart(const std::vector<std::string>& sources, const OpenOptions& options,
                      const Part& part) {
  CheckPart(part);
  const Layout layout = FindLayout(sources, options);
  RequireFiles(layout);
  const std::span<const Shard> share = ShardsOfPart(layout.shards, part);
  IndexedPart done{.files = std::ssize(share)};
  const std::shared_ptr<SkipLog> skip_log = MakeSkipLog(options);
  if (const RecordFormat* records = layout.format->records()) {
    const auto payload = ChoosePayload(*records, options);
    const RecordReading reading{*records, *payload, options, true, NeedsSurvey(layout, *payload)};
    done.records = StoreIndexes(share, layout.shards, reading, *skip_log);
  } else if (!share.empty()) {
    // These files hold their own index, so there is only that to check.
    const Layout own{.format = layout.format, .shards = {share.begin(), share.end()}};
    done.records = OpenLayout(own, options, skip_log)->num_rows();
  }
  done.skipped = skip_log->entries();
  return done;
}

std::vector<RowSpan> SplitByChunk(const Dataset& data, int64_t count) {
  if (count < 1) WrongCall("the number of runs must be at least 1, not {}", count);
  const ChunkTable& chunks = data.source()->chunks();
  std::vector<RowSpan> runs;
  uint64_t offset = 0;
  int64_t previous_owner = -1;
  for (int64_t chunk = 0; chunk < chunks.size(); ++chunk) {
    const int64_t owner = PartAt(offset, chunks.bytes(chunk), chunks.total_bytes(), count);
    if (owner != previous_owner) runs.push_back({.begin = chunks.first_row(chunk)});
    previous_owner = owner;
    runs.back().end = chunks.first_row(chunk + 1);
    runs.back().bytes += chunks.bytes(chunk);
    offset += chunks.bytes(chunk);
  }
  return runs;
}

}  // namespace recordmill
