#include "loader/loader_data.h"

#include <cassert>

#include "base/checksum.h"
#include "views/concatenation.h"

namespace recordmill {
namespace {

/// A shuffle is free to start from the order that reads fastest.
SourcePtr ToShuffle(const SourcePtr& part, ChunkRules rules) {
  if (IsVersion1(rules)) {
    const SourcePtr recut = part->Under(rules);
    const std::optional<Rearrangement> stored = recut->InStorageOrder(Reach::kOutermostSubset);
    return stored ? stored->source : recut;
  }
  const std::optional<Rearrangement> stored = part->InStorageOrder(Reach::kAllViews);
  return (stored ? stored->source : part)->Under(rules);
}

}  // namespace

uint64_t ChunkSizesOf(const ChunkTable& chunks) {
  uint64_t hash = 0;
  for (int64_t chunk = 0; chunk < chunks.size(); ++chunk) {
    hash = HashCombine(HashCombine(hash, chunks.rows(chunk)), chunks.bytes(chunk));
  }
  return hash;
}

LoaderData::LoaderData(const std::vector<SourcePtr>& given, std::vector<uint64_t> weights,
                       int64_t total, MixedColumns columns, bool shuffle, ChunkRules rules,
                       const Remixed& remixed)
    : columns(columns), shuffled(shuffle), rules(rules) {
  for (const SourcePtr& part : given) {
    const ChunkRules own = remixed.rules.empty() ? rules : remixed.rules[parts.size()];
    parts.push_back(shuffle ? ToShuffle(part, own) : part->Under(own));
    const ChunkTable& table = parts.back()->chunks();
    population.tables.push_back(&table);
    part_hashes.push_back({parts.back()->Fingerprint(), ChunkSizesOf(table)});
    uint64_t largest = 0;
    for (int64_t chunk = 0; chunk < table.size(); ++chunk) {
      largest = std::max(largest, table.bytes(chunk));
    }
    largest_chunks.push_back(largest);
  }
  source = weights.empty() ? parts[0] : Concatenate(parts, columns);
  fingerprint = source->Fingerprint();
  if (!weights.empty()) fingerprint = HashCombine(fingerprint, weights.size());
  for (const uint64_t weight : weights) fingerprint = HashCombine(fingerprint, weight);
  population.weights = std::move(weights);
  population.total = total;
  population.backlogs = remixed.backlogs;
  population.first_epoch = remixed.first_epoch;
  chunk_sizes = ChunkSizesOf(source->chunks());
}

std::shared_ptr<const LoaderData> UnderRules(std::shared_ptr<const LoaderData> data,
                                             ChunkRules rules) {
  assert(IsVersion1(rules) == IsVersion1(data->rules));
  std::vector<SourcePtr> parts;
  for (const SourcePtr& part : data->parts) parts.push_back(part->Under(rules));
  if (parts == data->parts) return data;
  return std::make_shared<LoaderData>(parts, data->population.weights, data->population.total,
                                      data->columns, data->shuffled, rules);
}

}  // namespace recordmill
