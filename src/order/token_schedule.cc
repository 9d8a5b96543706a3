#include <cassert>
#include <numeric>
#include <utility>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/permutation.h"
#include "order/schedule.h"

namespace recordmill {
namespace {

constexpr int64_t kPoolPlaces = 4096;

/// Places in a pool.
using Batch = std::vector<uint32_t>;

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
    const int64_t ranks = options_.world_size;
    if (at_.visits.empty()) {
      at_.pool_end =
          std::min(total_, at_.position + kPoolPlaces * std::max(at_.cuts.back().lanes, ranks));
    }
    if (at_.visits.empty() || at_.visits.back().world_size != ranks)
      at_.visits.push_back({ranks, 0});
    lengths_.resize(at_.pool_end - at_.position);
    if (plans_) return PlannedRound(plans_->at(pools_++));
    // Lane after lane, so that the look-ups stay within one window at a time.
    const int64_t lanes = at_.cuts.back().lanes;
    for (int64_t lane = 0; lane < lanes; ++lane) FetchLengths(lane, lanes);
    NoteLengths();

    Batch left(lengths_.size());
    std::iota(left.begin(), left.end(), 0);
    for (size_t visit = 0; visit + 1 < at_.visits.size(); ++visit) {
      const std::vector<std::vector<Batch>> dealt = Deal(left, visit, std::nullopt);
      left.clear();
      for (const std::vector<Batch>& batches : dealt) {
        for (size_t step = at_.visits[visit].steps; step < batches.size(); ++step) {
          left.insert(left.end(), batches[step].begin(), batches[step].end());
        }
      }
      std::ranges::sort(left);
    }
    return MakeRound(std::move(Deal(left, at_.visits.size() - 1, options_.rank)[options_.rank]));
  }

 private:
  /// Fills in the lengths of every `stride`th place of the pool from `first` on, and lists those.
  Batch FetchLengths(int64_t first, int64_t stride) {
    Batch places;
    std::vector<int64_t> positions;
    for (int64_t place = first; place < std::ssize(lengths_); place += stride) {
      places.push_back(place);
      positions.push_back(at_.position + place);
    }
    const std::vector<uint32_t> found = lengths_at_(positions);
    for (size_t i = 0; i < places.size(); ++i) lengths_[places[i]] = found[i];
    return places;
  }

  /// The same as Deal() gives this rank, from its own lengths alone.
  Round PlannedRound(const PoolPlan& plan) {
    assert(at_.visits.size() == 1);
    const int64_t ranks = options_.world_size;
    const int64_t first = (options_.rank - at_.position % ranks + ranks) % ranks;
    at_.pool_lengths = plan.lengths_crc;
    std::vector<Batch> batches = Pack(FetchLengths(first, ranks));
    Arrange(plan.steps, batches);
    return MakeRound(std::move(batches));
  }

  /// Which records a visit took follows from the lengths, so those must not have changed since.
  void NoteLengths() {
    const uint32_t crc = Crc32c(
        {reinterpret_cast<const uint8_t*>(lengths_.data()), lengths_.size() * sizeof(uint32_t)});
    if (std::exchange(at_.pool_lengths, crc).value_or(crc) == crc) return;
    WrongCall(
        "the state stops among records whose lengths have changed, as new damage makes them, so "
        "it cannot tell which were delivered; set_epoch({}) starts its epoch again",
        at_.epoch);
  }

  /// Every rank's batches, equal in number, in the order of delivery. With `only`, the other ranks'
  /// are merely counted, and left out.
  std::vector<std::vector<Batch>> Deal(const Batch& places, size_t visit,
                                       std::optional<int64_t> only) const {
    const int64_t ranks = at_.visits[visit].world_size;
    std::vector<Batch> shares(ranks);
    int64_t next_rank = at_.position % ranks;
    for (const uint32_t place : places) {
      shares[next_rank].push_back(place);
      if (++next_rank == ranks) next_rank = 0;
    }
    const auto wanted = [&](int64_t rank) { return only.value_or(rank) == rank; };
    std::vector<std::vector<Batch>> dealt(ranks);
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
  void Arrange(size_t steps, std::vector<Batch>& batches) const {
    SplitUpTo(steps, batches);
    if (!options_.shuffle) return;
    // All ranks go from short to long in the same shuffled order, so their steps cost alike.
    const Permutation shuffled(
        steps, HashCombine(HashCombine(HashText(options_.seed, "pool"), at_.epoch), at_.position));
    std::vector<Batch> ordered(steps);
    for (size_t step = 0; step < steps; ++step) ordered[step] = std::move(batches[shuffled(step)]);
    batches = std::move(ordered);
  }

  std::vector<Batch> Pack(Batch share) const {
    std::ranges::stable_sort(share, {}, [&](uint32_t place) { return lengths_[place]; });
    std::vector<Batch> batches;
    for (const uint32_t place : share) {
      const int64_t rows = batches.empty() ? 0 : std::ssize(batches.back());
      if (StartsBatch(rows, lengths_[place])) batches.emplace_back();
      batches.back().push_back(place);
    }
    return batches;
  }

  /// As many as Pack() makes.
  size_t CountBatches(const Batch& share) const {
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

  /// Halves the batches with the most rows. With fewer rows than steps, the last stay empty.
  static void SplitUpTo(size_t steps, std::vector<Batch>& batches) {
    while (batches.size() < steps) {
      const auto largest = std::ranges::max_element(batches, {}, &Batch::size);
      if (largest == batches.end() || largest->size() < 2) return batches.resize(steps);
      Batch half(largest->begin() + std::ssize(*largest) / 2, largest->end());
      largest->resize(largest->size() / 2);
      batches.insert(largest + 1, std::move(half));
    }
  }

  Round MakeRound(std::vector<Batch> batches) {
    Round round{.scattered = at_.visits.size() > 1, .lengths_crc = at_.pool_lengths.value_or(0)};
    const auto first = static_cast<size_t>(at_.visits.back().steps);
    Batch own;
    for (size_t step = first; step < batches.size(); ++step)
      own.insert(own.end(), batches[step].begin(), batches[step].end());
    std::ranges::sort(own);
    for (const uint32_t place : own) round.positions.push_back(at_.position + place);

    for (size_t step = first; step < batches.size(); ++step) {
      Batch& members = batches[step];
      const int64_t label = members.empty() ? total_ : at_.position + members[0];
      for (uint32_t& member : members) member = std::ranges::lower_bound(own, member) - own.begin();
      ++at_.visits.back().steps;
      const size_t rows = members.size();
      round.steps.push_back({std::move(members), rows, label, at_});
    }
    at_.position = std::exchange(at_.pool_end, 0);
    at_.visits.clear();
    at_.pool_lengths.reset();
    if (!round.steps.empty())
      round.steps.back().after = at_.position < total_ ? at_ : Bookmark{at_.epoch + 1};
    return round;
  }

  LoaderOptions options_;
  int64_t total_;
  Bookmark at_;
  LengthsAt lengths_at_;
  std::shared_ptr<const PoolPlans> plans_;
  size_t pools_ = 0;               // How many of `plans_` have been used.
  std::vector<uint32_t> lengths_;  // Of the current pool.
};

}  // namespace

std::unique_ptr<Schedule> MakeTokenSchedule(const LoaderOptions& options, int64_t total,
                                            Bookmark from, LengthsAt lengths,
                                            std::shared_ptr<const PoolPlans> plans) {
  return std::make_unique<TokenSchedule>(options, total, std::move(from), std::move(lengths),
                                         std::move(plans));
}

}  // namespace recordmill
