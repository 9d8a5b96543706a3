// Batches under a token budget. Saved states depend on all of this.
//
// The epoch is cut into pools of consecutive positions. Within a pool:
//
// 1. The records are dealt to the ranks in turn.
// 2. Each rank sorts its share by length, and packs it greedily. A batch costs its number of rows
//    times its longest length.
// 3. Each rank splits batches until it has as many as the rank with the most.
// 4. With a shuffle, all ranks put their batches in the same random order.
//
// With max_tokens=8, two ranks, and the lengths 2 4 1 5 2 6 2 3:
//
//              share      packed             split
//     rank 0   2 1 2 2    [1 2 2 2]          [1] [2] [2 2]
//     rank 1   4 5 6 3    [3 4] [5] [6]      [3 4] [5] [6]
//
// A state from inside a pool lists no records. It lists the visits, and replaying those tells which
// records are left for the present ranks to deal again.

#include <cassert>
#include <numeric>
#include <utility>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/permutation.h"
#include "order/schedule.h"

namespace recordmill {
namespace {

constexpr int64_t kPoolRecordsPerLane = 4096;

/// Records, each as its index in the pool.
using Records = std::vector<uint32_t>;
/// One rank's batches in a pool.
using Batches = std::vector<Records>;

/// The records of the batches from number `first` on, unsorted.
void AppendRecords(const Batches& batches, size_t first, Records& out) {
  for (size_t step = first; step < batches.size(); ++step) {
    out.insert(out.end(), batches[step].begin(), batches[step].end());
  }
}

/// Each rank sorts the lengths of all ranks, so this is most of its planning. Lengths seldom have
/// more than two bytes, which makes it many times faster than a sort by comparisons.
void RadixSort(std::vector<uint32_t>& values) {
  const uint32_t largest = values.empty() ? 0 : std::ranges::max(values);
  std::vector<uint32_t> sorted(values.size());
  for (int shift = 0; shift < 32 && largest >> shift != 0; shift += 8) {
    std::array<uint32_t, 256> starts{};
    for (const uint32_t value : values) ++starts[value >> shift & 255];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), uint32_t{0});
    for (const uint32_t value : values) sorted[starts[value >> shift & 255]++] = value;
    values.swap(sorted);
  }
}

class TokenSchedule final : public Schedule {
 public:
  TokenSchedule(const LoaderOptions& options, int64_t total, Bookmark from, LengthsAt lengths,
                std::shared_ptr<const PoolPlans> plans)
      : options_(options),
        total_(total),
        at_(std::move(from)),
        lengths_at_(std::move(lengths)),
        plans_(std::move(plans)) {}

  std::optional<Round> Next() override {
    if (at_.position == total_) return std::nullopt;
    EnterPool();
    if (plans_) return RoundFromPlan(plans_->at(plans_used_++));
    // Lane after lane, so that the look-ups stay within one window at a time.
    const int64_t lanes = at_.cuts.back().lanes;
    for (int64_t lane = 0; lane < lanes; ++lane) FetchLengths(lane, lanes);
    CheckLengths();
    std::vector<Batches> dealt = Deal(LeftByEarlierVisits(), options_.world_size, options_.rank);
    return MakeRound(std::move(dealt[options_.rank]));
  }

 private:
  /// Starts a pool, unless the bookmark is inside one. The last visit is then this world size's.
  void EnterPool() {
    const int64_t ranks = options_.world_size;
    if (at_.visits.empty()) {
      const int64_t size = kPoolRecordsPerLane * std::max(at_.cuts.back().lanes, ranks);
      at_.pool_end = std::min(total_, at_.position + size);
    }
    if (at_.visits.empty() || at_.visits.back().world_size != ranks) {
      at_.visits.push_back({ranks, 0});
    }
    assert(at_.position < at_.pool_end);
    lengths_.resize(at_.pool_end - at_.position);
  }

