#pragma once

#include <arrow/record_batch.h>

#include <functional>
#include <span>
#include <vector>

#include "base/fail.h"
#include "base/interruptible.h"
#include "columns/types.h"
#include "contracts/source.h"

namespace recordmill {

/// A batch, and which of the rows asked for are not in it.
struct Gathered {
  BatchPtr batch;
  std::vector<size_t> lost{};  ///< Ascending.

  /// Calls visit(row in the batch, row among those asked for).
  template <typename Visit>
  void ForEachRow(Visit&& visit) const {
    auto next_lost = lost.begin();
    for (int64_t row = 0, asked = 0; row < batch->num_rows(); ++asked) {
      CheckInterruptAt(asked);
      if (next_lost != lost.end() && *next_lost == static_cast<size_t>(asked)) {
        ++next_lost;
      } else {
        visit(row++, asked);
      }
    }
  }
};

/// Calls `decode` with all of `count` rows and, if that throws BadRow, with those that are sound.
/// `on_bad` hears of each other row, in order, and throws if it will not do without it. Rows for
/// which `known_lost` holds by then are left out untried.
Gathered DecodeSoundRows(size_t count,
                         const std::function<BatchPtr(std::span<const size_t>)>& decode,
                         const std::function<void(const BadRow&)>& on_bad,
                         const std::function<bool(size_t)>& known_lost = {});

/// Gathers `picks`, of which `refs` are the loaded form. A damaged row is thrown as an Error with
/// its place, or left out if `may_skip` and the source's log allow.
Gathered GatherRows(const Source& source, std::span<const Pick> picks, std::span<const RowRef> refs,
                    bool may_skip = true);

/// `bad`, with the place of its row unless it has a range.
Damage DamageOf(const Source& source, const Pick& pick, const BadRow& bad);

/// What has been left out of any of its data sets so far, by file and offset.
std::vector<Damage> SkippedIn(const Source& source);

/// The average weight of a row; 1 at least.
uint64_t StoredRowBytes(const ChunkTable& chunks);

/// Whether a row can be read alone, with no request and little more than its own bytes.
bool ReadsRowsAlone(const Source& source);
/// Whether its rows are also so large that reading many in one call would gain little.
bool ReadsRowsAtFullSpeed(const Source& source);

/// Whether ResolvePicks() loads the whole chunk for this many of its rows.
bool WorthLoadingWhole(const Source& source, int64_t chunk, size_t wanted);

/// Finds a whole chunk for ResolvePicks(); `cached_only` asks for null rather than a load.
using ChunkFetcher = std::function<ChunkPtr(int64_t chunk, bool cached_only)>;

/// Stands in for WorthLoadingWhole().
using WholeChunkRule = std::function<bool(int64_t chunk, size_t wanted)>;

/// Loads what `picks` need, visiting each chunk once, and fills in each ref whose chunk is null.
/// The refs last as long as the chunks returned, which are in order.
std::vector<ChunkPtr> ResolvePicks(const Source& source, std::span<const Pick> picks,
                                   std::span<RowRef> refs, const ChunkFetcher& fetch = {},
                                   const WholeChunkRule& load_whole = {});

/// Any rows, in the order given, with memory for the result and a few chunks. `chances` is empty,
/// or has each pick's RowRef::chance.
Gathered ReadRows(const Source& source, std::span<const Pick> picks, bool may_skip = true,
                  const ChunkFetcher& fetch = {}, std::span<const uint64_t> chances = {});

/// Loads and gathers any rows, for a Source that reads another inside its own Gather(). Throws
/// BadRow, with the row's place.
BatchPtr GatherPicks(const Source& source, std::span<const Pick> picks,
                     const ChunkFetcher& fetch = {}, std::span<const uint64_t> chances = {});

/// Each row's RowRef::chance.
std::vector<uint64_t> ChancesOf(std::span<const RowRef> rows);

/// Every row of a chunk.
std::vector<Pick> PicksOf(const ChunkTable& chunks, int64_t chunk);

/// Decodes every chunk, on all cores, and calls visit(first row, rows) for each in order, on the
/// caller's thread. Where ReadCosts::gather_reads, one call may have the rows of several chunks.
void ScanChunks(const Source& source, const std::function<void(int64_t, const Gathered&)>& visit);

}  // namespace recordmill
