#pragma once

#include <arrow/type_fwd.h>

#include <cassert>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/chunk_table.h"
#include "recordmill/description.h"
#include "recordmill/places.h"

namespace recordmill {

class FlatLists;
struct Origin;
class Projection;
class RowSelection;
class SkipLog;
class Source;
using SourcePtr = std::shared_ptr<const Source>;

/// Some or all rows of one chunk in memory, in a form that only its Source knows. Immutable.
class Chunk {
 public:
  virtual ~Chunk() = default;
  /// Whether a single fault destroyed every row, so that there is no point in trying another row.
  virtual bool lost() const { return false; }
};
using ChunkPtr = std::shared_ptr<const Chunk>;

/// One row of a loaded chunk.
struct RowRef {
  const Chunk* chunk;
  int64_t row;  ///< Counted from the chunk's first row, even if only some rows were loaded.
  /// Seeds any random choice that a Source makes for this row, together with the row's identity. A
  /// loader derives it from its seed and the epoch; elsewhere it is 0. Views must pass it on.
  uint64_t chance = 0;
};

/// The rules by which a Source is cut into chunks, and by which each chunk gets its weight in
/// bytes. Shuffle windows are cut by weight, so the order of an epoch depends on these rules, and a
/// saved state can be resumed only under the rules that it was made with.
enum class ChunkRules {
  /// Order version 1. A data set has these chunks when it is opened.
  kVersion1,
  /// As kVersion1, except that a join's weights follow CanLoadRows() of its right side, and so
  /// depend on the selected columns and on where the files lie. Saved states that lack the field
  /// `chunk_sizes` were made under these rules.
  kJoinsByReader,
  /// Order version 2, for when the size of a chunk does not matter to the shuffle. Chunks are large
  /// enough to read at full speed, and their weight is their decoded size.
  kLargePieces,
  /// Order version 2, with chunks of 2 MiB where the stored bytes allow, so that a window holds
  /// many.
  kSmallPieces,
  /// As kSmallPieces, for many ranks. A row group without a page index is cut into few pieces,
  /// because each rank would have to search it for itself.
  kSmallIndexedPieces,
};

inline bool IsVersion1(ChunkRules rules) {
  return rules == ChunkRules::kVersion1 || rules == ChunkRules::kJoinsByReader;
}

/// What Source::RowAccessOf() takes into account.
enum class JudgedBy {
  /// The selected columns and the place of the files too. The answer must not affect any order.
  kThisReader,
  /// Only the stored bytes. Every reader gets the same answer, so an order may depend on it.
  kStoredBytes,
};

struct RowAccess {
  /// Whether LoadRows() of a few rows costs much less than Load() of the whole chunk.
  bool single_rows = false;
  /// Under JudgedBy::kStoredBytes: whether some reader's own answer may differ.
  bool varies = false;
};

/// What it costs this reader to read rows in a random order. These figures decide how rows are
/// read, and must never affect the order in which they are delivered.
struct ReadCosts {
  /// The bytes that LoadRows() decodes to get one row, if that is more than the row itself.
  uint64_t page_bytes = 0;
  /// Whether Gather() reads files, so that one call for many rows costs far less than many calls.
  bool gather_reads = false;
  /// Whether loaded chunks hold no rows, whatever their weight, because Gather() reads the rows.
  bool empty_chunks = false;
};

/// The opened data sets that a Source reads from. These facts are fixed when it is made.
struct Provenance {
  /// One log per data set; at least one. Joins and mixtures have several.
  std::vector<std::shared_ptr<SkipLog>> skip_logs;
  /// Whether loads wait for a network, and should therefore run many at a time.
  bool remote = false;
  /// The files and options that the values come from, as a key for caches. It is null unless it
  /// determines all values of a column, together with Fingerprint() and the column's name and type.
  std::shared_ptr<const Origin> origin{};
};

/// How far down a stack of views Source::InStorageOrder() looks for rows that are out of order.
enum class Reach {
  kAllViews,
  /// Order version 1 sorts one subset at most, and only if no join or row numbering lies above it.
  kOutermostSubset,
};

/// The rows of a Source in another order: row i of `source` is row `rows[i]` of the original.
struct Rearrangement {
  SourcePtr source;
  std::vector<int64_t> rows;
};

/// The parts of a view that a new view can go underneath or merge with. Either pointer lasts as
/// long as that view, and at most one is set.
struct Layer {
  SourcePtr base{};
  const Projection* projection = nullptr;  ///< Set if the view converts the columns of `base`.
  const RowSelection* rows = nullptr;      ///< Set if the view is a subset of the rows of `base`.
};

/// A table whose rows come in chunks: either a set of files, or a view of another Source.
/// Immutable and thread-safe.
///
/// Reading has two stages, so that a shuffle window can hold rows while they are still small.
/// Load() fetches and verifies one chunk. Gather() decodes rows of many chunks into one batch.
///
/// A Source never skips damage. Load() records it in the chunk, and Gather() throws BadRow when it
/// is asked for a damaged row. GatherRows() in source/gather.h then raises or skips.
class Source : public std::enable_shared_from_this<Source> {
 public:
  explicit Source(Provenance provenance) : provenance_(std::move(provenance)) {
    assert(!provenance_.skip_logs.empty());
  }
  virtual ~Source() = default;

