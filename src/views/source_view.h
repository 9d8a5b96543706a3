#pragma once

// The base classes of views. A view is a Source that reads from another Source, its *base*.

#include <vector>

#include "columns/types.h"
#include "contracts/source.h"

namespace recordmill {

/// Passes the reading of rows, and questions about them, on to a base. A view of two Sources
/// derives from this class, and a view of one from SourceView.
class ForwardingSource : public Source {
 public:
  ForwardingSource(SourcePtr base, Provenance provenance)
      : Source(std::move(provenance)), base_(std::move(base)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return base_->schema(); }
  const ChunkTable& chunks() const override { return base_->chunks(); }
  int64_t num_rows() const override { return base_->num_rows(); }
  RowLocation Locate(int64_t row) const override { return base_->Locate(row); }
  ChunkLocation LocateChunk(int64_t chunk) const override { return base_->LocateChunk(chunk); }
  Description Describe() const override { return base_->Describe(); }
  uint64_t Fingerprint() const override { return base_->Fingerprint(); }
  ChunkPtr Load(int64_t chunk) const override { return base_->Load(chunk); }
  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    return base_->LoadRows(chunk, rows);
  }
  BatchPtr Gather(std::span<const RowRef> rows) const override { return base_->Gather(rows); }
  RowAccess RowAccessOf(int64_t chunk, JudgedBy judge) const override {
    return base_->RowAccessOf(chunk, judge);
  }
  ReadCosts costs() const override { return base_->costs(); }
  SourcePtr Under(ChunkRules rules) const override = 0;

 protected:
  const SourcePtr& base() const { return base_; }

 private:
  SourcePtr base_;
};

/// A view of one base. It makes each variant of itself by asking the base for that variant and
/// calling Over() on the result. A subclass writes Over(), and overrides whatever it changes; one
/// that changes schema() must override Select() too.
class SourceView : public ForwardingSource {
 public:
  /// The requests that a view may pass down besides Select() and Under().
  struct Passes {
    /// WithMember(): a column that is added to the end of the base appears at the end of the view.
    bool members = false;
    /// InStorageOrder(): each row is made from the base's row alone, whatever its position.
    bool reordering = false;
  };

  SourceView(const SourcePtr& base, Passes passes)
      : ForwardingSource(base, base->provenance()), passes_(passes) {}

  SourcePtr Select(const std::vector<std::string>& columns) const override;
  SourcePtr WithMember(const std::string& name) const override;
  SourcePtr Under(ChunkRules rules) const final;
  std::optional<Rearrangement> InStorageOrder(Reach reach) const override;

 protected:
  /// Returns a view like this one whose base is `other`, a variant of base().
  virtual SourcePtr Over(const SourcePtr& other) const = 0;

 private:
  Passes passes_;
};

/// The provenance of a view whose rows are made from those of both Sources.
Provenance CombinedProvenance(const Source& first, const Source& second);

/// A base's chunk, with one number that the view will need again in Gather().
struct LabelledChunk final : Chunk {
  LabelledChunk(ChunkPtr base, int64_t label) : base(std::move(base)), label(label) {}
  bool lost() const override { return base->lost(); }

  /// `row` must lie in a LabelledChunk.
  static const LabelledChunk& Of(const RowRef& row) {
    return *static_cast<const LabelledChunk*>(row.chunk);
  }
  /// Returns the same rows as references into the base's chunks.
  static std::vector<RowRef> InBase(std::span<const RowRef> rows);

  ChunkPtr base;
  int64_t label;
};

}  // namespace recordmill
