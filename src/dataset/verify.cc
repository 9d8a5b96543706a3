#include "dataset/verify.h"

#include <arrow/type.h>

#include "base/skip_log.h"
#include "base/threads.h"
#include "codecs/zstd_input.h"
#include "dataset/open.h"
#include "dataset/parts.h"
#include "index/pieces.h"
#include "layouts/find_layout.h"
#include "source/gather.h"

namespace recordmill {
namespace {

// Decoded rows can be far larger than stored ones, as images are.
constexpr uint64_t kDecodedAtOnce = 256 * kKiB;
// So can rows that each lack most of very many columns.
constexpr int kValuesAtOnce = 1 << 21;
constexpr uint64_t kLeastPiece = 8 * kMiB;

int64_t CountSoundRows(const Source& source, int64_t chunk) {
  const ChunkPtr loaded = source.Load(chunk);
  const int64_t rows = source.chunks().rows(chunk);
  const int64_t step =
      std::min<int64_t>(CeilDiv<uint64_t>(rows, source.chunks().bytes(chunk) / kDecodedAtOnce + 1),
                        CeilDiv(kValuesAtOnce, source.schema()->num_fields() + 1));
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
  if (source.vouched()) return source.num_rows();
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
  ParallelFor(chunks.size(), ThreadsForReading(source.remote()), count, tick);
  if (tick) progress("decoding", total, total);
  return sound;
}

/// If there are too few files to keep the cores busy, verifies them in pieces and returns the
/// number of rows. Returns nullopt at any damage, which a pass over whole files then has to locate,
/// since offsets within a piece would mean nothing to the user.
std::optional<int64_t> CountInPieces(const Layout& layout, OpenOptions options, uint64_t bytes) {
  const RecordFormat* format = layout.format->records();
  const int threads = ThreadsForReading(layout.shards[0].file->remote()).count;
  if (format == nullptr || !format->traits().divisible || threads == 1) return std::nullopt;
  options.on_error = OnError::kRaise;
  options.cache_index = false;
  const uint64_t size = std::max(kLeastPiece, bytes / threads);
  Layout cut = layout;
  cut.shards.clear();
  cut.ranges.reset();
  std::vector<size_t> owners;
  try {
    for (size_t i = 0; i < layout.shards.size(); ++i) {
      for (auto& piece : CutIntoPieces(layout.shards[i], *format, options, size)) {
        Shard& shard = cut.shards.emplace_back(layout.shards[i]);
        shard.file = std::move(piece);
        shard.rows.reset();
        shard.partition.clear();
        owners.push_back(i);
      }
    }
    if (cut.shards.size() == layout.shards.size()) return std::nullopt;
    const SourcePtr source = OpenLayout(cut, options, MakeSkipLog(options));
    const Description found = source->Describe();
    std::vector<int64_t> rows(layout.shards.size());
    for (size_t i = 0; i < owners.size(); ++i) rows[owners[i]] += found.shards[i].records;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (layout.shards[i].rows.value_or(rows[i]) != rows[i]) return std::nullopt;
    }
    return CountSoundRows(*source, options.progress);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool HaveChecksums(const Layout& layout, const OpenOptions& options, const Source& source) {
  if (ChecksumsInUse(*layout.format, options)) {
    return std::ranges::all_of(
        layout.shards, [&](const Shard& shard) { return layout.format->HasChecksums(shard); });
  }
  // Compression around a whole file brings a checksum of its own, in most codecs.
  const std::vector<ShardSummary> shards = source.Describe().shards;
  for (size_t i = 0; i < shards.size(); ++i) {
    const Shard& shard = layout.shards[i];
    // A format without checksums in its records may still have a digest of the file.
    if (!layout.format->traits().checksums && layout.format->HasChecksums(shard)) continue;
    const std::string& codec = shards[i].compression;
    if (codec == "none" || codec == "brotli" || codec == "snappy") return false;
    if (codec == "zstd" && !HasZstdChecksum(AsBytes(ReadHead(*shard.file, kKiB)))) return false;
  }
  return true;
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
  for (const Shard& shard : layout.shards) found.bytes += shard.file->size();
  if (const auto records = CountInPieces(layout, options, found.bytes)) {
    found.records = *records;
    found.checksums = ChecksumsInUse(*layout.format, options);
    return found;
  }
  const SourcePtr source = OpenToInspect(layout, options);
  found.records = CountSoundRows(*source, options.progress);
  found.checksums = HaveChecksums(layout, options, *source);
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
