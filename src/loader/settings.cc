#include "loader/settings.h"

#include <bit>
#include <numeric>

#include "base/fail.h"
#include "base/machine.h"
#include "order/schedule.h"

namespace recordmill {
namespace {

/// In order version 1, the default window holds at least this many chunks.
constexpr uint64_t kVersion1WindowChunks = 32;
/// The windows of all lanes together mix badly with fewer chunks than this.
constexpr uint64_t kFewChunks = 16;
/// With more lanes, their windows together mix well enough in larger pieces.
constexpr int64_t kFewLanes = 8;

int64_t LanesOf(const LoaderOptions& options) { return options.lanes.value_or(options.world_size); }

/// The size of all tables that are drawn from.
uint64_t TotalBytes(const Population& population) {
  uint64_t bytes = 0;
  for (size_t table = 0; table < population.tables.size(); ++table) {
    const bool drawn = population.weights.empty() || population.weights[table] > 0;
    if (drawn) bytes += population.tables[table]->total_bytes();
  }
  return bytes;
}

/// A lane that starts inside a chain has to decode that from its start. Returns whether it warned.
bool WarnOfLongChains(const std::vector<const ChunkTable*>& tables, int64_t lanes) {
  double repeated = 0;
  double total = 0;
  for (const ChunkTable* table : tables) {
    const auto table_bytes = static_cast<double>(table->total_bytes());
    total += table_bytes;
    for (int64_t chunk = 0; table->has_chains() && chunk < table->size();) {
      const Chain chain = table->ChainOf(chunk);
      double bytes = 0;
      for (; chunk + 1 < chain.end; ++chunk) bytes += static_cast<double>(table->bytes(chunk));
      chunk = chain.end;
      // Each boundary between two lanes falls into this chain with the probability of its share of
      // the table, and then up to all but its last chunk is decoded twice.
      repeated += static_cast<double>(lanes - 1) * bytes / table_bytes * bytes;
    }
  }
  if (repeated <= 0.3 * total) return false;
  Warn(fmt::format(
      "a zstd frame can be decoded only from its start, and there are too few of them for {} "
      "ranks, so an epoch may decode the data up to {:.1f} times; use several files per rank, or "
      "rewrite them in small frames with `recordmill convert`",
      lanes, 1 + repeated / total));
  return true;
}

/// Warns if this number of lanes makes the ranks read data several times, or shuffle it badly.
void WarnOfLanes(const Population& population, const LoaderOptions& options, uint64_t window) {
  const int64_t lanes = LanesOf(options);
  if (lanes % options.world_size != 0) {
    Warn(fmt::format(
        "lanes={} is not a multiple of world_size={}, so the ranks together read the data about {} "
        "times",
        lanes, options.world_size, options.world_size / std::gcd(lanes, options.world_size)));
  }
  const std::vector<uint64_t> windows = WindowsOfTables(population, window, options.order);
  std::vector<const ChunkTable*> cut;  // Those that are not one permutation over all lanes.
  int64_t chunks = 0;
  for (size_t table = 0; table < windows.size(); ++table) {
    if (options.shuffle && windows[table] == kWholeData) continue;
    cut.push_back(population.tables[table]);
    chunks += cut.back()->size();
  }
  if (WarnOfLongChains(cut, lanes) || !options.shuffle) return;
  if (lanes > 1 && chunks > 0 && chunks < 4 * lanes) {
    Warn(fmt::format(
        "{} chunks make fewer than 4 a lane for {} lanes, so a rank's records are mostly "
        "neighbours; window=\"all\" shuffles fully",
        chunks, lanes));
  }
}

/// A window's size, and the size that it would have with enough memory.
struct CappedWindow {
  uint64_t bytes;
  uint64_t wanted;
};

CappedWindow Version1Window(const Population& population, const LoaderOptions& options) {
  uint64_t window = kDefaultWindowBytes;
  uint64_t largest_lane = 0;
  for (const ChunkTable* table : population.tables) {
    const uint64_t chunks = std::max<int64_t>(table->size(), 1);
    window = std::max(window, kVersion1WindowChunks * table->total_bytes() / chunks);
    largest_lane = std::max<uint64_t>(largest_lane, table->total_bytes() / LanesOf(options));
  }
  window = options.window.value_or(window);
  if (!options.shuffle || window == kWholeData || !options.memory) return {window, window};
  const int64_t cursors = LanesPerRank(LanesOf(options), options) * std::ssize(population.tables);
  const uint64_t room = *options.memory / cursors;
  if (largest_lane <= std::min(window, room) || window <= room / 2) return {window, window};
  return {std::max<uint64_t>(room / 2, 1), window};
}

CappedWindow Version2Window(const Population& population, const LoaderOptions& options) {
  const uint64_t wanted = options.window.value_or(kDefaultWindowBytes);
  if (wanted == kWholeData || (options.window && !options.memory)) return {wanted, wanted};
  // The windows take 3/4 of `memory`, which leaves a quarter for batches. By default they take up
  // to half of the rank's share, rounded so that machines of about one size give one order.
  const uint64_t room = options.memory ? *options.memory / 4 * 3
                                       : std::bit_floor(ShareOfRank(options.world_size).memory / 2);
  // Data that is one window needs no room for a second.
  const uint64_t total = TotalBytes(population);
  if (total <= std::min(wanted, room)) return {wanted, wanted};
  const uint64_t half = room / 2 / LanesPerRank(LanesOf(options), options);
  return {std::clamp<uint64_t>(half, 1, wanted), wanted};
}

void WarnOfSmallWindow(const Population& population, const LoaderOptions& options,
                       const CappedWindow& window) {
  const uint64_t total = TotalBytes(population);
  if (window.bytes < window.wanted) {
    if (options.order > 1 && total / LanesOf(options) <= window.bytes) return;
    const std::string cause = options.memory ? "memory=" + HumanBytes(*options.memory)
                                             : "this rank's share of the machine's memory";
    Warn(fmt::format("{} caps the shuffle window at {} instead of {}, so records mix less{}", cause,
                     HumanBytes(window.bytes), HumanBytes(window.wanted),
                     options.memory ? "" : "; set `memory` to choose for yourself"));
    return;
  }
  if (options.order == 1 || options.window || total <= 2 * window.bytes) return;
  int64_t chunks = 0;
  for (const ChunkTable* table : population.tables) chunks += table->size();
  const uint64_t chunk_bytes = total / chunks;
  if (window.bytes * LanesOf(options) >= kFewChunks * chunk_bytes) return;
  Warn(fmt::format(
      "this data can be read only in chunks of about {}, so the shuffle window of {} holds few and "
      "neighbouring records stay together; raise `window`, or write smaller pages or row groups",
      HumanBytes(chunk_bytes), HumanBytes(window.bytes)));
}

}  // namespace

void CheckLoaderOptions(const LoaderOptions& options) {
  const auto require = [](std::string_view name, int64_t value, int64_t most) {
    if (value < 1) WrongCall("{} must be at least 1, not {}", name, value);
    if (value > most) WrongCall("{} must be at most {}, not {}", name, most, value);
  };
  if (!options.max_tokens || options.batch_size != 0)
    require("batch_size", options.batch_size, INT32_MAX);
  require("world_size", options.world_size, kMostRanks);
  require("lanes", options.lanes.value_or(1), kMostRanks);
  require("order", options.order, kNewestOrder);
  require("threads", options.threads.value_or(1), 1024);
  require("max_tokens", options.max_tokens.value_or(1), INT32_MAX);
  if (options.window == 0U) WrongCall("window must be a number of bytes above 0, or \"all\"");
  if (options.memory == 0U) WrongCall("memory must be a number of bytes above 0");
  if (options.rank < 0 || options.rank >= options.world_size) {
    WrongCall("rank must be from 0 to {} when world_size is {}, not {}", options.world_size - 1,
              options.world_size, options.rank);
  }
  if (options.max_tokens && options.length.empty())
    WrongCall("max_tokens needs `length`, the column to measure");
  if (!options.max_tokens && !options.length.empty())
    WrongCall("length is the column that max_tokens measures; give that too");
  if (options.max_tokens && options.last != Last::kKeep)
    WrongCall("token batches have no partial step, so `last` must be \"keep\"");
}

int64_t LanesPerRank(int64_t lanes, const LoaderOptions& options) {
  return lanes / std::gcd(lanes, options.world_size);
}

ChunkRules ChooseRules(const LoaderData& data, const LoaderOptions& options) {
  const uint64_t window = Version2Window(data.population, options).bytes;
  // In stored order, all that is held is a chunk or two of each table.
  const uint64_t held = options.shuffle
                            ? TotalBytes(data.population)
                            : std::reduce(data.largest_chunks.begin(), data.largest_chunks.end());
  if (held <= window) return ChunkRules::kLargePieces;
  return LanesOf(options) <= kFewLanes ? ChunkRules::kSmallPieces : ChunkRules::kSmallIndexedPieces;
}

uint64_t ChooseWindow(const Population& population, const LoaderOptions& options) {
  const CappedWindow window = options.order == 1 ? Version1Window(population, options)
                                                 : Version2Window(population, options);
  WarnOfLanes(population, options, window.bytes);
  if (options.shuffle) WarnOfSmallWindow(population, options, window);
  return window.bytes;
}

}  // namespace recordmill
