#include "base/mutex.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

namespace recordmill {
namespace {

/// Two counters that differ only while the mutex is held.
class Twins {
 public:
  void Advance() {
    const MutexLock lock(mutex_);
    ++first_;
    std::this_thread::yield();
    const MutexLock nested(inner_mutex_);
    ++second_;
  }
  bool Agree() {
    const MutexLock lock(mutex_);
    const MutexLock nested(inner_mutex_);
    return first_ == second_;
  }

 private:
  BriefMutex mutex_;
  BriefMutex inner_mutex_;
  int64_t first_ GUARDED_BY(mutex_) = 0;
  int64_t second_ GUARDED_BY(inner_mutex_) = 0;
};

TEST(BriefMutex, AForkedChildFindsItFreeAndItsDataConsistent) {
  Twins twins;
  const auto advance = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) twins.Advance();
  };
  const std::jthread threads[] = {std::jthread(advance), std::jthread(advance)};
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(30);
      _exit(twins.Agree() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace recordmill
