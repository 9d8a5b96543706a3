#include "loader/sampler.h"

#include "base/fail.h"
#include "base/muted_warnings.h"
#include "loader/lengths.h"
#include "loader/settings.h"

namespace recordmill {

Sampler::Sampler(std::shared_ptr<const LoaderData> data, LoaderOptions options, Lengths lengths)
    : data_(std::move(data)),
      options_(std::move(options)),
      lengths_(std::move(lengths)),
      first_lanes_(lanes()),
      window_(ChooseWindow(data_->population, options_)) {
  if (!data_->population.weights.empty()) CheckMixtureShares();
}

void Sampler::CheckMixtureShares() {
  const Population& population = data_->population;
  const Sequence sequence = MakeSequence(StartOf(population.first_epoch));
  carries_over_ = !population.backlogs.empty();
  for (size_t table = 0; table < population.tables.size(); ++table) {
    const int64_t draws = sequence.Draws(table);
    carries_over_ |= draws != 0 && draws != population.tables[table]->num_rows();
    if (draws > 0 || population.weights[table] == 0 || population.total == 0) continue;
    Warn(fmt::format("data set {} is never drawn from: its share of total={} rounds to 0", table,
                     population.total));
  }
}

Sampler Sampler::WithData(std::shared_ptr<const LoaderData> data) const {
  const MutedWarnings already_given;
  return {std::move(data), options_, lengths_};
}

Sampler Sampler::Resumed(Bookmark& saved) const {
  // Planning the pool throws if the lengths of its records have changed since the state was saved.
  if (saved.pool_lengths) MakeSchedule(saved, 1)->Next();
  // A pool that has been begun is finished in the old lanes, so a new cut can come only after it.
  const int64_t position = std::max(saved.position, saved.pool_end);

  Sampler next = *this;
  const bool run_has_begun = saved.epoch > data_->population.first_epoch || position > 0;
  if (carries_over_ && !saved.cuts.empty() && run_has_begun) {
    next.first_lanes_ = saved.cuts[0].lanes;
    next.window_ = saved.window;
  }
  // The old lanes stay if the user has fixed them, or if each rank gets whole lanes.
  const bool lanes_fit =
      !saved.cuts.empty() && (options_.lanes || saved.cuts.back().lanes % options_.world_size == 0);
  if (position == 0 && (!lanes_fit || carries_over_)) {
    saved = next.StartOf(saved.epoch);
  } else if (!lanes_fit) {
    // A cut under which nothing was read can be replaced.
    if (saved.cuts.back().position == position) saved.cuts.pop_back();
    saved.cuts.push_back({position, options_.world_size});
  }
  return next;
}

Bookmark Sampler::StartOf(int64_t epoch) const {
  if (const int64_t first = data_->population.first_epoch; epoch < first) {
    WrongCall(
        "this mixture began with a remix in epoch {}, so it has no epoch {}; count epochs from "
        "loader.epoch",
        first, epoch);
  }
  Bookmark start{epoch, 0, window_, {{0, first_lanes_}}};
  if (first_lanes_ != lanes()) start.cuts.push_back({0, lanes()});
  return start;
}

Bookmark Sampler::ToSave(const Bookmark& at) const {
  return carries_over_ && at.cuts.empty() ? StartOf(at.epoch) : at;
}

Sequence Sampler::MakeSequence(const Bookmark& from) const {
  const Population& population = data_->population;
  if (!population.weights.empty() && population.total > INT64_MAX / (from.epoch + 1)) {
    WrongCall("total={} is too large to count up to epoch {}", population.total, from.epoch);
  }
  return {population,
          {options_.shuffle, options_.seed, from.epoch, from.window, from.cuts, options_.order}};
}

std::unique_ptr<Schedule> Sampler::MakeSchedule(const Bookmark& from, int64_t round_rows,
                                                std::shared_ptr<const PoolPlans> plans) const {
  const int64_t total = data_->population.total;
  if (!options_.max_tokens) return MakeRowSchedule(options_, total, from, round_rows);

  LoaderOptions options = options_;
  const bool unit_lengths = from.unit_length_budget.has_value();
  if (unit_lengths) options.max_tokens = from.unit_length_budget;
  const auto sequence = std::make_shared<Sequence>(MakeSequence(from));
  const auto lengths_at = [this, sequence, unit_lengths](std::span<const int64_t> positions) {
    const ChunkTable& chunks = data_->source->chunks();
    std::vector<uint32_t> lengths;
    for (const Pick& pick : sequence->PicksAt(positions)) {
      const uint32_t length = (*lengths_)[chunks.first_row(pick.chunk) + pick.row];
      if (length == kLostLength) {
        lengths.push_back(0);
      } else {
        lengths.push_back(unit_lengths ? 1 : length);
      }
    }
    return lengths;
  };
  return MakeTokenSchedule(options, total, from, lengths_at, std::move(plans));
}

int64_t Sampler::CountSteps(const Bookmark& from, PoolPlans* plans) const {
  if (!options_.max_tokens) return CountRowSteps(options_, data_->population.total - from.position);
  const auto schedule = MakeSchedule(from, 1);
  int64_t steps = 0;
  while (const std::optional<Round> round = schedule->Next()) {
    steps += std::ssize(round->steps);
    if (plans != nullptr) plans->push_back({round->steps.size(), round->lengths_crc});
    CheckInterrupt();
  }
  return steps;
}

}  // namespace recordmill
