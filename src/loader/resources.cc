#include "loader/resources.h"

#include <arrow/type.h>

#include <numeric>

#include "base/machine.h"
#include "loader/settings.h"
#include "source/gather.h"

namespace recordmill {
namespace {

constexpr uint64_t kMostReadAhead = 128 * kMiB;
constexpr int kMostDefaultThreads = 16;
constexpr int kRemoteFetchers = 64;
constexpr int kMostArraysPerTask = 8192;
/// Records this large are read singly from a local disk even when shuffled. That costs no more
/// than reading them in chunks, and they reach the batch while still in the CPU's cache.
constexpr uint64_t kLargeRecord = 64 * kKiB;
/// Where a loader can do without holding its data, it takes no more than this by default.
constexpr uint64_t kModestMemory = 2 * kDefaultWindowBytes;
/// The chunks that ReadRows() holds at a time.
constexpr uint64_t kChunksOfARead = 32 * kMiB;
constexpr int64_t kMostRowsInBulk = int64_t{1} << 22;
/// Each source of a mixture is decoded by a call of its own, which is worth it for this many rows.
constexpr int64_t kRowsPerSource = 64;

/// Estimates a decoded row's size from the types, with one item on each varying axis. The stored
/// size is no guide for images, which grow a lot.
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

/// The memory that it takes to hold one table's windows.
struct WindowNeed {
  uint64_t bytes = 0;
  bool whole = false;  ///< Whether it is one window, which all lanes and passes share.
  /// Whether loading a window again would decode its files from their start.
  bool chained = false;
  bool large_records = false;  ///< Whether its rows are better read singly. `bytes` is then 0.
};

std::vector<WindowNeed> NeedsOf(const LoaderData& data, const LoaderOptions& options,
                                const Bookmark& from) {
  const Population& population = data.population;
  std::vector<uint64_t> windows = WindowsOfTables(population, from.window, options.order);
  // After a remix a table finishes its pass in the windows that it had, which may be larger.
  for (size_t table = 0; table < population.backlogs.size(); ++table) {
    for (const LaneSpan& span : population.backlogs[table].spans) {
      windows[table] = std::max(windows[table], span.windowing.window);
    }
  }
  const uint64_t lanes_per_rank = LanesPerRank(from.cuts.back().lanes, options);
  const bool mixed = !population.weights.empty();
  std::vector<WindowNeed> needs(windows.size());
  for (size_t table = 0; table < needs.size(); ++table) {
    if (mixed && population.weights[table] == 0) continue;
    const Source& part = *data.parts[table];
    const uint64_t total = part.chunks().total_bytes();
    if (options.shuffle && StoredRowBytes(part.chunks()) >= kLargeRecord && ReadsRowsAlone(part)) {
      needs[table].large_records = true;
    } else if (options.shuffle && windows[table] == kWholeData) {
      needs[table] = {.bytes = total, .whole = true};
    } else {
      // A batch can straddle two windows. Each has a chunk at least, and together one more at most.
      const uint64_t window = options.shuffle ? std::min(windows[table], total) : 0;
      const uint64_t chunk = data.largest_chunks[table];
      uint64_t per_lane = chunk + std::max(2 * window, chunk);
      if (!mixed && from.cuts.size() == 1) {
        per_lane = std::min(per_lane, total / from.cuts[0].lanes + 2 * chunk);
      }
      needs[table].bytes = std::min(per_lane * lanes_per_rank, total);
      needs[table].chained = part.chunks().has_chains();
    }
  }
  return needs;
}

/// The steps of ChooseResources().
class ResourceChooser {
 public:
  ResourceChooser(const LoaderData& data, const LoaderOptions& options, const Bookmark& from,
                  const arrow::Schema& delivered)
      : data_(data),
        delivered_(delivered),
        source_(*data.source),
        options_(options),
        memory_(options.memory.value_or(ShareOfRank(options.world_size).memory / 2)),
        cursors_(LanesPerRank(from.cuts.back().lanes, options) * std::ssize(data.parts)),
        needs_(NeedsOf(data, options, from)) {
    for (const WindowNeed& need : needs_) needed_ += need.bytes;
  }

