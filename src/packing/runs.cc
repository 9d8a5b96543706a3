#include "packing/runs.h"

#include <algorithm>
#include <cassert>
#include <numeric>
#include <set>

#include "base/bytes.h"

namespace recordmill::packing {
namespace {

constexpr uint64_t kTokensPerConcatRun = 256 * kKiB;

/// Walks through the kept tokens of a run. A copy goes on by itself.
class Cursor {
 public:
  Cursor(const Rules& rules, const Run& run, std::span<const uint64_t> lengths)
      : rules_(&rules),
        lengths_(lengths),
        document_(run.first_document),
        offset_(run.offset),
        left_(run.tokens) {}

  bool done() const { return left_ == 0; }

  /// The next tokens of one document: at least one, and up to `most`.
  Piece Take(uint64_t most) {
    assert(!done() && most > 0);
    while (offset_ == rules_->KeptOf(lengths_.front())) {
      lengths_ = lengths_.subspan(1);
      ++document_;
      offset_ = 0;
    }
    const uint64_t count = std::min({most, left_, rules_->KeptOf(lengths_.front()) - offset_});
    const Piece piece{document_, offset_, static_cast<uint32_t>(count)};
    offset_ += count;
    left_ -= count;
    return piece;
  }

  /// Adds the pieces of the next `count` tokens, or of all that are left.
  void TakeInto(std::vector<Piece>& out, uint64_t count) {
    while (count > 0 && !done()) {
      out.push_back(Take(count));
      count -= out.back().count;
    }
  }

