#include "loader/settings.h"

#include <arrow/type.h>
#include <unistd.h>

#include <numeric>

#include "base/environment.h"
#include "base/fail.h"
#include "base/parse_number.h"
#include "base/threads.h"
#include "columns/types.h"

namespace recordmill {
namespace {

constexpr uint64_t kDefaultWindowBytes = 256 * kMiB;
constexpr uint64_t kDefaultWindowChunks = 32;
constexpr uint64_t kMostReadAhead = 128 * kMiB;
constexpr int kMostDefaultThreads = 16;
constexpr int kMostArraysATask = 8192;

/// How many lanes one rank reads side by side.
int64_t LanesARank(int64_t lanes, const LoaderOptions& options) {
  return lanes / std::gcd(lanes, options.world_size);
}

int64_t Cursors(const Population& population, int64_t lanes, const LoaderOptions& options) {
  return LanesARank(lanes, options) * std::ssize(population.tables);
}

/// As far as the types tell, with one item on each varying axis. Images are far larger than stored.
uint64_t DecodedRowBytes(const arrow::FieldVector& fields) {
  double row = 1;
  for (const auto& field : fields) {
    const TypePtr element = ElementType(field->type());
    double bytes = element->id() == arrow::Type::STRUCT
                       ? static_cast<double>(DecodedRowBytes(element->fields()))
                       : std::max(element->byte_width(), 0);
    for (const int64_t size : ShapeOf(field->type()))
      bytes *= static_cast<double>(std::max<int64_t>(size, 1));
    row += bytes;
  }
  return static_cast<uint64_t>(std::min<double>(row, 4 * kGiB));
}

/// The processes of this job on this machine, as torchrun tells them.
int LocalRanks() {
  return std::clamp(ParseNumber<int>(EnvironmentVariable("LOCAL_WORLD_SIZE")).value_or(1), 1, 4096);
}

/// A lane that starts inside a chain has to decode that from its start. Gives whether it warned.
bool WarnOfLongChains(const Population& population, int64_t lanes) {
  double repeated = 0;
  double total = 0;
  for (const ChunkTable* table : population.tables) {
    const auto table_bytes = static_cast<double>(table->total_bytes());
    total += table_bytes;
    for (int64_t chunk = 0; table->has_chains() && chunk < table->size();) {
      const Chain chain = table->ChainOf(chunk);
      double bytes = 0;
      for (; chunk + 1 < chain.end; ++chunk) bytes += static_cast<double>(table->bytes(chunk));
      ++chunk;
      // Each of the cuts between lanes falls into this chain by the chance of its share.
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

uint64_t ChooseWindow(const Population& population, const LoaderOptions& options) {
  const int64_t lanes = options.lanes.value_or(options.world_size);
  uint64_t window = kDefaultWindowBytes;
  uint64_t largest_lane = 0;
  int64_t chunks = 0;
  for (const ChunkTable* table : population.tables) {
    window = std::max(
        window, kDefaultWindowChunks * table->total_bytes() / std::max<int64_t>(table->size(), 1));
    largest_lane = std::max<uint64_t>(largest_lane, table->total_bytes() / lanes);
    chunks += table->size();
  }
  window = options.window.value_or(window);

  if (lanes % options.world_size != 0) {
    Warn(fmt::format(
        "lanes={} is no multiple of world_size={}, so the ranks together read the data about {} "
        "times",
        lanes, options.world_size, options.world_size / std::gcd(lanes, options.world_size)));
  }
  if (options.shuffle && window == kWholeData) return window;
  const bool warned = WarnOfLongChains(population, lanes);
  if (!options.shuffle) return window;
  if (!warned && lanes > 1 && chunks > 0 && chunks < 4 * lanes) {
    Warn(fmt::format(
        "{} chunks make fewer than 4 a lane for {} lanes, so a rank's records are mostly "
        "neighbours; window=\"all\" shuffles fully",
        chunks, lanes));
  }
  if (!options.memory) return window;
  const uint64_t room = *options.memory / Cursors(population, lanes, options);
  if (largest_lane <= std::min(window, room) || window <= room / 2) return window;
  const uint64_t capped = std::max<uint64_t>(room / 2, 1);
  Warn(fmt::format("memory={} caps the shuffle window at {} instead of {}, so records mix less",
                   HumanBytes(*options.memory), HumanBytes(capped), HumanBytes(window)));
  return capped;
}

Resources ChooseResources(const Source& source, const Population& population,
                          const LoaderOptions& options, const Bookmark& from) {
  const ChunkTable& chunks = source.chunks();
  const bool whole = options.shuffle && from.window == kWholeData;
  const bool singly = chunks.size() > 0 && source.CanLoadRows(0) && !source.remote();
  const uint64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / LocalRanks();
  const uint64_t memory =
      options.memory.value_or(whole && singly ? 2 * kDefaultWindowBytes : machine / 2);
  // Windows over the whole data share their chunks.
  const int64_t cursors =
      whole ? std::ssize(population.tables) : Cursors(population, from.cuts.back().lanes, options);

  Resources out;
  out.threads =
      options.threads.value_or(std::clamp(AvailableCores() / LocalRanks(), 1, kMostDefaultThreads));
  out.fetchers = source.remote() ? 32 : 0;
  out.budget.bytes_a_cursor = memory / cursors;
  // In file order each thread needs a chunk of its own to load.
  const uint64_t chunk_bytes = chunks.total_bytes() / std::max<int64_t>(chunks.size(), 1);
  out.budget.read_ahead =
      source.remote() ? kMostReadAhead
                      : std::min(std::max(chunk_bytes, 2 * kMiB) * out.threads, kMostReadAhead);
  const uint64_t row_bytes =
      std::max<uint64_t>(chunks.total_bytes() / std::max<int64_t>(chunks.num_rows(), 1),
                         DecodedRowBytes(source.schema()->fields()));
  // Small batches share a task, so that the threads meet less often.
  out.budget.task_rows = static_cast<int64_t>(std::clamp<uint64_t>(256 * kKiB / row_bytes, 1, 256));
  // But each column of each batch takes memory, even where the records lack it.
  const int64_t most_steps = CeilDiv(kMostArraysATask, source.schema()->num_fields() + 1);
  if (options.batch_size > 0) {
    out.budget.task_rows = std::min(out.budget.task_rows, most_steps * options.batch_size);
  }
  const uint64_t task_bytes = row_bytes * std::max(options.batch_size, out.budget.task_rows);
  out.depth = std::clamp<uint64_t>(options.memory.value_or(machine / 2) / 2 / task_bytes, 1,
                                   out.threads + 2);

  const uint64_t lane_bytes =
      whole ? chunks.total_bytes() : chunks.total_bytes() / from.cuts[0].lanes;
  const uint64_t window_bytes = std::min(from.window, lane_bytes);
  if (options.shuffle && !singly && window_bytes > out.budget.bytes_a_cursor) {
    Warn(fmt::format(
        "{} shuffle window(s) of {} do not fit in {} of memory, so each batch loads its chunks "
        "afresh, which is slow; raise `memory`",
        cursors, HumanBytes(window_bytes), HumanBytes(memory)));
  }
  return out;
}

}  // namespace recordmill