  Resources Choose() && {
    out_.threads = ChooseThreads(options_);
    out_.fetchers = source_.remote() ? kRemoteFetchers : 0;
    SizeTasks();
    const auto gather_reads = [](const SourcePtr& part) { return part->costs().gather_reads; };
    const bool scattered = std::ranges::any_of(data_.parts, gather_reads);
    // Holding much more than usual is worth it only where reading in bulk would be slow.
    const bool modest = !options_.memory && AreWholeAndReadAlone();
    const uint64_t limit = modest ? std::min(memory_, kModestMemory) : memory_;
    // No way of reading does with less than a few chunks. The slack is for rounding to chunks.
    const bool fits = needed_ <= limit + std::min(limit / 8, kChunksOfARead) ||
                      needed_ <= 3 * std::ranges::max(data_.largest_chunks);
    if (fits && !scattered) {
      HoldWindows();
    } else if (!fits && std::ranges::any_of(needs_, &WindowNeed::chained)) {
      HoldWindows();
      out_.warning = fmt::format(
          "a zstd frame can be decoded only from its start, so the windows of these files are held "
          "although they take {} and `memory` is {}; raise it, or rewrite the files in small "
          "frames with `recordmill convert`",
          HumanBytes(needed_), HumanBytes(limit));
    } else {
      ReadInBulk(fits && !options_.memory ? std::min(limit, kModestMemory) : limit, fits);
    }
    return std::move(out_);
  }

 private:
  /// Whether window="all" was asked for, on tables whose rows can all be read singly.
  bool AreWholeAndReadAlone() const {
    for (size_t table = 0; table < needs_.size(); ++table) {
      if (needs_[table].bytes == 0) continue;
      if (!needs_[table].whole || !ReadsRowsAlone(*data_.parts[table])) return false;
    }
    // An explicit window in bytes is a request to hold that much.
    return options_.window == kWholeData;
  }

  void SizeTasks() {
    const uint64_t row_bytes =
        std::max(StoredRowBytes(source_.chunks()), DecodedRowBytes(delivered_.fields()));
    // Small batches share a task, so that the threads meet less often.
    int64_t rows = static_cast<int64_t>(std::clamp<uint64_t>(256 * kKiB / row_bytes, 1, 256));
    // But each column of each batch takes memory, even where the records lack it.
    const int64_t most_steps = CeilDiv(kMostArraysPerTask, source_.schema()->num_fields() + 1);
    if (options_.batch_size > 0) rows = std::min(rows, most_steps * options_.batch_size);
    out_.budget.task_rows = rows;
    out_.batches.guessed_row_bytes = row_bytes;
    out_.batches.most_tasks = out_.threads + 2;
  }

  void HoldWindows() {
    for (const WindowNeed& need : needs_) {
      out_.budget.holding.push_back(need.large_records ? Holding::kUnlessRowsLoad
                                                       : Holding::kAlways);
    }
    const uint64_t spare = memory_ - std::min(needed_, memory_);
    // In file order each thread needs a chunk of its own to load.
    const ChunkTable& chunks = source_.chunks();
    const uint64_t chunk_bytes = chunks.total_bytes() / std::max<int64_t>(chunks.size(), 1);
    const uint64_t wanted =
        source_.remote() ? kMostReadAhead : std::max(chunk_bytes, 2 * kMiB) * out_.threads;
    const uint64_t read_ahead = std::min({wanted, kMostReadAhead, spare / 2});
    out_.budget.read_ahead = std::max<uint64_t>(read_ahead / cursors_, 1);
    out_.batches.bytes = std::max(spare - read_ahead, memory_ / 8);

    // In a mixture of many sources, a small batch has only a few rows of each.
    const int64_t rows = kRowsPerSource * std::ssize(data_.parts);
    const bool small_rows = out_.batches.guessed_row_bytes < 4 * kKiB;
    if (small_rows && options_.batch_size > 0 && rows > 2 * options_.batch_size &&
        data_.parts.size() > 4) {
      out_.batches.most_rows_together = rows;
    }
  }