  // The table.

  virtual std::shared_ptr<arrow::Schema> schema() const = 0;
  /// No chunk is empty. The table lives as long as the Source. The call may build the index.
  virtual const ChunkTable& chunks() const = 0;
  /// Override this if the number is known without building the index.
  virtual int64_t num_rows() const { return chunks().num_rows(); }
  virtual RowLocation Locate(int64_t row) const = 0;
  virtual ChunkLocation LocateChunk(int64_t chunk) const = 0;
  virtual Description Describe() const = 0;
  /// A hash of the rows and chunks, and never of paths, times or selected columns. Saved states
  /// hold it, so the way it is computed must never change.
  virtual uint64_t Fingerprint() const = 0;

  const Provenance& provenance() const { return provenance_; }
  bool remote() const { return provenance_.remote; }
  const std::shared_ptr<const Origin>& origin() const { return provenance_.origin; }
  /// The log of the first data set.
  const std::shared_ptr<SkipLog>& skip_log() const { return provenance_.skip_logs.front(); }
  /// The log that takes damage in this chunk. Only a mixture needs to override it.
  virtual SkipLog& SkipLogOf(int64_t /*chunk*/) const { return *skip_log(); }

  // Reading.

  virtual ChunkPtr Load(int64_t chunk) const = 0;
  /// Loads at least these rows of the chunk. They ascend and do not repeat.
  virtual ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> /*rows*/) const {
    return Load(chunk);
  }
  /// Decodes the rows. The batch shares no buffer with a chunk or another batch. Throws BadRow.
  virtual std::shared_ptr<arrow::RecordBatch> Gather(std::span<const RowRef> rows) const = 0;

  virtual RowAccess RowAccessOf(int64_t /*chunk*/, JudgedBy /*judge*/) const { return {}; }
  bool CanLoadRows(int64_t chunk) const {
    return RowAccessOf(chunk, JudgedBy::kThisReader).single_rows;
  }
  virtual ReadCosts costs() const { return {}; }
  /// Whether building the index proved that every row decodes, so that verifying need not try.
  virtual bool vouched() const { return false; }
  /// Direct access to a list column that is stored exactly as it is delivered. Null for any other.
  virtual std::shared_ptr<const FlatLists> Flat(const std::string& /*column*/) const {
    return nullptr;
  }

  // Variants of the table.

  /// Returns the same rows and chunks with only these columns, in this order. They must all exist.
  virtual SourcePtr Select(const std::vector<std::string>& columns) const = 0;
  /// Returns the same table with one more column at the end: the struct member that `name` spells,
  /// such as "a/b". Returns null if there is no such member, or if it cannot be read without the
  /// rest of its struct; WithMembers() in views/members.h then reads the whole struct.
  virtual SourcePtr WithMember(const std::string& /*name*/) const { return nullptr; }
  /// Returns the same rows and columns, cut into chunks under `rules`. If that changes nothing, it
  /// returns this very Source.
  virtual SourcePtr Under(ChunkRules /*rules*/) const { return shared_from_this(); }
  /// Returns the same rows in the order that reads fastest, or nullopt if they are in that order.
  virtual std::optional<Rearrangement> InStorageOrder(Reach /*reach*/) const {
    return std::nullopt;
  }
  /// Empty unless this Source is a projection or a subset.
  virtual Layer TopLayer() const { return {}; }

 protected:
  /// For the constructor of a view whose values do not follow from its base's origin alone.
  void set_origin(std::shared_ptr<const Origin> origin) { provenance_.origin = std::move(origin); }

 private:
  Provenance provenance_;
};

}  // namespace recordmill
