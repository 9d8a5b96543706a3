#pragma once

// The arithmetic of packing, which does no I/O. Saved states depend on all of it.
//
// The documents are cut into *runs*, each of which is laid out into rows by itself. So a reader
// needs only the lengths of a run's own documents in order to make its rows.

#include <cstdint>
#include <span>
#include <vector>

#include "recordmill/dataset.h"

namespace recordmill::packing {

/// The length of a document that was too damaged to be measured. It takes no place.
inline constexpr uint64_t kUnknownLength = UINT64_MAX;

/// All that the rows depend on, besides the documents' lengths.
struct Rules {
  /// Tokens per row.
  uint64_t length;
  PackMethod method;
  uint64_t overlap;
  LongDocuments long_documents;
  bool separator;

  /// Under kConcat, the number of tokens from the start of one row to the start of the next.
  uint64_t step() const { return length - overlap; }
  /// Returns the size of a document of `stored` tokens, including its separator.
  uint64_t SizeOf(uint64_t stored) const {
    return stored == kUnknownLength ? 0 : stored + (separator ? 1 : 0);
  }
  /// Returns how many of those tokens are packed, once a long document is truncated or dropped.
  uint64_t KeptOf(uint64_t stored) const;
};

/// A run: `tokens` consecutive packed tokens, which start at `offset` within `first_document`.
struct Run {
  int64_t first_document = 0;
  uint64_t offset = 0;
  uint64_t tokens = 0;
  /// One past the last document that has tokens in the run.
  int64_t end_document = 0;
  int64_t rows = 0;
};

/// What became of the documents. Tokens include separators.
struct Counts {
  uint64_t tokens = 0;  ///< Those that are packed, each counted once.
  uint64_t split_documents = 0;
  uint64_t truncated_documents = 0;
  uint64_t dropped_documents = 0;
  uint64_t dropped_tokens = 0;  ///< Of truncated and dropped documents.
};

/// Cuts runs from the documents' lengths, which it is given in order.
class RunCutter {
 public:
  explicit RunCutter(const Rules& rules) : rules_(rules) {}

  void Add(uint64_t stored);
  /// Under kBestFit the runs' `rows` are still 0, since it takes LayOut() to count them.
  std::vector<Run> Finish();
  const Counts& counts() const { return counts_; }

 private:
  void AddToConcat(uint64_t size);
  void AddToBestFit(uint64_t size);
  void FinishConcat();
  uint64_t rows_per_concat_run() const;
  uint64_t tokens_per_best_fit_run() const { return 256 * rules_.length; }

  Rules rules_;
  Counts counts_;
  std::vector<Run> runs_;
  int64_t document_ = 0;
  // Under kConcat, the number of runs at the start of runs_ that have all their tokens.
  size_t full_runs_ = 0;
};

/// Consecutive tokens of one document, in one row. The last may be its separator.
struct Piece {
  int64_t document;
  uint64_t offset;
  uint32_t count;
};

/// The layout of some rows, as the pieces that each consists of. Padding fills the rest of a row.
struct Rows {
  std::vector<Piece> pieces;
  /// Row i has the pieces from starts[i] up to starts[i + 1].
  std::vector<size_t> starts{0};

  int64_t size() const { return std::ssize(starts) - 1; }
  std::span<const Piece> operator[](int64_t row) const {
    return std::span(pieces).subspan(starts[row], starts[row + 1] - starts[row]);
  }
};

/// Lays a run out into rows. `lengths` has the stored length of each of the run's documents.
Rows LayOut(const Rules& rules, const Run& run, std::span<const uint64_t> lengths);

}  // namespace recordmill::packing
