#include <numeric>

#include "base/bytes.h"
#include "order/schedule.h"

namespace recordmill {
namespace {

/// The number of positions that all ranks together take in one step.
int64_t StepSize(const LoaderOptions& options) {
  int64_t size = 0;
  return __builtin_mul_overflow(options.batch_size, options.world_size, &size) ? INT64_MAX : size;
}

class RowSchedule final : public Schedule {
 public:
  RowSchedule(const LoaderOptions& options, int64_t total, Bookmark from, int64_t round_rows)
      : options_(options),
        total_(total),
        at_(std::move(from)),
        steps_left_(CountRowSteps(options, total - at_.position)),
        round_steps_(CeilDiv(round_rows, options.batch_size)) {}

  std::optional<Round> Next() override {
    if (steps_left_ == 0) return std::nullopt;
    Round round;
    while (steps_left_ > 0 && std::ssize(round.steps) < round_steps_) AddStep(round);
    return round;
  }

 private:
  void AddStep(Round& round) {
    const int64_t ranks = options_.world_size;
    const int64_t begin = at_.position;
    int64_t end = begin + std::min(StepSize(options_), total_ - begin);
    // If the last step would leave a rank empty, this one leaves it one row per rank. With 7 rows
    // left for 3 ranks and batches of 2, the steps take 3 and 4 rows, instead of 6 and 1.
    if (options_.last == Last::kKeep && steps_left_ == 2 && total_ - end < ranks &&
        options_.batch_size > 1) {
      end -= ranks;
    }
    // The first position from `begin` on with position % ranks == rank.
    const int64_t first = begin + ((options_.rank - begin) % ranks + ranks) % ranks;
    PlannedStep& step = round.steps.emplace_back();
    step.label = first;
    step.valid = first < end ? CeilDiv(end - first, ranks) : 0;
    step.members.resize(step.valid);
    std::iota(step.members.begin(), step.members.end(), round.positions.size());
    round.positions.resize(round.positions.size() + step.valid);
    const std::span<int64_t> positions = std::span(round.positions).last(step.valid);
    for (int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = first + i * ranks;

    if (options_.last == Last::kPad) {
      // A rank repeats its own rows, which it has at hand. With none, it takes its previous row.
      if (step.valid == 0) {
        step.members.push_back(round.positions.size());
        round.positions.push_back(first >= ranks ? first - ranks : first % total_);
      }
      for (size_t i = 0; std::ssize(step.members) < options_.batch_size; ++i) {
        step.members.push_back(step.members[i]);
      }
    }
    at_.position = end;
    --steps_left_;
    step.after = steps_left_ > 0 ? at_ : Bookmark{at_.epoch + 1};
  }

  LoaderOptions options_;
  int64_t total_;
  Bookmark at_;
  int64_t steps_left_;
  int64_t round_steps_;
};

}  // namespace

std::unique_ptr<Schedule> MakeRowSchedule(const LoaderOptions& options, int64_t total,
                                          Bookmark from, int64_t round_rows) {
  return std::make_unique<RowSchedule>(options, total, std::move(from), round_rows);
}

int64_t CountRowSteps(const LoaderOptions& options, int64_t positions) {
  return options.last == Last::kDrop ? positions / StepSize(options)
                                     : CeilDiv(positions, StepSize(options));
}

}  // namespace recordmill
