#include "loader/pipeline.h"

#include <pthread.h>

#include <set>

#include "base/checksum.h"
#include "base/environment.h"
#include "base/threads.h"
#include "columns/take.h"
#include "columns/value_bytes.h"

namespace recordmill {
namespace {

constexpr size_t kQuicklyLoaded = 16;  // Chunks.

/// About what a step takes. Each array has some overhead, which adds up in small batches.
uint64_t MemoryOf(const Step& step) {
  constexpr uint64_t kBytesPerArray = 512;
  if (!step.batch) return 0;
  const uint64_t columns = step.batch->num_columns();
  // ValueBytes() leaves out offsets, of which a column may have one per row.
  return step.bytes + columns * (kBytesPerArray + step.rows * sizeof(int32_t));
}

/// Each seat's RowRef::chance. A mixture meets a record again only in another pass over its data
/// set, so a repeat draws anew. Seed 0 starts with the draws that random access makes.
std::vector<uint64_t> ChancesAt(std::span<const Seat> seats, uint64_t seed, int64_t epoch) {
  const auto hash = [](uint64_t seed, int64_t epoch, int64_t pass) {
    return HashCombine(HashCombine(Scramble(seed), epoch), pass);
  };
  std::vector<uint64_t> chances(seats.size());
  for (size_t i = 0; i < seats.size(); ++i) {
    const int64_t pass = seats[i].window->pass;
    const bool as_before = i > 0 && seats[i - 1].window->pass == pass;
    chances[i] = as_before ? chances[i - 1] : hash(seed, epoch, pass) ^ hash(0, 0, 0);
  }
  return chances;
}

Step MakeStep(PlannedStep& planned, int64_t epoch, Gathered rows) {
  Step step{std::move(rows.batch), epoch, planned.label,
            std::make_shared<Bookmark>(std::move(planned.after)), std::move(rows.lost)};
  step.rows = step.batch->num_rows();
  step.bytes = ValueBytes(*step.batch);
  return step;
}

}  // namespace

Pipeline::Pipeline(Setup setup, std::unique_ptr<Planner> planner)
    : setup_(std::move(setup)), planner_(std::move(planner)), budget_(setup_.batches) {
  RefreshEnvironment();
  try {
    for (int i = 0; i < setup_.threads + setup_.fetchers; ++i) {
      threads_.emplace_back(&Pipeline::Work, this, i < setup_.threads);
    }
  } catch (...) {
    Stop();
    throw;
  }
}

Pipeline::~Pipeline() { Stop(); }

void Pipeline::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stop_ = true;
  }
  work_ready_.notify_all();
  slot_loaded_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

std::optional<Step> Pipeline::Next() {
  if (current_.empty()) current_ = AwaitOutcome();
  if (current_.empty()) return std::nullopt;
  DecodedStep& next = current_.front();
  next.damage.Report();
  if (next.failure) std::rethrow_exception(next.failure);
  Step step = std::move(next.step);
  current_.pop_front();
  return step;
}

Pipeline::Outcome Pipeline::AwaitOutcome() {
  std::unique_lock lock(mutex_);
  while (!outcome_ready_.wait_for(lock, kInterruptPeriod,
                                  [&] { return outcomes_.contains(taken_); })) {
    lock.unlock();
    CheckInterrupt();
    lock.lock();
  }
  Outcome outcome = std::move(outcomes_.extract(taken_++).mapped());
  --under_way_;
  lock.unlock();
  // A thread that only fetches cannot take up the next task, so waking one thread may not do.
  if (setup_.fetchers > 0) {
    work_ready_.notify_all();
  } else {
    work_ready_.notify_one();
  }
  return outcome;
}

void Pipeline::Work(bool decodes) {
  pthread_setname_np(pthread_self(), "recordmill");
  const WorkerScope scope(stop_);
  const ActivityScope idle(Activity::kIdle, setup_.times);
  std::unique_lock lock(mutex_);
  while (!stop_) {
    if (decodes && !planned_all_ && under_way_ < budget_.tasks()) {
      ++under_way_;
      const int64_t rows_together = budget_.rows_together();
      lock.unlock();
      RunNextTask(rows_together);
      lock.lock();
    } else if (!to_load_.empty()) {
      LoadNext(lock);
    } else {
      work_ready_.wait(lock);
    }
  }
}

