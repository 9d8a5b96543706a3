#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/chunk_table.h"
#include "recordmill/description.h"
#include "recordmill/places.h"

namespace recordmill {

class FlatLists;
class SkipLog;

/// Some or all rows of one chunk, in memory, in whatever form its Source likes. Immutable.
class Chunk {
 public:
  virtual ~Chunk() = default;
  /// Whether one and the same damage took every row, so that trying a second is no use.
  virtual bool lost() const { return false; }
};
using ChunkPtr = std::shared_ptr<const Chunk>;

/// A row by its number within a loaded chunk.
struct RowRef {
  const Chunk* chunk;
  int64_t row;
  /// Seeds whatever a Source draws at random for this row, together with the row's identity. A
  /// loader derives it from its seed and the epoch; elsewhere it is 0. Views must pass it on.
  uint64_t chance = 0;
};

/// Whether a few rows of a chunk cost much less than all, as a fact of the stored bytes alone.
struct RowAccess {
  bool single_rows = false;
  /// Whether CanLoadRows() may say otherwise, for other columns or once the file has moved.
  bool varies = false;
};

/// The rules by which a Source is cut into chunks and weighs them. Windows are cut by weight, so
/// the order of an epoch depends on these, and a saved state needs the ones that it was made with.
enum class ChunkRules {
  /// Order version 1. A data set has these chunks when it is opened.
  kVersion1,
  /// The same, but a join's weights follow CanLoadRows() of its right side, and so depend on the
  /// selected columns and on where the files lie. States without `chunk_sizes` were made with
  /// these.
  kJoinsByReader,
  /// Order version 2, where the size of a chunk does not matter to the shuffle. Chunks are large
  /// enough to read at full speed, and weigh what they take once decoded.
  kLargePieces,
  /// Order version 2, in chunks of 2 MiB where the stored bytes allow, so that a window has many.
  kSmallPieces,
  /// The same for many ranks. Each rank has to search a row group that has no index of its pages
  /// for itself, so such a group is cut into few pieces.
  kSmallIndexedPieces,
};

inline bool IsVersion1(ChunkRules rules) {
  return rules == ChunkRules::kVersion1 || rules == ChunkRules::kJoinsByReader;
}

/// What reading rows in no stored order costs, here and for these columns. It decides how rows are
/// read, and must have no say in their order.
struct ReadCosts {
  /// The bytes that LoadRows() decodes for one row, where that is more than the row itself.
  uint64_t page_bytes = 0;
  /// Whether Gather() reads files, so that one call for many rows costs far less than many calls.
  bool gather_reads = false;
  /// Whether a loaded chunk holds none of its rows, whatever it weighs.
  bool empty_chunks = false;
};

struct Origin;
class Source;
using SourcePtr = std::shared_ptr<const Source>;

/// The rows of a Source in another order: row i of `source` is its row `rows[i]`.
struct Rearrangement {
  SourcePtr source;
  std::vector<int64_t> rows;
};

/// A table whose rows come in chunks: a set of files, or a view of another Source. Reading has two
/// stages, so that a shuffle window holds rows while they are still small: Load() fetches and
/// verifies a chunk, and Gather() decodes rows of many chunks into one batch. Thread-safe.
///
/// A Source never skips. Damage that Load() meets is kept in the chunk, and thrown as BadRow when
/// a lost row is gathered; GatherRows() in source/gather.h then raises or skips, for all Sources.
class Source : public std::enable_shared_from_this<Source> {
 public:
  virtual ~Source() = default;

  virtual std::shared_ptr<arrow::Schema> schema() const = 0;
  /// No chunk is empty. The table lives as long as the Source. May have to build the index.
  virtual const ChunkTable& chunks() const = 0;
  /// Overridden where it is known without chunks().
  virtual int64_t num_rows() const { return chunks().num_rows(); }

  virtual ChunkPtr Load(int64_t chunk) const = 0;
  /// Whether LoadRows() of a few rows costs much less than Load(), here and for these columns. It
  /// must have no say in the order of an epoch: StoredRowAccess() is for that.
  virtual bool CanLoadRows(int64_t /*chunk*/) const { return false; }
  virtual RowAccess StoredRowAccess(int64_t chunk) const { return {CanLoadRows(chunk)}; }
  virtual ReadCosts costs() const { return {}; }
  /// A chunk that holds at least `rows`, which ascend without repeats.
  virtual ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> /*rows*/) const {
    return Load(chunk);
  }
  /// The batch shares no buffer with a chunk or another batch. Throws BadRow.
  virtual std::shared_ptr<arrow::RecordBatch> Gather(std::span<const RowRef> rows) const = 0;
  /// Whether building the index showed that every row can be gathered.
  virtual bool vouched() const { return false; }
  /// Direct access to a column whose lists lie in the files as they are delivered; else null.
  virtual std::shared_ptr<const FlatLists> Flat(const std::string& /*column*/) const {
    return nullptr;
  }

