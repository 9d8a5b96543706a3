#include "io/remote_file.h"

#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <chrono>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/threads.h"

namespace recordmill {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

/// One connection is slow, so a read longer than this is fetched as several ranges at once.
constexpr uint64_t kLongestRange = 8 * kMiB;
constexpr uint64_t kRange = 4 * kMiB;
constexpr Parallelism kRangesAtOnce = IoThreads(8);
/// How long a look-up is put off so that it can vouch for the reads under way too.
constexpr milliseconds kLongestWaitForReads{20};

}  // namespace

RemoteFile::Activity& RemoteFile::activity() const {
  const pid_t self = getpid();
  if (activity_.process != self) activity_ = {.process = self};
  return activity_;
}

void RemoteFile::ReadAt(uint64_t offset, std::span<uint8_t> out) const {
  if (out.empty()) return;
  {
    const MutexLock lock(mutex_);
    ++activity().reads_under_way;
  }
  try {
    const bool split = out.size() > kLongestRange && info().serves_ranges;
    const uint64_t range = split ? kRange : out.size();
    ParallelFor(CeilDiv<uint64_t>(out.size(), range), kRangesAtOnce, [&](size_t i) {
      const uint64_t start = i * range;
      Fetch(offset + start, out.subspan(start, std::min(range, out.size() - start)));
    });
  } catch (...) {
    EndRead();
    throw;
  }
  EndRead();
}

void RemoteFile::EndRead() const {
  const MutexLock lock(mutex_);
  --activity().reads_under_way;
  ++reads_ended_;
}

uint64_t RemoteFile::AwaitReads() const {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitForReads;
  while (true) {
    {
      const MutexLock lock(mutex_);
      const bool quiet = activity().reads_under_way <= 0;
      if (quiet || std::chrono::steady_clock::now() >= deadline) return reads_ended_;
    }
    std::this_thread::sleep_for(milliseconds(1));
  }
}

bool RemoteFile::WasReplaced() const {
  uint64_t reads_to_confirm = 0;
  while (true) {
    {
      const MutexLock lock(mutex_);
      if (reads_to_confirm == 0) reads_to_confirm = reads_ended_;
      if (reads_confirmed_ >= reads_to_confirm) return false;
      if (replaced_) return true;
      const bool another_looks_up = std::exchange(activity().looking_up, true);
      if (!another_looks_up) break;
    }
    // This polls because a condition variable would not survive fork().
    CheckInterrupt();
    std::this_thread::sleep_for(milliseconds(1));
  }
  try {
    const uint64_t reads = AwaitReads();
    assert(reads >= reads_to_confirm);
    const bool current = IsCurrent();
    const MutexLock lock(mutex_);
    activity().looking_up = false;
    replaced_ = !current;
    if (current) reads_confirmed_ = reads;
    return replaced_;
  } catch (...) {
    const MutexLock lock(mutex_);
    activity().looking_up = false;
    throw;
  }
}

void RemoteFile::AwaitStableVersion() const {
  const auto stable = std::chrono::floor<seconds>(std::chrono::nanoseconds(info().modified_ns));
  const auto left = stable + seconds(1) - std::chrono::system_clock::now().time_since_epoch();
  // More than a second means that the clocks disagree, and waiting would prove nothing.
  if (left <= seconds(1)) std::this_thread::sleep_for(left);
}

}  // namespace recordmill
