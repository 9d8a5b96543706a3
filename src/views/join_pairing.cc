#include "views/join_pairing.h"

#include <map>

#include "base/checksum.h"
#include "base/muted_warnings.h"
#include "source/gather.h"

namespace recordmill {

JoinPairing::JoinPairing(SourcePtr left, SourcePtr right, Matches matches, JoinLimits limits,
                         ChunkRules rules)
    : left_(std::move(left)),
      right_(std::move(right)),
      matches_(std::move(matches)),
      limits_(limits),
      rules_(rules),
      right_is_small_(right_->chunks().total_bytes() <= limits.small_table),
      right_page_bytes_(right_->costs().page_bytes),
      fingerprint_(HashCombine(left_->Fingerprint(), right_->Fingerprint())) {
  for (const int64_t row : *matches_) fingerprint_ = HashCombine(fingerprint_, row);
  Cost total;
  const ChunkTable& left_chunks = left_->chunks();
  for (int64_t chunk = 0; chunk < left_chunks.size(); ++chunk) {
    CheckInterrupt();
    const Cost cost = CostOf(left_chunks.first_row(chunk), left_chunks.rows(chunk));
    const bool holds = right_is_small_ || cost.weighed <= limits.most_held || cost.indivisible;
    const uint64_t held = right_is_small_ ? cost.wanted : cost.weighed;
    holds_right_.push_back(holds);
    chunks_.AddOver(left_chunks, chunk, left_chunks.rows(chunk),
                    left_chunks.bytes(chunk) + (holds ? held : 0));
    total.wanted += cost.wanted;
    total.read += cost.read;
    total.varies |= cost.varies;
  }
  if (right_is_small_) return;
  if (rules == ChunkRules::kVersion1 && total.read > 20 * total.wanted) {
    Warn(fmt::format(
        "the right side of this join can be read only in whole chunks or pages, so an epoch may "
        "read {} for {} of rows; store it in the left side's order and in smaller chunks, or swap "
        "the sides",
        HumanBytes(total.read), HumanBytes(total.wanted)));
  }
  if (rules == ChunkRules::kJoinsByReader && total.varies) {
    Warn(
        "this state is from a release in which a join's order depended on the columns of its right "
        "side, and on whether that lay in a bucket, and the state records neither. It resumes "
        "exactly if both are as they were. If not, start its epoch again with a new loader and "
        "set_epoch()");
  }
}

std::shared_ptr<const JoinPairing> JoinPairing::Under(ChunkRules rules) const {
  SourcePtr left = left_->Under(rules);
  SourcePtr right = right_->Under(rules);
  const bool weighs_alike =
      (rules == ChunkRules::kJoinsByReader) == (rules_ == ChunkRules::kJoinsByReader);
  if (left == left_ && right == right_ && weighs_alike) return nullptr;
  return std::make_shared<JoinPairing>(std::move(left), std::move(right), matches_, limits_, rules);
}

std::shared_ptr<const JoinPairing> JoinPairing::WithLeft(const Rearrangement& left) const {
  auto matches = std::make_shared<std::vector<int64_t>>();
  matches->reserve(left.rows.size());
  for (const int64_t row : left.rows) matches->push_back((*matches_)[row]);
  const MutedWarnings already_given;
  return std::make_shared<JoinPairing>(left.source, right_, std::move(matches), limits_, rules_);
}

bool JoinPairing::WeighsWhole(int64_t right_chunk, int64_t wanted) const {
  if (rules_ == ChunkRules::kJoinsByReader) return WorthLoadingWhole(*right_, right_chunk, wanted);
  return !right_->RowAccessOf(right_chunk, JudgedBy::kStoredBytes).single_rows ||
         wanted * 2 > right_->chunks().rows(right_chunk);
}

JoinPairing::Cost JoinPairing::CostOf(int64_t first_row, int64_t rows) const {
  const ChunkTable& table = right_->chunks();
  struct Wanted {
    int64_t count = 0;
    int64_t first = INT64_MAX;
    int64_t last = 0;
  };
  std::map<int64_t, Wanted> wanted_by_chunk;
  for (int64_t row = first_row; row < first_row + rows; ++row) {
    const Pick match = Match(row);
    Wanted& wanted = wanted_by_chunk[match.chunk];
    ++wanted.count;
    wanted.first = std::min(wanted.first, match.row);
    wanted.last = std::max(wanted.last, match.row);
  }
  Cost cost{.indivisible = wanted_by_chunk.size() <= 2};
  for (const auto& [chunk, rows_in_chunk] : wanted_by_chunk) {
    const int64_t wanted = rows_in_chunk.count;
    const uint64_t whole = table.bytes(chunk);
    const int64_t distinct = std::min(wanted, table.rows(chunk));
    const auto row_bytes = CeilDiv<uint64_t>(whole, table.rows(chunk));
    const uint64_t share = row_bytes * distinct;
    cost.wanted += share;
    if (right_is_small_) continue;
    cost.weighed += WeighsWhole(chunk, wanted) ? whole : share;
    // Neighbours share their pages, so only the span of the rows counts, and one page for its ends.
    const uint64_t span = row_bytes * (rows_in_chunk.last - rows_in_chunk.first);
    const uint64_t pages = std::min(right_page_bytes_ * distinct, span + right_page_bytes_);
    cost.read +=
        WorthLoadingWhole(*right_, chunk, wanted) ? whole : std::max(share, std::min(pages, whole));
    cost.varies = cost.varies || right_->RowAccessOf(chunk, JudgedBy::kStoredBytes).varies;
  }
  return cost;
}

}  // namespace recordmill