  /// The same rows and chunks with only these columns, in this order; all of them exist.
  virtual SourcePtr Select(const std::vector<std::string>& columns) const = 0;
  /// The same rows, chunks and columns, and last a new column `name`, such as "a/b", which holds a
  /// member of another and is read without the rest of that. Null if there is no such member, or if
  /// this Source cannot read it apart; WithMembers() in views/members.h then reads the whole.
  virtual SourcePtr WithMember(const std::string& /*name*/) const { return nullptr; }
  /// The same rows in the order that reads fastest, through any views; nullopt if they are in it.
  virtual std::optional<Rearrangement> Rearranged() const { return std::nullopt; }
  /// What order version 1 shuffles. Unlike Rearranged(), it sorts only a subset that is on top.
  virtual SourcePtr InStorageOrder() const { return shared_from_this(); }
  /// The same rows and columns in the chunks of those rules; this very Source if they are its own.
  virtual SourcePtr Under(ChunkRules /*rules*/) const { return shared_from_this(); }

  virtual RowLocation Locate(int64_t row) const = 0;
  virtual ChunkLocation LocateChunk(int64_t chunk) const = 0;
  virtual Description Describe() const = 0;
  /// Of the rows and chunks, never of paths, times or selected columns. Saved states hold it, so
  /// its arithmetic never changes.
  virtual uint64_t Fingerprint() const = 0;
  /// The files and options that the values come from. Null unless those, the fingerprint and a
  /// column's name and type settle all its values.
  virtual std::shared_ptr<const Origin> origin() const { return nullptr; }
  virtual const std::shared_ptr<SkipLog>& skip_log() const = 0;
  /// Overridden where the chunks come from data sets that were opened apart.
  virtual SkipLog& SkipLogOf(int64_t /*chunk*/) const { return *skip_log(); }
  /// Adds the logs of all the data sets that it is made of.
  virtual void ListSkipLogs(std::vector<const SkipLog*>& out) const {
    out.push_back(skip_log().get());
  }
  /// Whether loads wait on a network, and so should run many at a time.
  virtual bool remote() const = 0;
};

/// A Source that passes every call on to another. Views override what they change.
class SourceView : public Source {
 public:
  explicit SourceView(SourcePtr base) : base_(std::move(base)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return base_->schema(); }
  const ChunkTable& chunks() const override { return base_->chunks(); }
  int64_t num_rows() const override { return base_->num_rows(); }
  ChunkPtr Load(int64_t chunk) const override { return base_->Load(chunk); }
  bool CanLoadRows(int64_t chunk) const override { return base_->CanLoadRows(chunk); }
  RowAccess StoredRowAccess(int64_t chunk) const override { return base_->StoredRowAccess(chunk); }
  ReadCosts costs() const override { return base_->costs(); }
  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    return base_->LoadRows(chunk, rows);
  }
  std::shared_ptr<arrow::RecordBatch> Gather(std::span<const RowRef> rows) const override {
    return base_->Gather(rows);
  }
  SourcePtr Under(ChunkRules rules) const override = 0;
  RowLocation Locate(int64_t row) const override { return base_->Locate(row); }
  ChunkLocation LocateChunk(int64_t chunk) const override { return base_->LocateChunk(chunk); }
  Description Describe() const override { return base_->Describe(); }
  uint64_t Fingerprint() const override { return base_->Fingerprint(); }
  std::shared_ptr<const Origin> origin() const override { return base_->origin(); }
  const std::shared_ptr<SkipLog>& skip_log() const override { return base_->skip_log(); }
  void ListSkipLogs(std::vector<const SkipLog*>& out) const override { base_->ListSkipLogs(out); }
  bool remote() const override { return base_->remote(); }

 protected:
  const SourcePtr& base() const { return base_; }

 private:
  SourcePtr base_;
};

}  // namespace recordmill
