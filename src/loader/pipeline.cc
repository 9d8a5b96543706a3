#include "loader/pipeline.h"

#include <pthread.h>

#include "base/threads.h"

namespace recordmill {
namespace {

constexpr size_t kQuicklyLoaded = 16;  // Chunks.

}  // namespace

Pipeline::Pipeline(Setup setup, std::unique_ptr<Planner> planner)
    : setup_(std::move(setup)), planner_(std::move(planner)) {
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
  if (current_ && current_->steps.empty() && !current_->failure) current_.reset();
  while (!current_) {
    std::unique_lock lock(mutex_);
    if (outcome_ready_.wait_for(lock, kInterruptPeriod,
                                [&] { return outcomes_.contains(taken_); })) {
      current_ = std::move(outcomes_.extract(taken_++).mapped());
      --under_way_;
      lock.unlock();
      if (setup_.fetchers > 0) {
        work_ready_.notify_all();
      } else {
        work_ready_.notify_one();
      }
    } else {
      lock.unlock();
      CheckInterrupt();
    }
  }
  if (current_->steps.empty()) {
    if (current_->failure) std::rethrow_exception(current_->failure);
    return std::nullopt;
  }
  Step step = std::move(current_->steps.front());
  current_->steps.pop_front();
  return step;
}

void Pipeline::Work(bool decodes) {
  pthread_setname_np(pthread_self(), "recordmill");
  const WorkerScope scope(stop_);
  std::unique_lock lock(mutex_);
  while (!stop_) {
    if (decodes && !planned_all_ && under_way_ < setup_.depth) {
      ++under_way_;
      lock.unlock();
      RunNextTask();
      lock.lock();
    } else if (!to_load_.empty()) {
      LoadNext(lock);
    } else {
      work_ready_.wait(lock);
    }
  }
}

void Pipeline::RunNextTask() {
  Outcome outcome;
  uint64_t number = 0;
  try {
    std::vector<std::weak_ptr<Slot>> wanted;
    std::unique_lock planning(planner_mutex_);
    number = planned_++;
    std::optional<Task> task = planner_->Next(wanted);
    planning.unlock();
    if (!wanted.empty()) {
      const std::lock_guard lock(mutex_);
      while (!to_load_.empty() && to_load_.front().expired()) to_load_.pop_front();
      to_load_.insert(to_load_.end(), wanted.begin(), wanted.end());
      work_ready_.notify_all();
    }
    if (task) Decode(*task, number == 0, outcome);
  } catch (...) {
    outcome.failure = std::current_exception();
  }
  std::unique_lock lock(mutex_);
  planned_all_ |= outcome.steps.empty() || outcome.failure;
  outcomes_.emplace(number, std::move(outcome));
  lock.unlock();
  outcome_ready_.notify_one();
}

void Pipeline::Decode(Task& task, bool first, Outcome& outcome) {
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
  size_t done = 0;
  for (PlannedStep& step : task.steps) {
    const size_t rows = step.members.size();
    Gathered found = DecodeStep(step, std::span(picks).subspan(done, rows),
                                std::span(slots).subspan(done, rows));
    outcome.steps.push_back({std::move(found.batch), setup_.epoch, step.label,
                             std::make_shared<Bookmark>(std::move(step.after)),
                             std::move(found.lost)});
    done += rows;
  }
}

Gathered Pipeline::DecodeStep(const PlannedStep& step, std::span<const Pick> picks,
                              std::span<Slot* const> slots) {
  std::vector<RowRef> refs(picks.size());
  bool all_loaded = true;
  for (size_t i = 0; i < picks.size(); ++i) {
    Slot* const slot = slots[i];
    all_loaded &= slot != nullptr;
    if (slot == nullptr) continue;
    if (slot->state.load(std::memory_order_acquire) != Slot::kLoaded) Await(*slot);
    if (slot->failure) std::rethrow_exception(slot->failure);
    refs[i] = {slot->data.get(), picks[i].row};
  }
  const Source& source = *setup_.source;
  const auto in_slot = [&](int64_t chunk, bool /*cached_only*/) -> ChunkPtr {
    const auto found =
        std::ranges::find_if(slots, [&](const Slot* s) { return s && s->chunk == chunk; });
    return found != slots.end() ? (*found)->data : nullptr;
  };
  const bool some_loaded = std::ranges::any_of(slots, [](const Slot* s) { return s != nullptr; });
  Gathered gathered =
      all_loaded ? GatherRows(source, picks, refs)
                 : ReadRows(source, picks, true, some_loaded ? ChunkFetcher(in_slot) : nullptr);
  if (setup_.schema->num_fields() == gathered.batch->num_columns()) return gathered;

  Buffer valid;
  gathered.ForEachRow([&](int64_t, int64_t asked) {
    valid.Push<uint8_t>(static_cast<size_t>(asked) < step.valid);
  });
  std::vector<ArrayPtr> columns = gathered.batch->column_data();
  columns.push_back(NumberArray(arrow::boolean(), std::move(valid)));
  gathered.batch = MakeBatch(setup_.schema, gathered.batch->num_rows(), std::move(columns));
  return gathered;
}

void Pipeline::Await(const Slot& slot) {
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
  Slot::State wanted = Slot::kWanted;
  if (!slot.state.compare_exchange_strong(wanted, Slot::kLoading)) return;
  try {
    CheckCancelled();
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
