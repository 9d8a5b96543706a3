#include "base/machine.h"

#include <filesystem>
#include <map>

#include "base/bytes.h"
#include "base/threads.h"
#include "testing/fixtures.h"

namespace recordmill {
namespace {

using Texts = std::map<std::string, std::string>;

CgroupLimits LimitsOf(const Texts& files) {
  const TempFolder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories(
        std::filesystem::path(root.path() + "/" + name).parent_path());
    root.Write(name, text);
  }
  return ReadCgroupLimits(root.path());
}

TEST(CgroupLimits, Version2TakesTheTightestOfTheGroupAndItsAncestors) {
  const CgroupLimits limits = LimitsOf(
      {{"proc/self/cgroup", "0::/job/step\n"},
       {"proc/self/mountinfo", "30 25 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"},
       {"sys/fs/cgroup/job/memory.max", "1000\n"},
       {"sys/fs/cgroup/job/memory.current", "900\n"},
       {"sys/fs/cgroup/job/memory.stat", "anon 300\nfile 600\n"},
       {"sys/fs/cgroup/job/cpu.max", "max 100000\n"},
       {"sys/fs/cgroup/job/step/memory.max", "max\n"},
       {"sys/fs/cgroup/job/step/cpu.max", "250000 100000\n"}});
  EXPECT_EQ(limits.memory, 1000U);
  EXPECT_EQ(limits.free_memory, 700U);
  EXPECT_EQ(limits.cores, 3);
}

TEST(CgroupLimits, Version1FindsTheGroupThatAContainerMountsAsItsRoot) {
  const CgroupLimits limits = LimitsOf(
      {{"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/a\n3:memory:/docker/a\n"},
       {"proc/self/mountinfo",
        "31 25 0:27 /docker/a /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
        "32 25 0:28 /docker/a /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"},
       {"sys/fs/cgroup/memory/memory.limit_in_bytes", "2147483648\n"},
       {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
       {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}});
  EXPECT_EQ(limits.memory, 2 * kGiB);
  EXPECT_EQ(limits.cores, 1);
}

TEST(CgroupLimits, WhatCannotBeReadIsNoLimit) {
  const CgroupLimits limits = LimitsOf(
      {{"proc/self/cgroup", "nonsense\n4:cpu:/\n"},
       {"proc/self/mountinfo", "short line\n32 25 0:28 / /cpu ro - cgroup cgroup rw,cpu\n"},
       {"cpu/cpu.cfs_quota_us", "-1\n"},
       {"cpu/cpu.cfs_period_us", "100000\n"}});
  EXPECT_FALSE(limits.memory || limits.cores);
  EXPECT_FALSE(LimitsOf({}).memory);
}

RankShare ShareUnder(const Texts& variables, int64_t world_size) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  const RankShare share = ShareOfRank(world_size);
  for (const auto& [name, value] : variables) unsetenv(name.c_str());
  return share;
}

TEST(RankShare, CountsTheRanksThatEachLauncherPutsOnTheMachine) {
  const uint64_t all = MemoryLimit();
  EXPECT_EQ(ShareUnder({}, 64).memory, all);
  EXPECT_EQ(ShareUnder({{"LOCAL_WORLD_SIZE", "4"}, {"SLURM_TASKS_PER_NODE", "1"}}, 64).memory,
            all / 4);
  EXPECT_EQ(ShareUnder({{"SLURM_STEP_TASKS_PER_NODE", "3(x2),6,1"}}, 13).memory, all / 6);
  EXPECT_EQ(ShareUnder({{"LOCAL_RANK", "1"}}, 2).memory, all / 2);
  EXPECT_EQ(ShareUnder({{"LOCAL_RANK", "1"}, {"CUDA_VISIBLE_DEVICES", "0,1,2"}}, 12).memory,
            all / 3);
}

TEST(RankShare, DoesNotDivideTheCoresThatSlurmGaveATask) {
  const std::string cores = std::to_string(AvailableCores());
  EXPECT_EQ(
      ShareUnder({{"SLURM_TASKS_PER_NODE", "4096"}, {"SLURM_CPUS_PER_TASK", cores}}, 4096).cores,
      AvailableCores());
  EXPECT_EQ(ShareUnder({{"LOCAL_WORLD_SIZE", cores}}, 64).cores, 1);
}

}  // namespace
}  // namespace recordmill