void Pipeline::RunNextTask(int64_t rows_together) {
  Outcome outcome;
  uint64_t number = 0;
  try {
    std::vector<std::weak_ptr<Slot>> wanted;
    std::unique_lock planning(planner_mutex_);
    number = planned_++;
    std::optional<Task> task = planner_->Next(rows_together, wanted);
    planning.unlock();
    if (!wanted.empty()) {
      const std::lock_guard lock(mutex_);
      while (!to_load_.empty() && to_load_.front().expired()) to_load_.pop_front();
      to_load_.insert(to_load_.end(), wanted.begin(), wanted.end());
      work_ready_.notify_all();
    }
    if (task) Decode(*task, number == 0, rows_together > 0, outcome);
  } catch (...) {
    outcome.emplace_back().failure = std::current_exception();
  }
  int64_t rows = 0;
  uint64_t bytes = 0;
  for (const DecodedStep& decoded : outcome) {
    rows += decoded.step.rows;
    bytes += MemoryOf(decoded.step);
  }
  std::unique_lock lock(mutex_);
  const size_t allowed = budget_.tasks();
  budget_.Note(rows, bytes);
  if (budget_.tasks() > allowed) work_ready_.notify_all();
  planned_all_ |= outcome.empty() || outcome.back().failure;
  outcomes_.emplace(number, std::move(outcome));
  lock.unlock();
  outcome_ready_.notify_one();
}

void Pipeline::Decode(Task& task, bool first, bool together, Outcome& outcome) {
  const ActivityScope decoding(Activity::kDecoding);
  std::vector<Pick> picks(task.seats.size());
  std::vector<int64_t> pieces(picks.size());
  FindPicks(task.seats, picks, pieces);
  std::vector<Slot*> slots(picks.size());
  for (size_t i = 0; i < picks.size(); ++i) {
    if (task.homes[i]->slots.empty()) continue;
    // The first batch does not wait for a whole shuffle window where its rows can be read singly.
    if (first && task.homes[i]->slots.size() > kQuicklyLoaded && !setup_.source->remote() &&
        setup_.source->CanLoadRows(picks[i].chunk)) {
      continue;
    }
    slots[i] = task.homes[i]->slots[pieces[i]].get();
    if (slots[i]->state.load(std::memory_order_relaxed) == Slot::kWanted) Load(*slots[i]);
  }
  const std::vector<uint64_t> chances = ChancesAt(task.seats, setup_.seed, setup_.epoch);
  const Rows rows{picks, slots, chances};
  if (together) {
    DecodeTogether(task.steps, rows, outcome);
    return;
  }
  size_t done = 0;
  for (PlannedStep& step : task.steps) {
    if (!DecodeStep(step, rows.Part(done, step.members.size()), outcome)) return;
    done += step.members.size();
  }
}

bool Pipeline::DecodeStep(PlannedStep& step, const Rows& rows, Outcome& outcome,
                          BatchPtr gathered) {
  DecodedStep& decoded = outcome.emplace_back();
  try {
    Gathered made =
        gathered ? Gathered{std::move(gathered)} : GatherFromSlots(rows, decoded.damage);
    const DeferredDamage::Collector collector(decoded.damage);
    const StepRows identity{rows.picks, rows.chances, static_cast<size_t>(step.valid)};
    made = setup_.stage->Apply(*setup_.source, identity, std::move(made));
    decoded.step = MakeStep(step, setup_.epoch, std::move(made));
    return true;
  } catch (...) {
    decoded.failure = std::current_exception();
    return false;
  }
}

bool Pipeline::DecodeTogether(std::span<PlannedStep> steps, const Rows& rows, Outcome& outcome) {
  if (steps.size() == 1) return DecodeStep(steps[0], rows, outcome);
  Gathered all;
  try {
    DeferredDamage damage;
    all = GatherFromSlots(rows, damage);
    // Damage that took no row does not tell which step it belongs to.
    if (!damage.empty() && all.lost.empty()) all.batch = nullptr;
  } catch (const Error&) {
    all.batch = nullptr;
  }
  if (!all.batch) {
    // Halving finds the step that the failure belongs to, and delivers those before it.
    const std::span<PlannedStep> front = steps.first(steps.size() / 2);
    size_t count = 0;
    for (const PlannedStep& step : front) count += step.members.size();
    return DecodeTogether(front, rows.Part(0, count), outcome) &&
           DecodeTogether(steps.subspan(front.size()), rows.Part(count, rows.picks.size() - count),
                          outcome);
  }

  const arrow::RecordBatch* const batch = all.batch.get();
  size_t done = 0;
  for (PlannedStep& step : steps) {
    CheckInterrupt();
    const size_t count = step.members.size();
    const auto lost_from_here = std::ranges::lower_bound(all.lost, done);
    if (lost_from_here != all.lost.end() && *lost_from_here < done + count) {
      // On its own, the step meets its damage again, which is then reported with it.
      if (!DecodeStep(step, rows.Part(done, count), outcome)) return false;
    } else {
      int64_t row = static_cast<int64_t>(done) - (lost_from_here - all.lost.begin());
      std::vector<RowOf> places(count);
      for (RowOf& place : places) place = {0, row++};
      BatchPtr own = TakeRows(batch->schema(), {&batch, 1}, places);
      if (!DecodeStep(step, rows.Part(done, count), outcome, std::move(own))) return false;
    }
    done += count;
  }
  return true;
}

