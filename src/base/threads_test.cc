#include "base/threads.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <latch>
#include <set>
#include <thread>
#include <vector>

#include "base/fail.h"

namespace recordmill {
namespace {

/// Counts the leaves of loops nested `depth` deep, in alternating pools.
int CountNested(int depth) {
  if (depth == 0) return 1;
  std::atomic<int> leaves = 0;
  const Parallelism threads = depth % 3 == 0 ? kRemoteThreads : AvailableCores() + 1;
  ParallelFor(4, threads, [&](size_t) { leaves += CountNested(depth - 1); });
  return leaves;
}

TEST(ParallelFor, NestedLoopsRunEveryTaskOnce) { EXPECT_EQ(CountNested(4), 256); }

TEST(ParallelFor, ALoopRunsWhileEveryThreadOfThePoolWaitsForIt) {
  const int cores = std::max(AvailableCores(), 2);
  std::latch pool_is_full(cores);
  std::latch released(2);
  const std::jthread blocker([&] {
    ParallelFor(cores, cores, [&](size_t) {
      pool_is_full.count_down();
      released.wait();
    });
  });
  pool_is_full.wait();
  ParallelFor(2, 2, [&](size_t) { released.count_down(); });
  EXPECT_TRUE(released.try_wait());
}

TEST(ParallelFor, AWaitingTaskLendsItsCoreToTheLoopInsideIt) {
  const int cores = std::max(AvailableCores(), 2);
  std::latch all_running(cores);
  const auto inner = [&](size_t) {
    ParallelFor(cores, cores, [&](size_t) { all_running.arrive_and_wait(); });
  };
  ParallelFor(1, 1, inner, [] {});
  EXPECT_TRUE(all_running.try_wait());
}

TEST(ParallelFor, ThreadsAreReused) {
  std::vector<pid_t> ids(400);
  for (size_t at = 0; at < ids.size(); at += 2) {
    ParallelFor(2, 2, [&](size_t i) { ids[at + i] = gettid(); });
  }
  EXPECT_LT(std::set(ids.begin(), ids.end()).size(), 100U);
}

TEST(ParallelFor, TheLowestFailureIsRethrown) {
  std::latch both_started(2);
  const auto task = [&](size_t i) {
    both_started.arrive_and_wait();
    if (i == 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    WrongCall("task {}", i);
  };
  try {
    ParallelFor(100, IoThreads(2), task);
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.detail(), "task 0");
  }
}

TEST(ParallelFor, AnInterruptedCallReturnsOnlyWhenItsTasksHaveStopped) {
  std::atomic<int> started = 0;
  std::atomic<int> stopped = 0;
  const auto task = [&](size_t) {
    ++started;
    while (!IsCancelled()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    ++stopped;
  };
  const auto interrupt = [&] {
    if (started == 2) WrongCall("interrupted");
  };
  EXPECT_THROW(ParallelFor(100, IoThreads(2), task, interrupt), Error);
  EXPECT_EQ(stopped, 2);
}

TEST(ParallelFor, AForkedChildGetsThreadsOfItsOwn) {
#if defined(RECORDMILL_SANITIZE)
  GTEST_SKIP() << "ThreadSanitizer cannot start threads in the child of a threaded process";
#endif
  ASSERT_EQ(CountNested(3), 64);
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(CountNested(3) == 64 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace recordmill
