#include "loader/pipeline.h"

#include <pthread.h>

#include <cassert>
#include <set>

#include "base/checksum.h"
#include "base/environment.h"
#include "base/threads.h"
#include "columns/take.h"
#include "columns/value_bytes.h"

namespace recordmill {
namespace {

/// A window of up to this many chunks loads so quickly that the first batch may wait for it.
constexpr size_t kQuicklyLoaded = 16;

/// A consumer that waits for tasks as short as this is woken for several at once. Each waking costs
/// it tens of microseconds, mostly to refill its caches, and no other thread can take that over.
constexpr std::chrono::milliseconds kShortTask{8};
constexpr int64_t kMostTasksPerWaking = 4;

/// Estimates a step's memory. Each array has some overhead, which adds up in small batches.
uint64_t MemoryOf(const Step& step) {
  constexpr uint64_t kBytesPerArray = 512;
  if (!step.batch) return 0;
  const uint64_t columns = step.batch->num_columns();
  // ValueBytes() leaves out offsets, of which a column may have one per row.
  return step.bytes + columns * (kBytesPerArray + step.rows * sizeof(int32_t));
}

/// Returns each row's RowRef::chance. A mixture meets a record again only in another pass over its
/// data set, so a repeat draws anew. Seed 0, epoch 0 and pass 0 give the chance 0, as random access
/// does.
std::vector<uint64_t> ChancesAt(std::span<const WindowPlace> places, uint64_t seed, int64_t epoch) {
  const auto hash = [](uint64_t seed, int64_t epoch, int64_t pass) {
    return HashCombine(HashCombine(Scramble(seed), epoch), pass);
  };
  std::vector<uint64_t> chances(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    const int64_t pass = places[i].window->pass;
    const bool as_before = i > 0 && places[i - 1].window->pass == pass;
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
    const MutexLock lock(mutex_);
    stop_ = true;
  }
  work_ready_.NotifyAll();
  slot_loaded_.NotifyAll();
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
  Outcome outcome;
  {
    const MutexLock lock(mutex_);
    auto check_at = std::chrono::steady_clock::now() + kInterruptPeriod;
    while (!outcomes_.contains(tasks_taken_)) {
      // Waking early must not put the check off.
      if (outcome_ready_.WaitFor(mutex_, check_at - std::chrono::steady_clock::now())) continue;
      const MutexUnlock unlock(mutex_);
      CheckInterrupt();
      check_at += kInterruptPeriod;
    }
    assert(outcomes_.size() <= under_way_);
    outcome = std::move(outcomes_.extract(tasks_taken_).mapped());
    ++tasks_taken_;
    --under_way_;
  }
  // A thread that only fetches cannot take up the next task, so waking one thread may not do.
  if (setup_.fetchers > 0) {
    work_ready_.NotifyAll();
  } else {
    work_ready_.NotifyOne();
  }
  return outcome;
}

void Pipeline::Work(bool decodes) {
  pthread_setname_np(pthread_self(), "recordmill");
  const WorkerScope scope(stop_);
  const ActivityScope idle(Activity::kIdle, setup_.times);
  const MutexLock lock(mutex_);
  while (!stop_) {
    if (decodes && !planned_all_ && under_way_ < budget_.tasks()) {
      ++under_way_;
      const int64_t rows_together = budget_.rows_together();
      const MutexUnlock unlock(mutex_);
      RunNextTask(rows_together);
    } else if (!to_load_.empty()) {
      LoadNext();
    } else {
      work_ready_.Wait(mutex_);
    }
  }
}

void Pipeline::RunNextTask(int64_t rows_together) {
  Outcome outcome;
  uint64_t number = 0;
  const auto began = std::chrono::steady_clock::now();
  try {
    std::optional<Task> task = PlanTask(rows_together, number);
    if (task) Decode(*task, number == 0, rows_together > 0, outcome);
  } catch (...) {
    outcome.emplace_back().failure = std::current_exception();
  }
  Publish(number, std::move(outcome), std::chrono::steady_clock::now() - began < kShortTask);
}

std::optional<Task> Pipeline::PlanTask(int64_t rows_together, uint64_t& number) {
  std::optional<Task> task;
  std::vector<std::weak_ptr<ChunkSlot>> wanted;
  {
    const MutexLock lock(planner_mutex_);
    number = tasks_planned_++;
    task = planner_->Next(rows_together, wanted);
  }
  if (!wanted.empty()) {
    const MutexLock lock(mutex_);
    // Threads that are never idle load only their own chunks, so nothing else shortens the queue.
    while (!to_load_.empty() && to_load_.front().expired()) to_load_.pop_front();
    to_load_.insert(to_load_.end(), wanted.begin(), wanted.end());
    work_ready_.NotifyAll();
  }
  return task;
}

void Pipeline::Publish(uint64_t number, Outcome outcome, bool was_short) {
  int64_t rows = 0;
  uint64_t bytes = 0;
  for (const DecodedStep& decoded : outcome) {
    rows += decoded.step.rows;
    bytes += MemoryOf(decoded.step);
  }
  {
    const MutexLock lock(mutex_);
    const size_t allowed_before = budget_.tasks();
    budget_.Note(rows, bytes);
    if (budget_.tasks() > allowed_before) work_ready_.NotifyAll();
    if (outcome.empty() || outcome.back().failure) planned_all_ = true;
    outcomes_.emplace(number, std::move(outcome));
    if (!outcomes_.contains(tasks_taken_)) return;
    // This many outcomes can gather while every thread still has a task, so they will come.
    const int64_t worth_waking =
        std::min(static_cast<int64_t>(budget_.tasks()) - setup_.threads, kMostTasksPerWaking);
    const bool urgent = !was_short || tasks_taken_ == 0 || planned_all_;
    if (!urgent && std::ssize(outcomes_) < worth_waking) return;
  }
  outcome_ready_.NotifyOne();
}

void Pipeline::Decode(Task& task, bool is_first_task, bool together, Outcome& outcome) {
  const ActivityScope decoding(Activity::kDecoding);
  std::vector<Pick> picks(task.places.size());
  std::vector<int64_t> chunk_indexes(picks.size());
  FindPicks(task.places, picks, chunk_indexes);
  std::vector<ChunkSlot*> slots(picks.size());
  for (size_t i = 0; i < picks.size(); ++i) {
    if (task.windows[i]->slots.empty()) continue;
    // The first batch does not wait for a whole shuffle window where its rows can be read singly.
    if (is_first_task && task.windows[i]->slots.size() > kQuicklyLoaded &&
        !setup_.source->remote() && setup_.source->CanLoadRows(picks[i].chunk)) {
      continue;
    }
    slots[i] = task.windows[i]->slots[chunk_indexes[i]].get();
    if (slots[i]->state.load(std::memory_order_relaxed) == ChunkSlot::kWanted) Load(*slots[i]);
  }
  const std::vector<uint64_t> chances = ChancesAt(task.places, setup_.seed, setup_.epoch);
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
  std::set<const ChunkSlot*> damaged_slots;
  std::vector<RowRef> refs(picks.size());
  bool all_loaded = true;
  for (size_t i = 0; i < picks.size(); ++i) {
    ChunkSlot* const slot = slots[i];
    all_loaded &= slot != nullptr;
    if (slot == nullptr) continue;
    if (slot->state.load(std::memory_order_acquire) != ChunkSlot::kLoaded) Await(*slot);
    if (!slot->damage.empty() && damaged_slots.insert(slot).second) damage.Append(slot->damage);
    if (slot->failure) std::rethrow_exception(slot->failure);
    refs[i] = {slot->data.get(), picks[i].row, chances[i]};
  }
  const Source& source = *setup_.source;
  if (all_loaded) return GatherRows(source, picks, refs);

  // Some rows must be read from their files. The others still come from their slots.
  std::unordered_map<int64_t, const ChunkSlot*> loaded;
  for (const ChunkSlot* slot : slots) {
    if (slot != nullptr) loaded.emplace(slot->chunk, slot);
  }
  const auto in_slot = [&](int64_t chunk, bool /*cached_only*/) -> ChunkPtr {
    const auto found = loaded.find(chunk);
    return found != loaded.end() ? found->second->data : nullptr;
  };
  return ReadRows(source, picks, true, in_slot, chances);
}

void Pipeline::Await(const ChunkSlot& slot) {
  const ActivityScope idle(Activity::kIdle);
  const MutexLock lock(mutex_);
  while (!stop_ && slot.state != ChunkSlot::kLoaded) {
    if (setup_.fetchers == 0 && !to_load_.empty()) {
      LoadNext();
    } else {
      slot_loaded_.Wait(mutex_);
    }
  }
  CheckCancelled();
}

void Pipeline::LoadNext() {
  const std::weak_ptr<ChunkSlot> next = std::move(to_load_.front());
  to_load_.pop_front();
  const MutexUnlock unlock(mutex_);
  // The slot has expired if all its windows are done. If this is its last owner, it is freed here,
  // outside the lock.
  if (const std::shared_ptr<ChunkSlot> slot = next.lock()) Load(*slot);
}

void Pipeline::Load(ChunkSlot& slot) {
  std::vector<std::shared_ptr<ChunkSlot>> pending;  // The latest first.
  for (auto earlier = slot.earlier.lock(); earlier && earlier->state != ChunkSlot::kLoaded;
       earlier = earlier->earlier.lock()) {
    pending.push_back(earlier);
  }
  // A thread that waits here has taken no slot, so no two threads can wait for each other.
  for (; !pending.empty(); pending.pop_back()) {
    LoadAlone(*pending.back());
    const ActivityScope idle(Activity::kIdle);
    const MutexLock lock(mutex_);
    while (!stop_ && pending.back()->state != ChunkSlot::kLoaded) slot_loaded_.Wait(mutex_);
  }
  LoadAlone(slot);
}

void Pipeline::LoadAlone(ChunkSlot& slot) {
  ChunkSlot::State wanted = ChunkSlot::kWanted;
  if (!slot.state.compare_exchange_strong(wanted, ChunkSlot::kLoading)) return;
  try {
    CheckCancelled();
    const ActivityScope reading(Activity::kReading);
    const DeferredDamage::Collector collector(slot.damage);
    slot.data = setup_.source->Load(slot.chunk);
  } catch (...) {
    slot.failure = std::current_exception();
  }
  {
    const MutexLock lock(mutex_);
    slot.state = ChunkSlot::kLoaded;
  }
  slot_loaded_.NotifyAll();
}

}  // namespace recordmill
