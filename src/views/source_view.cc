#include "views/source_view.h"

#include "base/checksum.h"
#include "contracts/origin.h"

namespace recordmill {

SourcePtr SourceView::Select(const std::vector<std::string>& columns) const {
  return Over(base()->Select(columns));
}

SourcePtr SourceView::WithMember(const std::string& name) const {
  const SourcePtr wider = passes_.members ? base()->WithMember(name) : nullptr;
  return wider ? Over(wider) : nullptr;
}

SourcePtr SourceView::Under(ChunkRules rules) const {
  const SourcePtr recut = base()->Under(rules);
  return recut == base() ? shared_from_this() : Over(recut);
}

std::optional<Rearrangement> SourceView::InStorageOrder(Reach reach) const {
  if (!passes_.reordering) return std::nullopt;
  std::optional<Rearrangement> sorted = base()->InStorageOrder(reach);
  if (sorted) sorted->source = Over(sorted->source);
  return sorted;
}

Provenance CombinedProvenance(const Source& first, const Source& second) {
  Provenance both{first.provenance().skip_logs, first.remote() || second.remote()};
  for (const auto& log : second.provenance().skip_logs) both.skip_logs.push_back(log);
  if (first.origin() && second.origin()) {
    Origin origin = *first.origin();
    origin.identity = HashCombine(origin.identity, second.origin()->identity);
    both.origin = std::make_shared<const Origin>(std::move(origin));
  }
  return both;
}

std::vector<RowRef> LabelledChunk::InBase(std::span<const RowRef> rows) {
  std::vector<RowRef> in_base(rows.begin(), rows.end());
  for (RowRef& row : in_base) row.chunk = Of(row).base.get();
  return in_base;
}

}  // namespace recordmill
