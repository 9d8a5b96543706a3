#include "base/machine.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

#include "base/bytes.h"
#include "base/environment.h"
#include "base/parse_number.h"
#include "base/threads.h"

namespace recordmill {
namespace {

constexpr int64_t kMostLocalRanks = 4096;
constexpr int64_t kUsualGpusPerMachine = 8;

std::vector<std::string> Split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream in(text);
  for (std::string part; std::getline(in, part, separator);) parts.push_back(part);
  return parts;
}

std::vector<std::string> LinesOf(const std::string& path) {
  std::vector<std::string> lines;
  std::ifstream in(path);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

bool Lists(const std::string& commas, const std::string& name) {
  return std::ranges::count(Split(commas, ','), name) > 0;
}

/// The file's word at `place`. "max" and -1, which mean no limit, are no such numbers.
std::optional<uint64_t> NumberIn(const std::string& path, int place = 0) {
  std::ifstream in(path);
  std::string word;
  for (int i = 0; i <= place; ++i) in >> word;
  return in ? ParseNumber<uint64_t>(word) : std::nullopt;
}

/// The number after the word `name`.
std::optional<uint64_t> FieldIn(const std::string& path, const std::string& name) {
  std::ifstream in(path);
  for (std::string word; in >> word;) {
    if (word == name && in >> word) return ParseNumber<uint64_t>(word);
  }
  return std::nullopt;
}

/// The folders of this process's group and of its ancestors, as far as they are mounted. An empty
/// `controller` stands for the one hierarchy of version 2.
std::vector<std::string> GroupFolders(const std::string& root, const std::string& controller) {
  std::optional<std::string> group;
  for (const std::string& line : LinesOf(root + "/proc/self/cgroup")) {
    // "4:cpu,cpuacct:/job/7", or "0::/job/7".
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string names = line.substr(first + 1, second - first - 1);
    if (controller.empty() ? names.empty() : Lists(names, controller)) {
      group = line.substr(second + 1);
    }
  }
  if (!group) return {};

  std::vector<std::string> folders;
  for (const std::string& line : LinesOf(root + "/proc/self/mountinfo")) {
    // "30 25 0:26 /job /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu": group /job is mounted there.
    const std::vector<std::string> words = Split(line, ' ');
    if (words.size() < 9) continue;
    const std::string& type = words[words.size() - 3];
    const bool wanted = controller.empty() ? type == "cgroup2"
                                           : type == "cgroup" && Lists(words.back(), controller);
    if (!wanted) continue;
    const std::string mounted = words[3] == "/" ? "" : words[3];
    std::string below = group->starts_with(mounted) ? group->substr(mounted.size()) : "";
    const std::string top = root + words[4];
    for (; below.starts_with('/'); below.resize(below.rfind('/'))) folders.push_back(top + below);
    folders.push_back(top);
  }
  return folders;
}

template <typename T>
void Lower(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

/// The names of a version's files, and of the field of memory.stat that counts the page cache.
struct MemoryFiles {
  const char* limit;
  const char* usage;
  const char* cache;
};

void AddMemoryLimit(const std::string& folder, const MemoryFiles& files, CgroupLimits& limits) {
  const std::optional<uint64_t> limit = NumberIn(folder + files.limit);
  if (!limit) return;
  const uint64_t usage = NumberIn(folder + files.usage).value_or(0);
  const uint64_t cache = FieldIn(folder + "/memory.stat", files.cache).value_or(0);
  const uint64_t used = usage - std::min(cache, usage);
  Lower(limits.memory, *limit);
  Lower(limits.free_memory, *limit - std::min(used, *limit));
}

void AddCpuQuota(std::optional<uint64_t> quota, std::optional<uint64_t> period,
                 CgroupLimits& limits) {
  if (!quota || !period || *period == 0) return;
  Lower(limits.cores, static_cast<int>(std::clamp<uint64_t>(CeilDiv(*quota, *period), 1, 1 << 20)));
}

std::optional<int64_t> CountIn(const char* variable) {
  const std::optional<int64_t> count = ParseNumber<int64_t>(EnvironmentVariable(variable));
  return count > 0 ? count : std::nullopt;
}

/// The most tasks on any node, so that all ranks get the same answer. The form is "4(x2),3".
std::optional<int64_t> SlurmTasksPerNode() {
  std::optional<int64_t> most;
  for (const char* variable : {"SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"}) {
    for (const std::string& part : Split(EnvironmentVariable(variable), ',')) {
      most = std::max(most, ParseNumber<int64_t>(part.substr(0, part.find('('))));
    }
    if (most) return most;
  }
  return CountIn("SLURM_NTASKS_PER_NODE");
}

/// Lightning sets LOCAL_RANK, but not how many there are. It starts a rank per GPU at most.
int64_t LightningRanks(int64_t world_size) {
  const int64_t gpus = std::ssize(Split(EnvironmentVariable("CUDA_VISIBLE_DEVICES"), ','));
  return std::min(CountIn("WORLD_SIZE").value_or(world_size),
                  gpus > 1 ? gpus : kUsualGpusPerMachine);
}

int64_t LocalRanks(int64_t world_size) {
  // torchrun comes first, since SLURM may have started it as one task.
  if (const auto ranks = CountIn("LOCAL_WORLD_SIZE")) return *ranks;
  if (const auto ranks = CountIn("OMPI_COMM_WORLD_LOCAL_SIZE")) return *ranks;
  if (const auto ranks = SlurmTasksPerNode(); ranks > 1) return *ranks;
  return EnvironmentVariable("LOCAL_RANK").empty() ? 1 : LightningRanks(world_size);
}

}  // namespace

CgroupLimits ReadCgroupLimits(const std::string& root) {
  CgroupLimits limits;
  for (const std::string& folder : GroupFolders(root, "")) {
    AddMemoryLimit(folder, {"/memory.max", "/memory.current", "file"}, limits);
    AddMemoryLimit(folder, {"/memory.high", "/memory.current", "file"}, limits);
    AddCpuQuota(NumberIn(folder + "/cpu.max"), NumberIn(folder + "/cpu.max", 1), limits);
  }
  for (const std::string& folder : GroupFolders(root, "memory")) {
    AddMemoryLimit(folder, {"/memory.limit_in_bytes", "/memory.usage_in_bytes", "total_cache"},
                   limits);
  }
  for (const std::string& folder : GroupFolders(root, "cpu")) {
    AddCpuQuota(NumberIn(folder + "/cpu.cfs_quota_us"), NumberIn(folder + "/cpu.cfs_period_us"),
                limits);
  }
  return limits;
}

uint64_t MemoryLimit() {
  const uint64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(machine, ReadCgroupLimits().memory.value_or(machine));
}

uint64_t AvailableMemory() {
  const uint64_t machine = FieldIn("/proc/meminfo", "MemAvailable:").value_or(0) * kKiB;
  return std::min(machine, ReadCgroupLimits().free_memory.value_or(machine));
}

RankShare ShareOfRank(int64_t world_size) {
  const int64_t ranks = std::clamp<int64_t>(LocalRanks(world_size), 1, kMostLocalRanks);
  const int64_t available = AvailableCores();
  int64_t cores = available / ranks;
  // SLURM may have bound each task to its own cores, which must not be divided again.
  if (ranks == SlurmTasksPerNode() && !CountIn("LOCAL_WORLD_SIZE")) {
    const int64_t of_node = CountIn("SLURM_CPUS_ON_NODE").value_or(available);
    cores = std::min(available, CountIn("SLURM_CPUS_PER_TASK").value_or(of_node / ranks));
  }
  return {MemoryLimit() / ranks, static_cast<int>(std::max<int64_t>(cores, 1))};
}

}  // namespace recordmill
