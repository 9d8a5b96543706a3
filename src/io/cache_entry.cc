#include "io/cache_entry.h"

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <vector>

#include "base/checksum.h"
#include "base/parse_number.h"
#include "io/descriptor.h"

namespace recordmill {
namespace {

constexpr uint64_t kPage = 16 * kKiB;

uint32_t SeedOf(uint64_t key, uint64_t offset) {
  return static_cast<uint32_t>(HashCombine(key, offset));
}

/// Returns the checksums of the pages that `pieces` make up. The first page lies at `offset`.
std::vector<uint32_t> PageChecksums(uint64_t key, uint64_t offset, std::span<const Bytes> pieces) {
  std::vector<uint32_t> checksums;
  uint64_t done = 0;
  for (Bytes piece : pieces) {
    while (!piece.empty()) {
      if (done % kPage == 0) checksums.push_back(SeedOf(key, offset + done));
      const size_t size = std::min<uint64_t>(piece.size(), kPage - done % kPage);
      checksums.back() = Crc32c(piece.first(size), checksums.back());
      piece = piece.subspan(size);
      done += size;
    }
  }
  return checksums;
}

}  // namespace

std::optional<CachedRange> CachedRange::FromName(const std::string& name) {
  const size_t dash = name.find('-');
  if (dash == std::string::npos) return std::nullopt;
  const auto begin = ParseNumber<uint64_t>(std::string_view(name).substr(0, dash));
  const auto end = ParseNumber<uint64_t>(std::string_view(name).substr(dash + 1));
  if (!begin || !end || *begin >= *end) return std::nullopt;
  return CachedRange{*begin, *end};
}

std::string CachedRange::Name() const { return fmt::format("{}-{}", begin, end); }

std::string EntryChecksums(uint64_t key, uint64_t offset, Bytes bytes) {
  std::string text;
  for (const uint32_t crc : PageChecksums(key, offset, {&bytes, 1})) AppendFixed(text, crc);
  return text;
}

bool ReadEntry(const std::string& path, uint64_t key, CachedRange range, uint64_t offset,
               std::span<uint8_t> out) {
  assert(range.begin <= offset && offset + out.size() <= range.end);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (file.get() < 0) return false;

  // Whole pages are read. The wanted bytes go straight to `out`, and the rest of the first and last
  // page go to `before` and `after`. These offsets count from the start of the entry.
  const uint64_t wanted_begin = offset - range.begin;
  const uint64_t wanted_end = wanted_begin + out.size();
  const uint64_t begin = wanted_begin / kPage * kPage;
  const uint64_t end = std::min(CeilDiv(wanted_end, kPage) * kPage, range.size());
  std::array<uint8_t, kPage> before;
  std::array<uint8_t, kPage> after;
  const iovec targets[] = {{before.data(), wanted_begin - begin},
                           {out.data(), out.size()},
                           {after.data(), end - wanted_end}};
  const ssize_t got = preadv(file.get(), targets, std::size(targets), static_cast<off_t>(begin));
  if (got != static_cast<ssize_t>(end - begin)) return false;

  const Bytes pieces[] = {
      {before.data(), wanted_begin - begin}, out, {after.data(), end - wanted_end}};
  const std::vector<uint32_t> computed = PageChecksums(key, range.begin + begin, pieces);
  std::vector<uint32_t> stored(computed.size());
  const size_t stored_size = stored.size() * sizeof(uint32_t);
  const auto stored_offset = static_cast<off_t>(range.size() + begin / kPage * sizeof(uint32_t));
  const ssize_t stored_got = pread(file.get(), stored.data(), stored_size, stored_offset);
  return stored_got == static_cast<ssize_t>(stored_size) && stored == computed;
}

}  // namespace recordmill
