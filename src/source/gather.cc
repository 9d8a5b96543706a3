#include "source/gather.h"

#include <arrow/record_batch.h>

#include <numeric>
#include <set>

#include "base/activity.h"
#include "base/skip_log.h"
#include "base/threads.h"
#include "columns/take.h"
#include "columns/value_bytes.h"

namespace recordmill {
namespace {

/// How much of whole chunks one call holds at a time.
constexpr uint64_t kLoadedAtOnce = 32 * kMiB;

/// Records this close together share a read, which holds the bytes between them too.
constexpr uint64_t kNearbyBytes = 4 * kKiB;
/// The memory for the rows that one step of a scan gathers, where each step may read all files.
constexpr uint64_t kScannedAtOnce = 64 * kMiB;

std::vector<size_t> Indices(size_t count) {
  std::vector<size_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

template <typename T>
std::vector<T> Choose(std::span<const T> items, std::span<const size_t> indices) {
  std::vector<T> chosen;
  chosen.reserve(indices.size());
  for (const size_t i : indices) chosen.push_back(items[i]);
  return chosen;
}

/// Sorts `indices` by their picks, and returns where each chunk's run starts, and the end.
std::vector<size_t> GroupByChunk(std::span<const Pick> picks, std::vector<size_t>& indices) {
  const auto pick_of = [&](size_t i) { return picks[i]; };
  if (!std::ranges::is_sorted(indices, {}, pick_of)) SortInterruptibly(indices, pick_of);
  std::vector<size_t> starts;
  for (size_t i = 0; i < indices.size(); ++i) {
    CheckInterruptAt(i);
    if (i == 0 || picks[indices[i]].chunk != picks[indices[i - 1]].chunk) starts.push_back(i);
  }
  starts.push_back(indices.size());
  return starts;
}

/// Refs for ResolvePicks() to fill in, with the chances of `members` if there are any.
std::vector<RowRef> OpenRefs(std::span<const size_t> members, std::span<const uint64_t> chances) {
  std::vector<RowRef> refs(members.size(), RowRef{nullptr, 0});
  for (size_t i = 0; i < members.size() && !chances.empty(); ++i) {
    refs[i].chance = chances[members[i]];
  }
  return refs;
}

Gathered ReadAtOnce(const Source& source, std::span<const Pick> picks, std::vector<RowRef> refs,
                    bool may_skip, const ChunkFetcher& fetch) {
  const std::vector<ChunkPtr> held = ResolvePicks(source, picks, refs, fetch);
  return GatherRows(source, picks, refs, may_skip);
}

/// The memory that loading some rows of a chunk may take beyond those rows themselves.
uint64_t BytesHeldFor(const Source& source, int64_t chunk, size_t wanted) {
  const uint64_t bytes = source.chunks().bytes(chunk);
  const bool nearby = bytes <= 4 * kNearbyBytes * wanted;
  return nearby || WorthLoadingWhole(source, chunk, wanted) ? bytes : 0;
}

/// Calls `read` for groups of picks whose chunks fit in memory together, and joins the results.
Gathered ReadInParts(const Source& source, std::span<const Pick> picks,
                     const std::function<Gathered(std::span<const size_t>)>& read) {
  std::vector<size_t> order = Indices(picks.size());
  const std::vector<size_t> starts = GroupByChunk(picks, order);
  std::vector<size_t> cuts{0};
  uint64_t held = 0;
  for (size_t group = 0; group + 1 < starts.size(); ++group) {
    if (held >= kLoadedAtOnce) {
      cuts.push_back(starts[group]);
      held = 0;
    }
    const int64_t chunk = picks[order[starts[group]]].chunk;
    held += BytesHeldFor(source, chunk, starts[group + 1] - starts[group]);
  }
  if (cuts.size() == 1 || source.costs().empty_chunks) return read(Indices(picks.size()));

  // Too many chunks to hold: decode a few at a time, and then put the rows in order.
  cuts.push_back(order.size());
  std::vector<Gathered> parts(cuts.size() - 1);
  std::vector<RowOf> places(picks.size(), RowOf{-1, 0});
  constexpr int kMostThreads = 8;
  const int threads = CheckCancelled() ? 1 : std::min(AvailableCores(), kMostThreads);
  ParallelFor(parts.size(), threads, [&](size_t part) {
    const auto members = std::span(order).subspan(cuts[part], cuts[part + 1] - cuts[part]);
    parts[part] = read(members);
    parts[part].ForEachRow([&](int64_t row, int64_t asked) {
      places[members[asked]] = {static_cast<int32_t>(part), row};
    });
  });
  Gathered out;
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i].part < 0) out.lost.push_back(i);
  }
  std::erase_if(places, [](const RowOf& place) { return place.part < 0; });
  std::vector<const arrow::RecordBatch*> batches;
  for (const Gathered& part : parts) batches.push_back(part.batch.get());
  out.batch = TakeRows(source.schema(), batches, places);
  return out;
}

