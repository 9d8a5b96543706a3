#include "order/backlog.h"

#include <algorithm>
#include <tuple>

#include "base/bytes.h"

namespace recordmill {
namespace {

/// Splits the spans where their passes end, and sorts the parts by pass. A tiny table that is read
/// very often in each epoch can have too many passes for that. The last ones then stay in one part.
std::vector<LaneSpan> ByPass(const std::vector<LaneSpan>& spans) {
  constexpr size_t kMostParts = 4096;
  constexpr size_t kLeastPasses = 3;
  std::vector<LaneSpan> parts;
  for (LaneSpan span : spans) {
    const size_t passes = std::max(kMostParts / spans.size(), kLeastPasses);
    for (size_t pass = 0; pass < passes && span.size() > 0; ++pass) {
      LaneSpan& first = parts.emplace_back(span);
      first.end = std::min(span.end, (span.first_pass() + 1) * span.lane_size());
      span.begin = first.end;
    }
    if (span.size() > 0) parts.push_back(span);
  }
  std::ranges::stable_sort(parts, {}, &LaneSpan::first_pass);
  return parts;
}

/// Joins adjacent spans of the same lane, which an earlier remix had split among several lanes.
std::vector<LaneSpan> Joined(std::vector<LaneSpan> spans) {
  const auto lane_of = [](const LaneSpan& s) {
    return std::tuple(s.first_row, s.end_row, s.windowing);
  };
  std::ranges::sort(spans, {},
                    [&](const LaneSpan& s) { return std::tuple(lane_of(s), s.begin, s.end); });
  std::vector<LaneSpan> joined;
  for (const LaneSpan& span : spans) {
    if (!joined.empty() && lane_of(joined.back()) == lane_of(span) &&
        joined.back().end == span.begin) {
      joined.back().end = span.end;
    } else {
      joined.push_back(span);
    }
  }
  return joined;
}

}  // namespace

void AddPlaces(const std::vector<LaneSpan>& spans, int64_t begin, int64_t end,
               std::vector<LaneSpan>& out) {
  for (const LaneSpan& span : spans) {
    // Here `begin` and `end` count from the start of `span`.
    const int64_t from = std::clamp<int64_t>(begin, 0, span.size());
    const int64_t to = std::clamp<int64_t>(end, 0, span.size());
    if (from < to) {
      LaneSpan& part = out.emplace_back(span);
      part.begin = span.begin + from;
      part.end = span.begin + to;
    }
    if (end <= span.size() || span.end == LaneSpan::kEndless) return;
    begin -= span.size();
    if (end != LaneSpan::kEndless) end -= span.size();
  }
}

std::vector<LaneSpan> ShareOfBacklog(const Backlog& backlog, int64_t first, int64_t end,
                                     int64_t draws) {
  std::vector<LaneSpan> share;
  const std::vector<LaneSpan> parts = ByPass(backlog.spans);
  for (auto next = parts.begin(); next != parts.end();) {
    std::vector<LaneSpan> pass;
    __uint128_t places = 0;
    const int64_t number = next->first_pass();
    for (; next != parts.end() && next->first_pass() == number; ++next) {
      pass.push_back(*next);
      places += next->size();
    }
    AddPlaces(pass, static_cast<int64_t>(places * first / draws),
              static_cast<int64_t>(places * end / draws), share);
  }
  return share;
}

Backlog MakeBacklog(int64_t stream, std::vector<LaneSpan> unread) {
  Backlog backlog{stream};
  unread = Joined(std::move(unread));
  for (const LaneSpan& span : unread) {
    // A running lane has begun the places before its span. An earlier backlog's are all owed.
    const int64_t last_begun = span.end == LaneSpan::kEndless ? span.begin : span.end;
    backlog.next_pass = std::max(backlog.next_pass, CeilDiv(last_begun, span.lane_size()));
  }
  for (LaneSpan& span : unread) {
    if (span.end == LaneSpan::kEndless) span.end = backlog.next_pass * span.lane_size();
    if (span.size() > 0) backlog.spans.push_back(span);
  }
  std::ranges::stable_sort(backlog.spans, {}, &LaneSpan::first_pass);
  return backlog;
}

}  // namespace recordmill
