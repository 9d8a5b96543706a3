#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/mutex.h"
#include "recordmill/error.h"
#include "recordmill/options.h"

namespace recordmill {

/// Applies `on_error` and `max_errors`, and remembers what was lost. Thread-safe.
class SkipLog {
 public:
  SkipLog(OnError on_error, std::optional<uint64_t> max_errors)
      : skipping_(on_error == OnError::kSkip), max_errors_(max_errors) {}

  /// Makes a log for a caller that reports the entries itself, such as `verify`. It skips without a
  /// warning, and lists open ends too.
  static std::shared_ptr<SkipLog> ForInspection(std::optional<uint64_t> max_errors);

  bool skipping() const { return skipping_; }
  bool inspecting() const { return inspecting_; }
  /// Calls Tolerate() if damage is skipped, and otherwise throws the damage as an Error.
  void Report(const Damage& damage);
  /// Lists the damage and warns, but only the first time that it is met. Throws once there are more
  /// than `max_errors` entries. While a DeferredDamage collects on this thread, all that is put
  /// off.
  void Tolerate(const Damage& damage);
  /// Warns of an *open end*: an unfinished last record in a format whose writers normally leave
  /// one.
  void ReportOpenEnd(const Damage& damage);
  /// The damage so far, sorted by file and offset.
  std::vector<Damage> entries() const;

 private:
  struct ByPlace {
    bool operator()(const Damage& a, const Damage& b) const {
      return std::tie(a.where.file, a.where.byte_offset, a.where.record, a.cause) <
             std::tie(b.where.file, b.where.byte_offset, b.where.record, b.cause);
    }
  };

  bool skipping_;
  bool inspecting_ = false;
  std::optional<uint64_t> max_errors_;
  mutable BriefMutex mutex_;
  std::set<Damage, ByPlace> entries_ GUARDED_BY(mutex_);
};

/// Damage that was met while reading ahead. It must not count until the reader reaches it, or the
/// batch that fails `max_errors` would depend on how far ahead the threads are.
class DeferredDamage {
 public:
  /// While one lives, SkipLog::Tolerate() on this thread only adds to `into`.
  class Collector {
   public:
    explicit Collector(DeferredDamage& into);
    Collector(const Collector&) = delete;
    Collector& operator=(const Collector&) = delete;
    ~Collector();

   private:
    DeferredDamage* outer_;
  };

  void Append(const DeferredDamage& other);
  bool empty() const { return entries_.empty(); }
  /// Passes the damage on to its logs, which must still exist, in the order in which it was met.
  void Report() const;

 private:
  friend class SkipLog;
  std::vector<std::pair<SkipLog*, Damage>> entries_;
};

}  // namespace recordmill