/// ScanChunks() in as few calls of Gather() as memory allows.
void ScanInBulk(const Source& source, const std::function<void(int64_t, const Gathered&)>& visit) {
  constexpr uint64_t kBookkeeping = 128;  // Bytes per row.
  const ChunkTable& chunks = source.chunks();
  uint64_t most_rows = 1;  // The first chunk shows how large the selected columns are.
  for (int64_t chunk = 0; chunk < chunks.size();) {
    const int64_t first_row = chunks.first_row(chunk);
    std::vector<Pick> picks;
    while (chunk < chunks.size() && picks.size() < most_rows) {
      std::ranges::copy(PicksOf(chunks, chunk++), std::back_inserter(picks));
    }
    const Gathered rows = ReadRows(source, picks);
    const uint64_t row_bytes = ValueBytes(*rows.batch) / picks.size() + kBookkeeping;
    most_rows = std::max<uint64_t>(kScannedAtOnce / row_bytes, 1);
    visit(first_row, rows);
  }
}

}  // namespace

Damage DamageOf(const Source& source, const Pick& pick, const BadRow& bad) {
  if (bad.range) return *bad.range;
  const RowLocation at = source.Locate(source.chunks().first_row(pick.chunk) + pick.row);
  return {bad.kind(), {at.file, at.offset, at.record}, at.size, 1, bad.what()};
}

std::vector<Damage> SkippedIn(const Source& source) {
  const auto all = SkipLog::ForInspection(std::nullopt);
  for (const auto& log : source.provenance().skip_logs) {
    for (const Damage& damage : log->entries()) all->Tolerate(damage);
  }
  return all->entries();
}

uint64_t StoredRowBytes(const ChunkTable& chunks) {
  return std::max<uint64_t>(chunks.total_bytes() / std::max<int64_t>(chunks.num_rows(), 1), 1);
}

bool ReadsRowsAlone(const Source& source) {
  const ChunkTable& chunks = source.chunks();
  return chunks.size() > 0 && source.CanLoadRows(0) && !source.remote() &&
         source.costs().page_bytes <= 4 * StoredRowBytes(chunks) + 16 * kKiB;
}

bool ReadsRowsAtFullSpeed(const Source& source) {
  return ReadsRowsAlone(source) && StoredRowBytes(source.chunks()) >= kNearbyBytes;
}

bool WorthLoadingWhole(const Source& source, int64_t chunk, size_t wanted) {
  return !source.CanLoadRows(chunk) ||
         static_cast<int64_t>(wanted) * 2 > source.chunks().rows(chunk);
}

Gathered DecodeSoundRows(size_t count,
                         const std::function<BatchPtr(std::span<const size_t>)>& decode,
                         const std::function<void(const BadRow&)>& on_bad,
                         const std::function<bool(size_t)>& known_lost) {
  const std::vector<size_t> all = Indices(count);
  std::optional<BadRow> first;
  try {
    return {decode(all)};
  } catch (const BadRow& bad) {
    first = bad;
  }
  // Most often that is the only bad row, and one more call decodes the others.
  Gathered out;
  std::vector<size_t> others = all;
  std::erase(others, first->row);
  try {
    out.batch = decode(others);
  } catch (const BadRow&) {
    out.batch = nullptr;
  }
  if (out.batch) {
    on_bad(*first);
    out.lost.push_back(first->row);
    return out;
  }

  // Trying each row alone is linear however many are bad, and meets them in order.
  std::vector<size_t> sound;
  for (const size_t& row : all) {
    CheckInterrupt();
    if (known_lost && known_lost(row)) {
      out.lost.push_back(row);
      continue;
    }
    try {
      if (row == first->row) throw BadRow(*first);
      decode({&row, 1});
      sound.push_back(row);
    } catch (BadRow& bad) {
      bad.row = row;
      on_bad(bad);
      out.lost.push_back(row);
    }
  }
  try {
    out.batch = decode(sound);
  } catch (const BadRow& bad) {
    throw Error(bad.kind(), {}, bad.what());
  }
  return out;
}

