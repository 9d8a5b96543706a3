#include "formats/parquet/decoded_sizes.h"

#include <parquet/exception.h>
#include <parquet/types.h>

#include <map>

#include "base/fail.h"
#include "base/threads.h"
#include "formats/parquet/pages.h"
#include "formats/parquet/table.h"
#include "formats/parquet/values.h"

namespace recordmill::pq {
namespace {

constexpr size_t kMostSamples = 256;
constexpr size_t kValuesPerSample = 1024;

/// A column chunk whose strings may take far more memory than the footer says.
struct Suspect {
  const Footer* file;
  const Leaf* leaf;
  const ColumnChunk* column;
  size_t group;  // Over all files.
  uint64_t bytes_per_level = 0;
};

/// The mean length of evenly spaced values of the first data page, where a null counts as 0.
uint64_t SampleFirstPage(const Suspect& suspect) {
  const Leaf& leaf = *suspect.leaf;
  const Extent extent = suspect.column->extent;
  Fetcher fetcher(*suspect.file->file);
  PageReader pages(fetcher, *suspect.file, leaf, *suspect.column);
  ValueDecoder decoder(leaf);

  const PageHeader first = pages.ReadHeader(extent);
  if (first.type != PageHeader::kDictionary) return 0;
  Values dictionary;
  const Page entries = pages.Read(first, first.body.end);
  decoder.Start(parquet::Encoding::PLAIN, entries.values, entries.count, nullptr);
  decoder.Append(0, entries.count, dictionary);

  const PageHeader second = pages.ReadHeader({first.body.end, extent.end});
  if (!second.has_rows() || !UsesDictionary(second.encoding)) return 0;
  const Page page = pages.Read(second, second.body.end);
  const size_t values =
      leaf.max_definition == 0 ? page.count : CountLevel(page.definition, leaf.max_definition);
  if (values == 0) return 0;
  decoder.Start(second.encoding, page.values, values, &dictionary);
  const size_t samples = std::min(values, kValuesPerSample);
  __uint128_t bytes = 0;
  for (size_t sample = 0; sample < samples; ++sample) {
    const size_t at = sample * values / samples;
    Values one;
    decoder.Append(at, at + 1, one);
    bytes += one.data.size();
  }
  const auto mean = static_cast<uint64_t>(bytes * values / samples / page.count);
  // In sorted data the first page may use only a few of the entries.
  return std::max(mean, dictionary.data.size() / dictionary.count * values / page.count);
}

/// Damage is reported when its rows are read. Here it only leaves the footer's estimate.
uint64_t BytesPerLevel(const Suspect& suspect) try {
  return SampleFirstPage(suspect);
} catch (const BadData&) {
  return 0;
} catch (const parquet::ParquetException&) {
  return 0;
}

}  // namespace

std::vector<uint64_t> DecodedSizes(const std::vector<Footer>& files) {
  std::vector<uint64_t> sizes;
  std::map<std::string, std::vector<Suspect>> by_path;
  bool remote = false;
  for (const Footer& file : files) {
    remote = remote || file.file->remote();
    for (const RowGroup& group : file.groups) {
      for (size_t leaf = 0; leaf < group.columns.size(); ++leaf) {
        if (!group.columns[leaf].may_expand) continue;
        by_path[file.leaves[leaf].path].push_back(
            {&file, &file.leaves[leaf], &group.columns[leaf], sizes.size()});
      }
      sizes.push_back(DecodedBytes(group));
    }
  }

  const auto stride = [&](const std::vector<Suspect>& suspects) {
    return CeilDiv(suspects.size(), CeilDiv(kMostSamples, by_path.size()));
  };
  std::vector<Suspect*> sampled;
  for (auto& [path, suspects] : by_path) {
    for (size_t i = 0; i < suspects.size(); i += stride(suspects)) sampled.push_back(&suspects[i]);
  }
  ParallelFor(sampled.size(), remote ? kRemoteThreads : AvailableCores(),
              [&](size_t i) { sampled[i]->bytes_per_level = BytesPerLevel(*sampled[i]); });

  for (const auto& [path, suspects] : by_path) {
    for (size_t i = 0; i < suspects.size(); ++i) {
      const ColumnChunk& column = *suspects[i].column;
      const __uint128_t each = suspects[i - i % stride(suspects)].bytes_per_level;
      // A footer can claim any count. Under this bound, sums cannot overflow.
      const auto strings =
          static_cast<uint64_t>(std::min<__uint128_t>(each * column.levels, 1024 * kGiB));
      // The footer's estimate has the stored size in their place.
      sizes[suspects[i].group] += strings - std::min(strings, column.uncompressed_bytes);
    }
  }
  return sizes;
}

}  // namespace recordmill::pq
