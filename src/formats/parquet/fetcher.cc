#include "formats/parquet/fetcher.h"

#include <algorithm>

#include "base/fail.h"
#include "base/threads.h"

namespace recordmill::pq {
namespace {

// The kernel copies several times slower where source and target are a few bytes out of step.
constexpr uint64_t kAlignment = 64;
// Enough to hold the next page's header, or several small pages.
constexpr uint64_t kLocalReadAhead = 16 * kKiB;
constexpr uint64_t kRemoteReadAhead = 8 * kMiB;
// A round trip takes about as long as this many bytes.
constexpr uint64_t kWidestHole = 256 * kKiB;
constexpr int kConcurrentRequests = 8;

}  // namespace

void Fetcher::Fill(Block& block) const {
  const Extent extent = std::exchange(block.extent, {});
  block.bytes.Resize(0);
  block.bytes.Resize(extent.size());
  file_.ReadAt(extent.begin, {block.bytes.data(), block.bytes.size()});
  block.extent = extent;
}

void Fetcher::Expect(std::vector<Extent> extents) {
  if (!file_.remote()) return;
  expected_.clear();
  std::ranges::sort(extents, {}, &Extent::begin);
  for (const Extent& extent : extents) {
    if (extent.size() == 0 || extent.end > file_.size()) continue;
    if (expected_.empty() || extent.begin > expected_.back().extent.end + kWidestHole) {
      expected_.push_back({extent});
    }
    expected_.back().extent.end = std::max(expected_.back().extent.end, extent.end);
  }
  ParallelFor(expected_.size(), IoThreads(kConcurrentRequests),
              [&](size_t at) { Fill(expected_[at]); });
}

Bytes Fetcher::View(Extent extent, uint64_t least) {
  if (extent.end > file_.size()) {
    Corrupt("bytes {} to {} lie past the end of the file", extent.begin, extent.end);
  }
  const uint64_t needed = std::min(extent.begin + least, extent.end);
  const auto holds = [&](const Block& block) {
    return block.extent.begin <= extent.begin && needed <= block.extent.end;
  };
  const auto found = std::ranges::lower_bound(expected_, needed, {},
                                              [](const Block& block) { return block.extent.end; });
  const Block& block = found != expected_.end() && holds(*found) ? *found : window_;
  if (!holds(block)) {
    const uint64_t ahead = file_.remote() ? kRemoteReadAhead : kLocalReadAhead;
    window_.extent = {extent.begin / kAlignment * kAlignment, std::min(needed + ahead, extent.end)};
    Fill(window_);
  }
  const uint64_t end = std::min(extent.end, block.extent.end);
  return block.bytes.bytes().subspan(extent.begin - block.extent.begin, end - extent.begin);
}

}  // namespace recordmill::pq