  /// Fills in the lengths of every `stride`th record from `first` on, and returns those records.
  Records FetchLengths(int64_t first, int64_t stride) {
    Records records;
    std::vector<int64_t> positions;
    for (int64_t record = first; record < std::ssize(lengths_); record += stride) {
      records.push_back(record);
      positions.push_back(at_.position + record);
    }
    const std::vector<uint32_t> found = lengths_at_(positions);
    for (size_t i = 0; i < records.size(); ++i) lengths_[records[i]] = found[i];
    return records;
  }

  /// Gives this rank the same batches as Deal() does, from its own lengths alone.
  Round RoundFromPlan(const PoolPlan& plan) {
    assert(at_.visits.size() == 1);
    const int64_t ranks = options_.world_size;
    const int64_t first = (options_.rank - at_.position % ranks + ranks) % ranks;
    at_.pool_lengths = plan.lengths_crc;
    Batches batches = Pack(FetchLengths(first, ranks));
    Arrange(plan.steps, batches);
    return MakeRound(std::move(batches));
  }

  /// Replays all visits but the last, and returns the records that they did not deliver.
  Records LeftByEarlierVisits() const {
    Records left(lengths_.size());
    std::iota(left.begin(), left.end(), 0);
    for (const PoolVisit& visit : std::span(at_.visits).first(at_.visits.size() - 1)) {
      const std::vector<Batches> dealt = Deal(left, visit.world_size, std::nullopt);
      left.clear();
      for (const Batches& batches : dealt) AppendRecords(batches, visit.steps, left);
      std::ranges::sort(left);
    }
    return left;
  }

  /// Which records a visit took follows from the lengths, so those must not have changed since.
  void CheckLengths() {
    const uint32_t crc = Crc32c(
        {reinterpret_cast<const uint8_t*>(lengths_.data()), lengths_.size() * sizeof(uint32_t)});
    if (!at_.pool_lengths) at_.pool_lengths = crc;
    if (at_.pool_lengths == crc) return;
    WrongCall(
        "the state stops among records whose lengths have changed, as new damage makes them, so "
        "it cannot tell which were delivered; set_epoch({}) starts its epoch again",
        at_.epoch);
  }

  /// Returns every rank's batches, equal in number and in the order of delivery. If `only` names a
  /// rank, the batches of the others are merely counted, and their entries stay empty.
  std::vector<Batches> Deal(const Records& records, int64_t ranks,
                            std::optional<int64_t> only) const {
    std::vector<Records> shares(ranks);
    int64_t next_rank = at_.position % ranks;
    for (const uint32_t record : records) {
      shares[next_rank].push_back(record);
      ++next_rank;
      if (next_rank == ranks) next_rank = 0;
    }
    const auto wanted = [&](int64_t rank) { return only.value_or(rank) == rank; };
    std::vector<Batches> dealt(ranks);
    size_t steps = 0;
    for (int64_t rank = 0; rank < ranks; ++rank) {
      if (wanted(rank)) dealt[rank] = Pack(std::move(shares[rank]));
      steps = std::max(steps, wanted(rank) ? dealt[rank].size() : CountBatches(shares[rank]));
    }

    for (int64_t rank = 0; rank < ranks; ++rank) {
      if (wanted(rank)) Arrange(steps, dealt[rank]);
    }
    return dealt;
  }

  /// Makes a rank's batches `steps` in number, and puts them in the order of delivery.
  void Arrange(size_t steps, Batches& batches) const {
    SplitUpTo(steps, batches);
    if (!options_.shuffle) return;
    // Every rank's batches go from short to long. With the same permutation on all ranks, the
    // batches of one step have similar lengths, and so take similar times.
    const Permutation shuffled(
        steps, HashCombine(HashCombine(HashText(options_.seed, "pool"), at_.epoch), at_.position));
    Batches ordered(steps);
    for (size_t step = 0; step < steps; ++step) ordered[step] = std::move(batches[shuffled(step)]);
    batches = std::move(ordered);
  }

