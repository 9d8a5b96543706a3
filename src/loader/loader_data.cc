#include "loader/loader_data.h"

#include "base/checksum.h"
#include "dataset/concatenation.h"

namespace recordmill {

LoaderData::LoaderData(const std::vector<SourcePtr>& given, std::vector<uint64_t> weights,
                       int64_t total, MixedColumns columns, bool shuffle, ChunkRules rules)
    : columns(columns) {
  for (const SourcePtr& part : given) {
    const SourcePtr cut = part->Under(rules);
    parts.push_back(shuffle ? cut->InStorageOrder() : cut);
    population.tables.push_back(&parts.back()->chunks());
  }
  source = weights.empty() ? parts[0] : Concatenate(parts, columns);
  fingerprint = source->Fingerprint();
  if (!weights.empty()) fingerprint = HashCombine(fingerprint, weights.size());
  for (const uint64_t weight : weights) fingerprint = HashCombine(fingerprint, weight);
  population.weights = std::move(weights);
  population.total = total;

  const ChunkTable& chunks = source->chunks();
  for (int64_t chunk = 0; chunk < chunks.size(); ++chunk) {
    chunk_sizes = HashCombine(HashCombine(chunk_sizes, chunks.rows(chunk)), chunks.bytes(chunk));
  }
}

}  // namespace recordmill
