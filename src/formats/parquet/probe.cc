#include "formats/parquet/probe.h"

#include <arrow/type.h>

#include "base/fail.h"
#include "base/threads.h"
#include "formats/parquet/group_reader.h"
#include "formats/parquet/nodes.h"

namespace recordmill::pq {
namespace {

constexpr uint64_t kMostListBytes = 256 * kMiB;
constexpr uint64_t kMostTimeBytes = 64 * kMiB;

/// Calls visit(LeafRows) for one leaf of a row group, in runs that take little memory. Stops once
/// about `most_bytes` are decoded.
template <typename Visit>
void ScanLeaf(const Footer& footer, const RowGroup& group, int leaf, uint64_t most_bytes,
              const Visit& visit) {
  constexpr uint64_t kRunBytes = 16 * kMiB;
  const auto runs = static_cast<int64_t>(group.columns[leaf].decoded_bytes / kRunBytes + 1);
  const int64_t step = CeilDiv(group.rows, runs);
  Caches caches;
  uint64_t bytes = 0;
  for (int64_t first = 0; first < group.rows && bytes < most_bytes; first += step) {
    bytes += kRunBytes;
    const RowRange rows{first, std::min(first + step, group.rows)};
    visit(GroupReader(footer, group, {&rows, 1}, {&leaf, 1}, caches).Read(leaf));
  }
}

/// The leaves in lists whose statistics count nulls, but not by level.
std::vector<int> DoubtfulLeaves(const Footer& footer) {
  std::vector<int> leaves;
  for (int leaf = 0; leaf < std::ssize(footer.leaves); ++leaf) {
    const bool listed = footer.leaves[leaf].max_repetition > 0;
    if (listed && footer.levels[leaf].all() && footer.nulls[leaf]) leaves.push_back(leaf);
  }
  return leaves;
}

void FindLevels(Footer& footer, int leaf) try {
  std::array<bool, 256> seen{};
  for (const RowGroup& group : footer.groups) {
    if (group.rows == 0) continue;
    ScanLeaf(footer, group, leaf, UINT64_MAX, [&](const LeafRows& rows) {
      for (const uint8_t level : rows.definition.bytes()) seen[level] = true;
    });
  }
  for (size_t level = 0; level < seen.size(); ++level) footer.levels[leaf][level] = seen[level];
} catch (const BadData&) {
  return;
}

/// The most days by which a time lies from 1970. INT96 ends in the Julian day.
int64_t FarthestDay(const Footer& footer, const RowGroup& group, int leaf, uint64_t most_bytes) {
  constexpr int64_t kEpochDay = 2'440'588;
  int64_t farthest = 0;
  try {
    ScanLeaf(footer, group, leaf, most_bytes, [&](const LeafRows& rows) {
      for (size_t i = 0; i < rows.values.count; ++i) {
        const int64_t day = Load<int32_t>(rows.values.data.data() + 12 * i + 8) - kEpochDay;
        farthest = std::max(farthest, day < 0 ? -day : day + 1);
      }
    });
  } catch (const BadData&) {
    return farthest;
  }
  return farthest;
}

void SetInt96Unit(const Footer& footer, Node& node, arrow::TimeUnit::type unit) {
  for (Node& child : node.children) SetInt96Unit(footer, child, unit);
  if (node.field->type()->id() != arrow::Type::TIMESTAMP) return;
  if (footer.leaves[node.first_leaf].physical != Leaf::Physical::kInt96) return;
  const auto& type = static_cast<const arrow::TimestampType&>(*node.field->type());
  node.field = node.field->WithType(arrow::timestamp(unit, type.timezone()));
}

}  // namespace

void TellEmptyListsFromNulls(std::span<Footer> files) {
  uint64_t bytes = 0;
  std::vector<Footer*> doubtful;
  for (Footer& footer : files) {
    const std::vector<int> leaves = DoubtfulLeaves(footer);
    if (!leaves.empty()) doubtful.push_back(&footer);
    for (const RowGroup& group : footer.groups) {
      if (group.rows == 0) continue;
      for (const int leaf : leaves) bytes += group.columns[leaf].decoded_bytes;
      if (bytes > kMostListBytes) return;
    }
  }
  if (doubtful.empty()) return;
  const Parallelism threads = files[0].file->remote() ? kRemoteThreads : AvailableCores();
  ParallelFor(doubtful.size(), threads, [&](size_t at) {
    Footer& footer = *doubtful[at];
    for (const int leaf : DoubtfulLeaves(footer)) FindLevels(footer, leaf);
    for (Node& node : footer.fields) Restate(node, footer.levels);
  });
}

void FitInt96Unit(std::span<Footer> files) {
  // Each column of a row group costs a request or a read, however small it is.
  constexpr uint64_t kLeastCost = 256 * kKiB;
  uint64_t budget = kMostTimeBytes;
  int64_t farthest = 0;
  for (const Footer& footer : files) {
    for (const RowGroup& group : footer.groups) {
      for (int leaf = 0; leaf < std::ssize(group.columns) && budget > 0; ++leaf) {
        if (footer.leaves[leaf].physical != Leaf::Physical::kInt96) continue;
        farthest = std::max(farthest, FarthestDay(footer, group, leaf, budget));
        budget -= std::min(budget, std::max(group.columns[leaf].decoded_bytes, kLeastCost));
      }
    }
  }
  constexpr int64_t kDaysInNanoseconds = INT64_MAX / 86'400'000'000'000;
  constexpr int64_t kDaysInMicroseconds = INT64_MAX / 86'400'000'000;
  if (farthest <= kDaysInNanoseconds) return;
  const auto unit =
      farthest <= kDaysInMicroseconds ? arrow::TimeUnit::MICRO : arrow::TimeUnit::MILLI;
  for (Footer& footer : files) {
    for (Node& node : footer.fields) {
      SetInt96Unit(footer, node, unit);
      Restate(node, footer.levels);
    }
  }
}

}  // namespace recordmill::pq