  /// Holds no windows, and has each task read the rows of many steps at once. `windows_fit` says
  /// that the reason is a view that reads out of order, and not a lack of memory.
  void ReadInBulk(uint64_t limit, bool windows_fit) {
    // Small tables that are one window are still held, in up to half of the memory.
    std::vector<size_t> by_size(needs_.size());
    std::iota(by_size.begin(), by_size.end(), 0);
    std::ranges::stable_sort(by_size, {}, [&](size_t table) { return needs_[table].bytes; });
    out_.budget.holding.assign(needs_.size(), Holding::kNever);
    uint64_t held = 0;
    // Whether the rows of every table that is not held can be read singly, and whether at full
    // speed.
    bool at_full_speed = !windows_fit;
    bool alone = !windows_fit;
    for (const size_t table : by_size) {
      const WindowNeed& need = needs_[table];
      if (need.whole && held + need.bytes <= limit / 2) {
        out_.budget.holding[table] = Holding::kAlways;
        held += need.bytes;
      } else if (need.bytes > 0) {
        const Source& part = *data_.parts[table];
        const bool plain = !part.costs().gather_reads;
        at_full_speed = at_full_speed && plain && ReadsRowsAtFullSpeed(part);
        alone = alone && plain && ReadsRowsAlone(part);
      }
    }
    BatchLimits& batches = out_.batches;
    batches.bytes = limit - held;
    if (at_full_speed) return;

    // Where a task reads whole chunks, more tasks would be smaller and only repeat more work.
    const uint64_t tasks = alone ? batches.most_tasks : 2;
    batches.most_tasks = std::clamp<uint64_t>(batches.bytes / (8 * kChunksOfARead), 1, tasks);
    batches.bytes -= std::min(batches.most_tasks * kChunksOfARead, batches.bytes / 4);
    batches.most_rows_together = kMostRowsInBulk;
    out_.warning = alone ? SlownessOfTinyRows() : SlownessOfChunks(limit, windows_fit);
  }

  /// About how many tasks it takes to read this many stored bytes.
  double TasksFor(uint64_t bytes) const {
    const uint64_t rows = bytes / StoredRowBytes(source_.chunks());
    return static_cast<double>(rows) /
           static_cast<double>(
               BatchBudget(out_.batches).RowsThatFit(out_.batches.guessed_row_bytes));
  }

  /// The warning for rows that are read singly, if they need one. Finding a record takes a walk
  /// through its chunk's map, which a task makes once for all its rows.
  std::string SlownessOfTinyRows() const {
    constexpr int64_t kRowsWalkedPerRead = 2000;  // As many as take the time of a few system calls.
    const ChunkTable& chunks = source_.chunks();
    if (chunks.num_rows() / chunks.size() < kRowsWalkedPerRead ||
        TasksFor(needed_) < kRowsWalkedPerRead) {
      return "";
    }
    return "these records are so small and so many that finding each costs more than reading it; "
           "give `window` a number of bytes that fits in `memory`, or raise `memory`";
  }

  /// The warning for a read in bulk that loads whole chunks. It is empty if that costs little.
  std::string SlownessOfChunks(uint64_t limit, bool windows_fit) const {
    if (!windows_fit) {
      return fmt::format(
          "the {} that the shuffle windows and sources need do not fit in {} of memory, so chunks "
          "are loaded several times over, which is slow; raise `memory`",
          HumanBytes(needed_), HumanBytes(limit));
    }
    constexpr double kFewTimes = 8;
    const double times = TasksFor(source_.chunks().total_bytes() / options_.world_size);
    if (times < kFewTimes) return "";
    return fmt::format(
        "this view takes rows out of their stored order from files that are read in large parts, "
        "so an epoch may read them up to {:.0f} times; {}raise `memory`, or write the view to a "
        "new file",
        times, options_.shuffle ? "" : "use shuffle=True, ");
  }

  const LoaderData& data_;
  const arrow::Schema& delivered_;
  const Source& source_;
  const LoaderOptions& options_;
  const uint64_t memory_;
  const int64_t cursors_;
  const std::vector<WindowNeed> needs_;
  uint64_t needed_ = 0;
  Resources out_;
};

}  // namespace

int ChooseThreads(const LoaderOptions& options) {
  if (options.threads) return *options.threads;
  return std::min(ShareOfRank(options.world_size).cores, kMostDefaultThreads);
}

Resources ChooseResources(const LoaderData& data, const LoaderOptions& options,
                          const Bookmark& from, const arrow::Schema& delivered) {
  return ResourceChooser(data, options, from, delivered).Choose();
}

}  // namespace recordmill
