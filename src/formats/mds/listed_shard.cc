#include "formats/mds/listed_shard.h"

#include <vector>

#include "base/buffer.h"
#include "base/digest.h"
#include "base/fail.h"

namespace recordmill::mds {

std::string ListedShard::Version() const {
  std::string version =
      fmt::format("{} {} {} {}", records, raw_size, file_size, CompressionName(compression));
  for (const auto& [function, digest] : digests) version += fmt::format(" {}={}", function, digest);
  for (const Column& column : *columns) {
    version += fmt::format(" {}={}/{}", column.name, column.encoding_name, column.size.value_or(0));
  }
  return version;
}

void CheckAgainstListing(const File& file, const ListedShard& listed) {
  if (file.size() != listed.file_size) {
    throw BadData(file.size() < listed.file_size ? Kind::kTruncated : Kind::kCorrupt,
                  fmt::format("the file has {} bytes, but index.json says {}", file.size(),
                              listed.file_size));
  }
  if (listed.digests.empty()) return;

  std::map<std::string, std::unique_ptr<Digest>> digests;
  for (const auto& [function, expected] : listed.digests) digests[function] = MakeDigest(function);
  const uint64_t step = file.remote() ? 16 * kMiB : 256 * kKiB;
  Buffer part;
  for (uint64_t offset = 0; offset < file.size(); offset += step) {
    CheckInterrupt();
    part.Resize(std::min(step, file.size() - offset));
    file.ReadAt(offset, {part.data(), part.size()});
    for (const auto& [function, digest] : digests) digest->Add(part.bytes());
  }
  ConfirmRemoteVersion(file);
  for (const auto& [function, expected] : listed.digests) {
    const std::string found = digests[function]->Finish();
    if (found != expected) {
      Corrupt("the file's {} hash is {}, but index.json says {:.128}", function, found, expected);
    }
  }
}

}  // namespace recordmill::mds
