// Implements DecodedDocuments() of documents.h, and the measuring of their lengths.

#include <arrow/buffer.h>

#include <deque>

#include "base/mutex.h"
#include "base/wire.h"
#include "columns/cast.h"
#include "packing/documents.h"
#include "source/gather.h"
#include "views/source_view.h"

namespace recordmill::packing {
namespace {

/// An absent list is an empty document.
uint64_t LengthAt(const arrow::ArrayData& lists, int64_t row) {
  return lists.IsValid(row) ? ListOffset(lists, row + 1) - ListOffset(lists, row) : 0;
}

bool HoldsNull(const arrow::ArrayData& lists, int64_t row) {
  const arrow::ArrayData& items = *lists.child_data[0];
  if (items.GetNullCount() == 0) return false;
  const auto length = static_cast<int64_t>(LengthAt(lists, row));
  return items.Slice(ListOffset(lists, row), length)->GetNullCount() > 0;
}

/// A view that throws BadRow for a row that cannot be packed, so that it is treated as damage.
class Packable final : public SourceView {
 public:
  explicit Packable(const SourcePtr& source) : SourceView(source, {}) {}

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    BatchPtr batch = base()->Gather(rows);
    const std::vector<ArrayPtr>& columns = batch->column_data();
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      const uint64_t length = LengthAt(*columns[0], row);
      for (int i = 0; i < batch->num_columns(); ++i) {
        if (const uint64_t own = LengthAt(*columns[i], row); own != length) {
          throw BadRow(row, Kind::kSchema,
                       fmt::format("'{}' has {} items but '{}' has {}; packed columns must agree",
                                   batch->column_name(0), length, batch->column_name(i), own));
        }
        if (HoldsNull(*columns[i], row)) {
          throw BadRow(
              row, Kind::kSchema,
              fmt::format("'{}' holds a null, which cannot be packed", batch->column_name(i)));
        }
      }
    }
    return batch;
  }

 private:
  SourcePtr Over(const SourcePtr& other) const override {
    return std::make_shared<Packable>(other);
  }
};

/// Two consecutive packed chunks both need the source chunk in which they meet. If that belongs to
/// a zstd chain, loading it twice would decode the chain again from its start. So the first reader
/// leaves it here for the second. Thread-safe.
class BoundaryChunks {
 public:
  ChunkPtr Take(int64_t chunk) {
    const MutexLock lock(mutex_);
    const auto found = std::ranges::find(held_, chunk, &Entry::first);
    if (found == held_.end()) return nullptr;
    ChunkPtr loaded = std::move(found->second);
    held_.erase(found);
    return loaded;
  }

  void Leave(int64_t chunk, ChunkPtr loaded) {
    ChunkPtr evicted;  // Declared first, so that it is freed after the lock is released.
    const MutexLock lock(mutex_);
    held_.emplace_back(chunk, std::move(loaded));
    if (held_.size() <= kMostHeld) return;
    evicted = std::move(held_.front().second);
    held_.pop_front();
  }

 private:
  static constexpr size_t kMostHeld = 48;  // One for each open chain of three lanes.
  using Entry = std::pair<int64_t, ChunkPtr>;
  BriefMutex mutex_;
  std::deque<Entry> held_ GUARDED_BY(mutex_);  // The oldest comes first.
};

/// Decodes those of `documents`, which ascend, that are sound. It neither throws nor logs damage,
/// but adds it to `lost`.
Gathered Decode(const Source& source, std::span<const int64_t> documents, const ChunkFetcher& fetch,
                std::map<int64_t, Damage>& lost) {
  std::vector<Pick> picks;
  for (const int64_t document : documents) picks.push_back(source.chunks().Find(document));
  std::vector<RowRef> refs(picks.size(), RowRef{nullptr, 0});
  const std::vector<ChunkPtr> held = ResolvePicks(source, picks, refs, fetch);
  const auto decode = [&](std::span<const size_t> rows) {
    std::vector<RowRef> chosen;
    for (const size_t row : rows) chosen.push_back(refs[row]);
    return source.Gather(chosen);
  };
  return DecodeSoundRows(refs.size(), decode, [&](const BadRow& bad) {
    lost[documents[bad.row]] = DamageOf(source, picks[bad.row], bad);
  });
}

class Decoded final : public Documents {
 public:
  Decoded(const SourcePtr& source, std::shared_ptr<const VarintList> lengths)
      : source_(std::make_shared<Packable>(source)), lengths_(std::move(lengths)) {}

  DocumentRange Range(int64_t begin, int64_t end) const override {
    DocumentRange range{begin, lengths_->Values(begin, end)};
    for (uint64_t& length : range.lengths) --length;
    return range;
  }

