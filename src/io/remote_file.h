#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>

#include "base/mutex.h"
#include "io/file.h"

namespace recordmill {

/// What all files behind a network have in common: long reads are split, and readers share the
/// requests that confirm the file's version.
class RemoteFile : public File {
 public:
  using File::File;

  void ReadAt(uint64_t offset, std::span<uint8_t> out) const final;
  bool MayHaveChanged() const final { return !info().reads_check_version; }
  /// Answers for the reads that have ended so far. One look-up vouches for all reads that ended
  /// before it began, so concurrent readers share it, and none is made if nothing was read since.
  bool WasReplaced() const final;
  void AwaitStableVersion() const final;
  bool remote() const final { return true; }

 protected:
  /// Fills `out`, which is not empty, with one request and its retries.
  virtual void Fetch(uint64_t offset, std::span<uint8_t> out) const = 0;
  /// Asks the server whether the path still leads to the listed version.
  virtual bool IsCurrent() const = 0;

 private:
  /// What the threads of one process are doing with the file.
  struct Activity {
    pid_t process = 0;
    int reads_under_way = 0;
    bool looking_up = false;
  };

  /// A forked child has none of its parent's threads, so it starts with no activity.
  Activity& activity() const REQUIRES(mutex_);
  void EndRead() const;
  /// Waits a moment for the reads under way, and returns the value of `reads_ended_` after that.
  uint64_t AwaitReads() const;

  mutable BriefMutex mutex_;
  mutable Activity activity_ GUARDED_BY(mutex_);
  // Opening the file counts as the first read. Invariant: reads_confirmed_ <= reads_ended_.
  mutable uint64_t reads_ended_ GUARDED_BY(mutex_) = 1;
  mutable uint64_t reads_confirmed_ GUARDED_BY(mutex_) = 0;
  mutable bool replaced_ GUARDED_BY(mutex_) = false;
};

}  // namespace recordmill
