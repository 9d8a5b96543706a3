#include "base/skip_log.h"

#include <utility>

#include "base/fail.h"

namespace recordmill {
namespace {

thread_local DeferredDamage* collecting = nullptr;

}  // namespace

std::shared_ptr<SkipLog> SkipLog::ForInspection(std::optional<uint64_t> max_errors) {
  auto log = std::make_shared<SkipLog>(OnError::kSkip, max_errors);
  log->inspecting_ = true;
  return log;
}

void SkipLog::Report(const Damage& damage) {
  if (!skipping_) throw damage.ToError();
  Tolerate(damage);
}

void SkipLog::Tolerate(const Damage& damage) {
  if (collecting != nullptr) {
    collecting->entries_.emplace_back(this, damage);
    return;
  }
  {
    const MutexLock lock(mutex_);
    if (entries_.contains(damage)) return;
    if (max_errors_ && entries_.size() >= *max_errors_) {
      Fail(damage.kind, damage.where, "{} (error {} of max_errors={})", damage.cause,
           entries_.size() + 1, *max_errors_);
    }
    entries_.insert(damage);
  }
  if (!inspecting_) Warn(fmt::format("skipped: {}", damage.ToError().what()));
}

void SkipLog::ReportOpenEnd(const Damage& damage) {
  if (inspecting_) return Tolerate(damage);
  Warn(fmt::format("left out an unfinished last record: {}", damage.ToError().what()));
}

std::vector<Damage> SkipLog::entries() const {
  const MutexLock lock(mutex_);
  return {entries_.begin(), entries_.end()};
}

DeferredDamage::Collector::Collector(DeferredDamage& into)
    : outer_(std::exchange(collecting, &into)) {}

DeferredDamage::Collector::~Collector() { collecting = outer_; }

void DeferredDamage::Append(const DeferredDamage& other) {
  entries_.insert(entries_.end(), other.entries_.begin(), other.entries_.end());
}

void DeferredDamage::Report() const {
  for (const auto& [log, damage] : entries_) log->Tolerate(damage);
}

}  // namespace recordmill
