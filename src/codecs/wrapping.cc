#include "codecs/wrapping.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/text.h"
#include "codecs/deflate.h"
#include "codecs/zstd_output.h"

namespace recordmill {
namespace {

constexpr std::array<std::string_view, 4> kWrappingNames = {"none", "gzip", "zlib", "zstd"};

}  // namespace

Wrapping WrappingOfName(const std::string& path) {
  const std::string name = Lowercase(path);
  if (name.ends_with(".gz") || name.ends_with(".tgz")) return Wrapping::kGzip;
  if (name.ends_with(".zst") || name.ends_with(".zstd")) return Wrapping::kZstd;
  return name.ends_with(".zlib") || name.ends_with(".zz") ? Wrapping::kZlib : Wrapping::kNone;
}

Wrapping ParseWrapping(const std::string& name) {
  const auto* const found = std::ranges::find(kWrappingNames, name);
  if (found == kWrappingNames.end()) {
    WrongCall("compression must be none, gzip, zlib or zstd for this format, not '{}'", name);
  }
  return static_cast<Wrapping>(found - kWrappingNames.begin());
}

std::string WrappingName(Wrapping wrapping) {
  return std::string(kWrappingNames.at(static_cast<size_t>(wrapping)));
}

std::unique_ptr<Output> Compressed(std::unique_ptr<Output> out, Wrapping wrapping,
                                   std::optional<int> level) {
  if (wrapping == Wrapping::kNone) return out;
  if (wrapping == Wrapping::kZstd) {
    return ZstdOutput(std::move(out), level.value_or(kDefaultZstdLevel));
  }
  return DeflateOutput(std::move(out), wrapping == Wrapping::kGzip,
                       level.value_or(kDefaultDeflateLevel));
}

std::unique_ptr<Output> CreateOutput(const std::string& path, const StorageOptions& storage,
                                     Wrapping wrapping) {
  return Compressed(FileSystemFor(path, storage)->Create(path), wrapping);
}

}  // namespace recordmill