  /// Sorts a rank's share by length, and cuts it into batches.
  Batches Pack(Records share) const {
    std::ranges::stable_sort(share, {}, [&](uint32_t record) { return lengths_[record]; });
    Batches batches;
    for (const uint32_t record : share) {
      const int64_t rows = batches.empty() ? 0 : std::ssize(batches.back());
      if (StartsBatch(rows, lengths_[record])) batches.emplace_back();
      batches.back().push_back(record);
    }
    return batches;
  }

  /// The number of batches that Pack() would make, found faster.
  size_t CountBatches(const Records& share) const {
    std::vector<uint32_t> lengths(share.size());
    for (size_t i = 0; i < share.size(); ++i) lengths[i] = lengths_[share[i]];
    RadixSort(lengths);
    size_t batches = 0;
    int64_t rows = 0;
    for (const uint32_t length : lengths) {
      if (StartsBatch(rows, length)) {
        ++batches;
        rows = 0;
      }
      ++rows;
    }
    return batches;
  }

  /// Whether a record starts a new batch, after `rows` records that are no longer than it.
  bool StartsBatch(int64_t rows, uint32_t length) const {
    return rows == 0 || rows == options_.batch_size ||
           (rows + 1) * std::max<int64_t>(length, 1) > *options_.max_tokens;
  }

  /// Halves the batch with the most rows until there are `steps` batches. If there are fewer rows
  /// than steps, the last batches stay empty.
  static void SplitUpTo(size_t steps, Batches& batches) {
    while (batches.size() < steps) {
      const auto largest = std::ranges::max_element(batches, {}, &Records::size);
      if (largest == batches.end() || largest->size() < 2) {
        batches.resize(steps);
        return;
      }
      Records half(largest->begin() + std::ssize(*largest) / 2, largest->end());
      largest->resize(largest->size() / 2);
      batches.insert(largest + 1, std::move(half));
    }
  }

  /// Makes steps of the batches that the last visit has not taken yet, and leaves the pool.
  Round MakeRound(Batches batches) {
    Round round{.scattered = at_.visits.size() > 1, .lengths_crc = at_.pool_lengths.value_or(0)};
    const auto first = static_cast<size_t>(at_.visits.back().steps);
    Records own;
    AppendRecords(batches, first, own);
    std::ranges::sort(own);
    for (const uint32_t record : own) round.positions.push_back(at_.position + record);

    for (size_t step = first; step < batches.size(); ++step) {
      Records& members = batches[step];
      const int64_t label = members.empty() ? total_ : at_.position + members[0];
      // From an index in the pool to an index in `round.positions`.
      for (uint32_t& member : members) member = std::ranges::lower_bound(own, member) - own.begin();
      ++at_.visits.back().steps;
      const size_t rows = members.size();
      round.steps.push_back({std::move(members), rows, label, at_});
    }
    at_.position = at_.pool_end;
    at_.pool_end = 0;
    at_.visits.clear();
    at_.pool_lengths.reset();
    if (!round.steps.empty()) {
      round.steps.back().after = at_.position < total_ ? at_ : Bookmark{at_.epoch + 1};
    }
    return round;
  }

  LoaderOptions options_;
  int64_t total_;
  Bookmark at_;
  LengthsAt lengths_at_;
  std::shared_ptr<const PoolPlans> plans_;
  size_t plans_used_ = 0;
  std::vector<uint32_t> lengths_;  // Of the current pool's records.
};

}  // namespace

std::unique_ptr<Schedule> MakeTokenSchedule(const LoaderOptions& options, int64_t total,
                                            Bookmark from, LengthsAt lengths,
                                            std::shared_ptr<const PoolPlans> plans) {
  return std::make_unique<TokenSchedule>(options, total, std::move(from), std::move(lengths),
                                         std::move(plans));
}

}  // namespace recordmill
