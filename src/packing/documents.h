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

/// Consecutive documents.
struct DocumentRange {
  int64_t first = 0;
  std::vector<uint64_t> lengths{};    ///< As stored, or kUnknownLength.
  std::vector<uint64_t> addresses{};  ///< For the Documents that gave this.

  /// How many of a piece's tokens are stored: all but its separator.
  uint64_t StoredIn(const Piece& piece) const {
    return std::min<uint64_t>(piece.count, lengths[piece.document - first] - piece.offset);
  }
};

/// The stored tokens of some pieces, in memory. Booleans take a byte each.
struct Tokens {
  /// Where each piece starts in each column, at [piece * columns + column].
  std::vector<const uint8_t*> starts;
  std::map<int64_t, Damage> lost;  ///< By document. Its pieces have no starts.
  std::vector<std::shared_ptr<const void>> memory;
};

/// Reads the rows of a Source as documents to pack. Thread-safe.
class Documents {
 public:
  virtual ~Documents() = default;

  virtual DocumentRange Range(int64_t begin, int64_t end) const = 0;
  /// The pieces lie in `range`. If `next` is a document, a later call will go on from there.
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

/// Decodes every document once. Each entry is a length plus one, which makes kUnknownLength 0.
/// Throws, or skips as the source's log says, where a row's lists differ in length or hold a null.
VarintList MeasureDocuments(const SourcePtr& source);

/// Whether the first few documents have these lengths.
bool StartsWithLengths(const SourcePtr& source, const VarintList& lengths);

}  // namespace recordmill::packing
