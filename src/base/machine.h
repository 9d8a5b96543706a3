#pragma once

// How much of the machine a process may use. Each call looks anew. Any thread.

#include <cstdint>
#include <optional>
#include <string>

namespace recordmill {

/// The tightest limits of a process's control groups and their ancestors, in version 1 or 2.
struct CgroupLimits {
  std::optional<uint64_t> memory;
  /// What is left under the limits on memory. The page cache counts as free.
  std::optional<uint64_t> free_memory;
  std::optional<int> cores;  ///< The CPU quota, rounded up.
};

/// `root` is put before /proc and /sys, for tests. Whatever cannot be read is no limit.
CgroupLimits ReadCgroupLimits(const std::string& root = "");

/// The machine's memory, or the control group's if that is less.
uint64_t MemoryLimit();
/// How much of that nobody uses now.
uint64_t AvailableMemory();

/// One rank's part of the machine.
struct RankShare {
  uint64_t memory = 0;
  int cores = 1;
};

/// The ranks on the machine are told from the variables that torchrun, Lightning, SLURM and Open
/// MPI set. `world_size` is that of the job, as far as the caller knows it.
RankShare ShareOfRank(int64_t world_size);

}  // namespace recordmill
