#pragma once

// How much of the machine a process may use. Nothing is cached, and all functions are thread-safe.

#include <cstdint>
#include <optional>
#include <string>

namespace recordmill {

/// The tightest limits among a process's control groups (cgroups v1 or v2) and their ancestors.
struct CgroupLimits {
  std::optional<uint64_t> memory;
  /// What is left under the limits on memory. The page cache counts as free.
  std::optional<uint64_t> free_memory;
  std::optional<int> cores;  ///< The CPU quota, rounded up.
};

/// A limit that cannot be read counts as absent. Tests pass a `root` to put before /proc and /sys.
CgroupLimits ReadCgroupLimits(const std::string& root = "");

/// The machine's memory, or the control group's if that is less.
uint64_t MemoryLimit();
/// The part of MemoryLimit() that is free now.
uint64_t AvailableMemory();

/// One rank's part of the machine.
struct RankShare {
  uint64_t memory = 0;
  int cores = 1;
};

/// Divides the machine among the ranks that run on it. Their number comes from the variables that
/// torchrun, Lightning, SLURM and Open MPI set. `world_size` is the number of ranks in the whole
/// job, as far as the caller knows it.
RankShare ShareOfRank(int64_t world_size);

}  // namespace recordmill
