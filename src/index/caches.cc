#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "index/index_storage.h"
#include "io/cache_folder.h"
#include "io/local.h"
#include "recordmill/cache.h"

namespace recordmill {
namespace {

using Visit = CacheUsage (*)(const std::string& folder, CacheKind kind);

std::vector<CacheSummary> VisitCaches(const OpenOptions& options, Visit visit) {
  const StorageOptions storage = Anchored(options.storage);
  const std::string index = IndexFolder(options);
  if (IsUrl(index) || IsUrl(storage.cache)) WrongCall("a cache is a local folder, not a URL");

  std::vector<CacheSummary> summaries;
  if (!index.empty()) {
    const std::optional<uint64_t> limit = IndexStorage(index, storage).limit();
    const CacheUsage usage = visit(SystemPath(index, storage), CacheKind::kIndex);
    summaries.push_back({"index", index, usage.files, usage.bytes, limit});
  }
  if (!storage.cache.empty()) {
    const CacheUsage usage = visit(SystemPath(storage.cache, storage), CacheKind::kData);
    summaries.push_back({"data", storage.cache, usage.files, usage.bytes});
  }
  return summaries;
}

}  // namespace

std::vector<CacheSummary> DescribeCaches(const OpenOptions& options) {
  return VisitCaches(options, MeasureCache);
}

std::vector<CacheSummary> ClearCaches(const OpenOptions& options) {
  return VisitCaches(options, ClearCache);
}

uint64_t ParseByteSize(std::string_view name, const std::string& text) {
  double size = 0;
  const char* const end = text.data() + text.size();
  const char* const number_end = std::from_chars(text.data(), end, size).ptr;
  std::string unit = Lowercase({number_end, end});
  std::erase(unit, ' ');
  if (unit.ends_with('b')) unit.pop_back();
  const bool binary = unit.size() == 2 && unit.ends_with('i');
  if (binary) unit.pop_back();

  constexpr std::string_view kUnits[] = {"", "k", "m", "g", "t"};
  const auto power = std::ranges::find(kUnits, unit) - kUnits;
  size *= std::pow(binary ? 1024.0 : 1000.0, power);
  const bool valid = power < std::ssize(kUnits) && size >= 1 && size < 0x1p63;
  if (!valid) WrongCall("{} must be a size such as '200GiB', not '{}'", name, text);
  return static_cast<uint64_t>(size);
}

}  // namespace recordmill
