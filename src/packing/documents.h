#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "base/varint_list.h"
#include "columns/types.h"
#include "contracts/source.h"
#include "packing/runs.h"
#include "recordmill/error.h"

namespace recordmill::packing {

/// The lengths of some consecutive documents, from number `first` on.
struct DocumentRange {
  int64_t first = 0;
  /// Each document's stored number of tokens, or kUnknownLength.
  std::vector<uint64_t> lengths{};
  /// Where the documents lie. Only the Documents object that made this range uses them.
  std::vector<uint64_t> addresses{};

  /// Returns how many of a piece's tokens are stored, which is all except a separator.
  uint64_t StoredIn(const Piece& piece) const {
    return std::min<uint64_t>(piece.count, lengths[piece.document - first] - piece.offset);
  }
};

/// The stored tokens of some pieces, in memory. Booleans take a byte each.
struct Tokens {
  /// Where each piece starts in each column, at [piece * columns + column].
  std::vector<const uint8_t*> starts;
  /// The damaged documents, by number. Their pieces have no entries in `starts`.
  std::map<int64_t, Damage> lost;
  /// Owns what `starts` points into.
  std::vector<std::shared_ptr<const void>> memory;
};

/// Reads the rows of a Source as documents to pack. Thread-safe.
class Documents {
 public:
  virtual ~Documents() = default;

  virtual DocumentRange Range(int64_t begin, int64_t end) const = 0;
  /// Reads the tokens of `pieces`, which lie in `range`. If `next` is set, a later call will
  /// continue at that document, so a chunk that holds it is worth keeping.
  virtual Tokens Read(const DocumentRange& range, std::span<const Piece> pieces,
                      std::optional<int64_t> next) const = 0;
};

/// Reads just the tokens that are asked for, each of `width` bytes.
std::shared_ptr<const Documents> FlatDocuments(std::shared_ptr<const FlatLists> lists, int width,
                                               bool remote);

/// Decodes whole documents. `source` has only the columns to pack, and `lengths` is from
/// MeasureDocuments().
std::shared_ptr<const Documents> DecodedDocuments(const SourcePtr& source,
                                                  std::shared_ptr<const VarintList> lengths);

/// Decodes every document once, and returns each one's length plus one, so that kUnknownLength
/// wraps to 0. A row whose lists differ in length or hold a null is damage, which is raised or
/// skipped.
VarintList MeasureDocuments(const SourcePtr& source);

/// Whether the first few documents have these lengths.
bool StartsWithLengths(const SourcePtr& source, const VarintList& lengths);

}  // namespace recordmill::packing