Gathered Pipeline::GatherFromSlots(const Rows& rows, DeferredDamage& damage) {
  const auto& [picks, slots, chances] = rows;
  const DeferredDamage::Collector collector(damage);
  std::set<const Slot*> damaged_slots;
  std::vector<RowRef> refs(picks.size());
  bool all_loaded = true;
  for (size_t i = 0; i < picks.size(); ++i) {
    Slot* const slot = slots[i];
    all_loaded &= slot != nullptr;
    if (slot == nullptr) continue;
    if (slot->state.load(std::memory_order_acquire) != Slot::kLoaded) Await(*slot);
    if (!slot->damage.empty() && damaged_slots.insert(slot).second) damage.Append(slot->damage);
    if (slot->failure) std::rethrow_exception(slot->failure);
    refs[i] = {slot->data.get(), picks[i].row, chances[i]};
  }
  const Source& source = *setup_.source;
  if (all_loaded) return GatherRows(source, picks, refs);
  std::unordered_map<int64_t, const Slot*> loaded;
  for (const Slot* slot : slots) {
    if (slot != nullptr) loaded.emplace(slot->chunk, slot);
  }
  const auto in_slot = [&](int64_t chunk, bool /*cached_only*/) -> ChunkPtr {
    const auto found = loaded.find(chunk);
    return found != loaded.end() ? found->second->data : nullptr;
  };
  return ReadRows(source, picks, true, in_slot, chances);
}

void Pipeline::Await(const Slot& slot) {
  const ActivityScope idle(Activity::kIdle);
  std::unique_lock lock(mutex_);
  while (!stop_ && slot.state != Slot::kLoaded) {
    if (setup_.fetchers == 0 && !to_load_.empty()) {
      LoadNext(lock);
    } else {
      slot_loaded_.wait(lock);
    }
  }
  CheckCancelled();
}

void Pipeline::LoadNext(std::unique_lock<std::mutex>& lock) {
  std::shared_ptr<Slot> slot = to_load_.front().lock();
  to_load_.pop_front();
  lock.unlock();
  if (slot) Load(*slot);
  slot.reset();
  lock.lock();
}

void Pipeline::Load(Slot& slot) {
  std::vector<std::shared_ptr<Slot>> pending;  // The latest first.
  for (auto earlier = slot.earlier.lock(); earlier && earlier->state != Slot::kLoaded;
       earlier = earlier->earlier.lock()) {
    pending.push_back(earlier);
  }
  // A thread that waits here has taken no slot, so no two threads can wait for each other.
  for (; !pending.empty(); pending.pop_back()) {
    LoadAlone(*pending.back());
    const ActivityScope idle(Activity::kIdle);
    std::unique_lock lock(mutex_);
    slot_loaded_.wait(lock, [&] { return stop_ || pending.back()->state == Slot::kLoaded; });
  }
  LoadAlone(slot);
}

void Pipeline::LoadAlone(Slot& slot) {
  Slot::State wanted = Slot::kWanted;
  if (!slot.state.compare_exchange_strong(wanted, Slot::kLoading)) return;
  try {
    CheckCancelled();
    const ActivityScope reading(Activity::kReading);
    const DeferredDamage::Collector collector(slot.damage);
    slot.data = setup_.source->Load(slot.chunk);
  } catch (...) {
    slot.failure = std::current_exception();
  }
  {
    const std::lock_guard lock(mutex_);
    slot.state = Slot::kLoaded;
  }
  slot_loaded_.notify_all();
}

}  // namespace recordmill
