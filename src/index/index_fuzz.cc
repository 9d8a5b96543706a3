#include "base/checksum.h"
#include "base/wire.h"
#include "fuzz/harness.h"
#include "index/index_cache.h"
#include "layouts/find_layout.h"
#include "payloads/registry.h"

namespace recordmill::fuzz {
namespace {

// The input is the stored index of the file --open, of one chunk. Its checksums and its identity
// are made to fit, so that the summary, the findings and the map all reach their readers.
const Entry kIndex("index", [](std::string_view input) {
  constexpr size_t kSizeAt = 8, kCrcAt = 16, kSummaryAt = 20;
  if (input.size() <= kSummaryAt) return;
  const Bytes rest = AsBytes(input).subspan(kSummaryAt);
  const Bytes summary = rest.first(std::min(rest.size(), Load<uint64_t>(&AsBytes(input)[kSizeAt])));
  std::string stored(input);
  Store(reinterpret_cast<uint8_t*>(&stored[kCrcAt]), Crc32c(summary));
  WriteFile(Flag("file"), stored);

  std::string identity;
  try {
    identity = ByteReader(summary).Text();
  } catch (const BadData&) {
    return;
  }
  std::optional<ShardIndex> index =
      ShardIndex::Read(OpenIfPresent(Flag("file"), {}), stored, identity);
  if (!index || index->chunks.size() != 1) return;
  index->maps.Get(0);
  index->maps = {};
  index->maps.Add(AsText(rest.subspan(summary.size())));

  OpenOptions options = Options();
  options.cache_index = true;
  options.index = Flag("file") + ".cache";
  static const Layout layout = FindLayout({Flag("open")}, options);
  const auto payload = ChoosePayload(*layout.format->records(), options);
  const IndexCache cache(*layout.format, payload->IndexVariant(options), options);
  if (cache.Store(layout.shards[0], *index)) ReadDataset(Flag("open"), options);
});

}  // namespace
}  // namespace recordmill::fuzz