  Tokens Read(const DocumentRange& range, std::span<const Piece> pieces,
              std::optional<int64_t> next) const override {
    std::vector<bool> wanted(range.lengths.size());
    for (const Piece& piece : pieces) wanted[piece.document - range.first] = true;
    std::vector<int64_t> documents;
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i]) documents.push_back(range.first + static_cast<int64_t>(i));
    }

    Tokens tokens;
    const auto fetch = [&](int64_t chunk, bool cached_only) {
      return Fetch(chunk, cached_only, next);
    };
    const Gathered decoded = Decode(*source_, documents, fetch, tokens.lost);
    const std::vector<ArrayPtr>& columns = decoded.batch->column_data();
    std::vector<int64_t> row_of(wanted.size(), -1);
    decoded.ForEachRow([&](int64_t row, int64_t asked) {
      const int64_t in_range = documents[asked] - range.first;
      CheckLength(documents[asked], LengthAt(*columns[0], row), range.lengths[in_range]);
      row_of[in_range] = row;
    });

    tokens.starts.resize(pieces.size() * columns.size());
    for (size_t column = 0; column < columns.size(); ++column) {
      ArrayPtr items = columns[column]->child_data[0];
      if (items->type->id() == arrow::Type::BOOL) items = CastValues(items, arrow::uint8());
      if (items->length == 0) continue;
      const int64_t width = items->type->byte_width();
      const uint8_t* const first = items->buffers[1]->data() + items->offset * width;
      for (size_t i = 0; i < pieces.size(); ++i) {
        const int64_t row = row_of[pieces[i].document - range.first];
        if (row < 0) continue;
        const uint64_t item = ListOffset(*columns[column], row) + pieces[i].offset;
        tokens.starts[i * columns.size() + column] = first + item * width;
      }
      tokens.memory.push_back(std::move(items));
    }
    return tokens;
  }

 private:
  ChunkPtr Fetch(int64_t chunk, bool cached_only, std::optional<int64_t> next) const {
    const ChunkTable& table = source_->chunks();
    const Chain chain = table.ChainOf(chunk);
    if (chain.end - chain.begin == 1) return nullptr;
    ChunkPtr loaded = boundaries_.Take(chunk);
    if (!loaded && cached_only) return nullptr;
    if (!loaded) loaded = source_->Load(chunk);
    if (next && *next < table.first_row(chunk + 1)) boundaries_.Leave(chunk, loaded);
    return loaded;
  }

  void CheckLength(int64_t document, uint64_t found, uint64_t planned) const {
    if (found == planned) return;
    const RowLocation at = source_->Locate(document);
    Fail(Kind::kChanged, {at.file, at.offset, at.record},
         "this document has {} tokens, but had {} when its packing was planned; delete the files "
         "packing.*.rmindex in the index folder",
         found, planned);
  }

  SourcePtr source_;
  std::shared_ptr<const VarintList> lengths_;
  mutable BoundaryChunks boundaries_;
};

}  // namespace

std::shared_ptr<const Documents> DecodedDocuments(const SourcePtr& source,
                                                  std::shared_ptr<const VarintList> lengths) {
  return std::make_shared<Decoded>(source, std::move(lengths));
}

VarintList MeasureDocuments(const SourcePtr& source) {
  std::string entries;
  ScanChunks(Packable(source), [&](int64_t /*first*/, const Gathered& part) {
    std::vector<uint64_t> lengths(part.batch->num_rows() + part.lost.size(), kUnknownLength);
    const ArrayPtr lists = part.batch->column_data(0);
    part.ForEachRow([&](int64_t row, int64_t asked) { lengths[asked] = LengthAt(*lists, row); });
    for (const uint64_t length : lengths) AppendVarint(entries, length + 1);
  });
  return VarintList(std::move(entries));
}

bool StartsWithLengths(const SourcePtr& source, const VarintList& lengths) {
  constexpr int64_t kSample = 64;
  if (lengths.size() != source->num_rows()) return false;
  std::vector<int64_t> documents;
  while (std::ssize(documents) < std::min(kSample, lengths.size())) {
    documents.push_back(std::ssize(documents));
  }
  const std::vector<uint64_t> entries = lengths.Values(0, std::ssize(documents));
  std::map<int64_t, Damage> lost;
  const Gathered decoded = Decode(Packable(source), documents, {}, lost);
  bool same = true;
  decoded.ForEachRow([&](int64_t row, int64_t asked) {
    same = same && LengthAt(*decoded.batch->column_data(0), row) + 1 == entries[asked];
  });
  return same;
}

}  // namespace recordmill::packing