Gathered GatherRows(const Source& source, std::span<const Pick> picks, std::span<const RowRef> refs,
                    bool may_skip) {
  const auto decode = [&](std::span<const size_t> rows) {
    return rows.size() == refs.size() ? source.Gather(refs) : source.Gather(Choose(refs, rows));
  };
  std::set<const Chunk*> lost_chunks;
  const auto on_bad = [&](const BadRow& bad) {
    const Damage damage = DamageOf(source, picks[bad.row], bad);
    if (!may_skip) throw damage.ToError();
    source.SkipLogOf(picks[bad.row].chunk).Report(damage);
    if (refs[bad.row].chunk->lost()) lost_chunks.insert(refs[bad.row].chunk);
  };
  return DecodeSoundRows(refs.size(), decode, on_bad,
                         [&](size_t row) { return lost_chunks.contains(refs[row].chunk); });
}

std::vector<ChunkPtr> ResolvePicks(const Source& source, std::span<const Pick> picks,
                                   std::span<RowRef> refs, const ChunkFetcher& fetch,
                                   const WholeChunkRule& load_whole) {
  const ActivityScope reading(Activity::kReading);
  std::vector<size_t> open;
  for (size_t i = 0; i < refs.size(); ++i) {
    if (refs[i].chunk == nullptr) open.push_back(i);
  }
  const std::vector<size_t> starts = GroupByChunk(picks, open);
  std::vector<ChunkPtr> held(starts.size() - 1);
  ParallelFor(held.size(), source.remote() ? kRemoteThreads : 1, [&](size_t group) {
    const auto members = std::span(open).subspan(starts[group], starts[group + 1] - starts[group]);
    const int64_t chunk = picks[members[0]].chunk;
    const bool whole = load_whole ? load_whole(chunk, members.size())
                                  : WorthLoadingWhole(source, chunk, members.size());
    ChunkPtr& loaded = held[group];
    if (fetch) loaded = fetch(chunk, !whole);
    if (!loaded && whole) loaded = source.Load(chunk);
    if (!loaded) {
      std::vector<int64_t> rows;
      for (const size_t i : members) {
        if (rows.empty() || rows.back() != picks[i].row) rows.push_back(picks[i].row);
      }
      loaded = source.LoadRows(chunk, rows);
    }
    for (const size_t i : members) refs[i] = {loaded.get(), picks[i].row, refs[i].chance};
  });
  return held;
}

Gathered ReadRows(const Source& source, std::span<const Pick> picks, bool may_skip,
                  const ChunkFetcher& fetch, std::span<const uint64_t> chances) {
  return ReadInParts(source, picks, [&](std::span<const size_t> members) {
    return ReadAtOnce(source, Choose(picks, members), OpenRefs(members, chances), may_skip, fetch);
  });
}

BatchPtr GatherPicks(const Source& source, std::span<const Pick> picks, const ChunkFetcher& fetch,
                     std::span<const uint64_t> chances) {
  return ReadInParts(source, picks,
                     [&](std::span<const size_t> members) {
                       const std::vector<Pick> chosen = Choose(picks, members);
                       std::vector<RowRef> refs = OpenRefs(members, chances);
                       const std::vector<ChunkPtr> held = ResolvePicks(source, chosen, refs, fetch);
                       try {
                         return Gathered{source.Gather(refs)};
                       } catch (const BadRow& bad) {
                         throw BadRow(members[bad.row], DamageOf(source, chosen[bad.row], bad));
                       }
                     })
      .batch;
}

std::vector<uint64_t> ChancesOf(std::span<const RowRef> rows) {
  std::vector<uint64_t> chances(rows.size());
  std::ranges::transform(rows, chances.begin(), &RowRef::chance);
  return chances;
}

std::vector<Pick> PicksOf(const ChunkTable& chunks, int64_t chunk) {
  std::vector<Pick> picks(chunks.rows(chunk));
  for (size_t row = 0; row < picks.size(); ++row) picks[row] = {chunk, static_cast<int64_t>(row)};
  return picks;
}

void ScanChunks(const Source& source, const std::function<void(int64_t, const Gathered&)>& visit) {
  if (source.costs().gather_reads) return ScanInBulk(source, visit);
  const ChunkTable& chunks = source.chunks();
  const int threads = AvailableCores();
  for (int64_t first = 0, end = 0; first < chunks.size(); first = end) {
    for (uint64_t bytes = 0;
         end < chunks.size() && (bytes < kLoadedAtOnce || end - first < threads); ++end) {
      bytes += chunks.bytes(end);
    }
    std::vector<Gathered> parts(end - first);
    ParallelFor(parts.size(), threads, [&](size_t i) {
      const std::vector<Pick> picks = PicksOf(chunks, first + static_cast<int64_t>(i));
      parts[i] = ReadAtOnce(source, picks, std::vector(picks.size(), RowRef{nullptr, 0}), true, {});
    });
    for (int64_t chunk = first; chunk < end; ++chunk) {
      CheckInterrupt();
      visit(chunks.first_row(chunk), parts[chunk - first]);
    }
  }
}

}  // namespace recordmill