 private:
  const Rules* rules_;
  std::span<const uint64_t> lengths_;  // From `document_` on.
  int64_t document_;
  uint64_t offset_;
  uint64_t left_;
};

Rows Concatenate(const Rules& rules, int64_t count, Cursor cursor) {
  Rows rows;
  std::vector<Piece> passed;
  for (int64_t row = 0; row < count; ++row) {
    Cursor(cursor).TakeInto(rows.pieces, rules.length);
    rows.starts.push_back(rows.pieces.size());
    passed.clear();
    cursor.TakeInto(passed, rules.step());
  }
  return rows;
}

/// Best fit decreasing: each piece, longest first, goes to the fullest bin that has room for it.
/// Gives each piece's bin.
std::vector<uint32_t> ChooseBins(std::span<const Piece> pieces, uint32_t capacity) {
  // A pair is one integer, with free room in its high half and the number of a piece or bin in its
  // low half. So pairs sort by room, and ties go to the earlier piece or bin.
  const auto pair = [](uint64_t room, uint64_t number) { return room << 32 | number; };
  std::vector<uint64_t> order(pieces.size());
  for (size_t i = 0; i < pieces.size(); ++i) order[i] = pair(capacity - pieces[i].count, i);
  std::ranges::sort(order);

  std::vector<uint32_t> bins(pieces.size());
  std::set<uint64_t> open;  // The bins that have room.
  uint32_t count = 0;
  for (const uint64_t entry : order) {
    const auto piece = static_cast<uint32_t>(entry);
    const uint32_t size = pieces[piece].count;
    auto best = open.lower_bound(pair(size, 0));
    if (best == open.end()) {
      best = open.insert(pair(capacity, count)).first;
      ++count;
    }
    auto node = open.extract(best);
    bins[piece] = static_cast<uint32_t>(node.value());
    node.value() -= pair(size, 0);
    if (node.value() >= pair(1, 0)) open.insert(std::move(node));
  }
  return bins;
}

Rows FitBest(const Rules& rules, Cursor cursor) {
  std::vector<Piece> pieces;
  while (!cursor.done()) pieces.push_back(cursor.Take(rules.length));
  std::vector<uint32_t> row_of = ChooseBins(pieces, static_cast<uint32_t>(rules.length));

  // Rows are numbered by their first pieces, so that they are not sorted by length.
  constexpr uint32_t kUnseen = UINT32_MAX;
  std::vector<uint32_t> row_of_bin(pieces.size(), kUnseen);
  Rows rows;
  for (uint32_t& bin : row_of) {
    if (row_of_bin[bin] == kUnseen) {
      row_of_bin[bin] = static_cast<uint32_t>(rows.size());
      rows.starts.push_back(0);
    }
    bin = row_of_bin[bin];
    ++rows.starts[bin + 1];
  }
  std::partial_sum(rows.starts.begin(), rows.starts.end(), rows.starts.begin());
  std::vector<size_t> next = rows.starts;
  rows.pieces.resize(pieces.size());
  for (size_t i = 0; i < pieces.size(); ++i) {
    size_t& place = next[row_of[i]];
    rows.pieces[place] = pieces[i];
    ++place;
  }
  return rows;
}

}  // namespace

uint64_t Rules::KeptOf(uint64_t stored) const {
  const uint64_t size = SizeOf(stored);
  if (size <= length) return size;
  if (long_documents == LongDocuments::kTruncate) return length;
  return long_documents == LongDocuments::kDrop ? 0 : size;
}

void RunCutter::Add(uint64_t stored) {
  const uint64_t size = rules_.SizeOf(stored);
  const uint64_t kept = rules_.KeptOf(stored);
  counts_.dropped_tokens += size - kept;
  if (kept < size && kept == 0) ++counts_.dropped_documents;
  if (kept < size && kept > 0) ++counts_.truncated_documents;
  if (kept > 0 && rules_.method == PackMethod::kConcat) AddToConcat(kept);
  if (kept > 0 && rules_.method == PackMethod::kBestFit) AddToBestFit(kept);
  counts_.tokens += kept;
  ++document_;
}

uint64_t RunCutter::rows_per_concat_run() const {
  return std::max<uint64_t>(kTokensPerConcatRun / rules_.length, 1);
}

// If all tokens are numbered from 0, row r has those from r * step up to r * step + length. So with
// an overlap, a run ends only after the next one has begun.
void RunCutter::AddToConcat(uint64_t size) {
  const uint64_t begin = counts_.tokens;
  const uint64_t end = begin + size;
  const uint64_t stride = rows_per_concat_run() * rules_.step();
  if (end > begin - begin % rules_.step() + rules_.length) ++counts_.split_documents;
  while (runs_.size() * stride < end) runs_.push_back({document_, runs_.size() * stride - begin});
  for (size_t i = full_runs_; i < runs_.size(); ++i) {
    runs_[i].tokens = std::min(end - i * stride, stride + rules_.overlap);
    runs_[i].end_document = document_ + 1;
    if (runs_[i].tokens == stride + rules_.overlap) full_runs_ = i + 1;
  }
}

void RunCutter::FinishConcat() {
  // If the last run is no longer than the overlap, the run before it already has all its tokens.
  while (runs_.size() > 1 && runs_.back().tokens <= rules_.overlap) runs_.pop_back();
  for (Run& run : runs_) {
    const uint64_t fresh = run.tokens - std::min(run.tokens - 1, rules_.overlap);
    run.rows = static_cast<int64_t>(CeilDiv(fresh, rules_.step()));
  }
}

// A run ends inside a document only where that has to be split anyway.
void RunCutter::AddToBestFit(uint64_t size) {
  if (size > rules_.length) ++counts_.split_documents;
  for (uint64_t offset = 0; offset < size;) {
    if (runs_.empty() || runs_.back().tokens >= tokens_per_best_fit_run()) {
      runs_.push_back({document_, offset});
    }
    Run& run = runs_.back();
    const uint64_t rows = CeilDiv(tokens_per_best_fit_run() - run.tokens, rules_.length);
    const uint64_t taken = std::min(size - offset, rows * rules_.length);
    run.tokens += taken;
    run.end_document = document_ + 1;
    offset += taken;
  }
}

std::vector<Run> RunCutter::Finish() {
  if (rules_.method == PackMethod::kConcat) {
    FinishConcat();
  } else if (runs_.size() > 1 && runs_.back().tokens < tokens_per_best_fit_run()) {
    // A short last run would pack badly, so it joins the run before it.
    const Run last = runs_.back();
    runs_.pop_back();
    runs_.back().tokens += last.tokens;
    runs_.back().end_document = last.end_document;
  }
  return std::move(runs_);
}

Rows LayOut(const Rules& rules, const Run& run, std::span<const uint64_t> lengths) {
  assert(std::ssize(lengths) == run.end_document - run.first_document);
  const Cursor cursor(rules, run, lengths);
  return rules.method == PackMethod::kConcat ? Concatenate(rules, run.rows, cursor)
                                             : FitBest(rules, cursor);
}

}  // namespace recordmill::packing
