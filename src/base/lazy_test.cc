#include "base/lazy.h"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <latch>
#include <vector>

namespace recordmill {
namespace {

TEST(Lazy, IsMadeOnceHoweverManyThreadsAsk) {
  const Lazy<int> value;
  std::atomic<int> made = 0;
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&] {
      const auto make = [&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        return 40 + ++made;
      };
      EXPECT_EQ(value.Get(make), 41);
    });
  }
  threads.clear();
  EXPECT_EQ(made, 1);
}

TEST(Lazy, IsTriedAgainAfterAFailure) {
  const Lazy<int> value;
  EXPECT_THROW(value.Get([]() -> int { WrongCall("no"); }), Error);
  EXPECT_EQ(value.peek(), nullptr);
  EXPECT_EQ(value.Get([] { return 7; }), 7);
}

TEST(Lazy, AForkedChildDoesNotWaitForAThreadOfItsParent) {
  const Lazy<int> value;
  std::latch making(1);
  std::latch forked(1);
  const std::jthread maker([&] {
    value.Get([&] {
      making.count_down();
      forked.wait();
      return 1;
    });
  });
  making.wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(value.Get([] { return 2; }));
  }
  forked.count_down();
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_TRUE(WIFEXITED(status));
  EXPECT_EQ(WEXITSTATUS(status), 2);
}

}  // namespace
}  // namespace recordmill
