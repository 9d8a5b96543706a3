#include "index/side_cache.h"

#include "base/checksum.h"
#include "base/fail.h"

// An entry is its content, its identity, and the CRC-32C of both.

namespace recordmill {
namespace {

std::string TrailerOf(const SideCache::Key& key, std::string_view content) {
  std::string trailer = key.identity;
  AppendFixed(trailer, Crc32c(AsBytes(key.identity), Crc32c(AsBytes(content))));
  return trailer;
}

}  // namespace

SideCache::SideCache(std::string folder, StorageOptions storage)
    : folder_(std::move(folder)), storage_(std::move(storage)) {
  FileSystemFor(folder_, storage_);  // A malformed URL is the caller's mistake, not the cache's.
}

SideCache::Key SideCache::KeyOf(std::span<const File* const> files,
                                const std::string& variant) const {
  const std::string& path = files[0]->path();
  const std::string canonical = FileSystemFor(path, storage_)->Canonical(path);
  Key key{fmt::format("{}.{:016x}", BaseName(canonical).substr(0, 100),
                      HashText(HashText(0, canonical), variant)),
          variant};
  for (const File* file : files) {
    key.identity += fmt::format(" {} {}", file->size(), file->info().version);
  }
  return key;
}

std::string SideCache::PathOf(const Key& key) const {
  return JoinPath(folder_, key.name + ".rmindex");
}

std::optional<std::string> SideCache::Find(const Key& key) const try {
  const auto file = enabled() ? OpenIfPresent(PathOf(key), storage_) : nullptr;
  const size_t trailer_size = key.identity.size() + sizeof(uint32_t);
  if (!file || file->size() < trailer_size) return std::nullopt;
  std::string entry = ReadHead(*file, file->size());
  const size_t size = entry.size() - trailer_size;
  if (!entry.ends_with(TrailerOf(key, std::string_view(entry).substr(0, size))))
    return std::nullopt;
  entry.resize(size);
  return entry;
} catch (const Error&) {
  return std::nullopt;
}

void SideCache::Store(const Key& key, std::string_view content) const try {
  if (!enabled()) return;
  const std::string trailer = TrailerOf(key, content);
  const Bytes parts[] = {AsBytes(content), AsBytes(trailer)};
  FileSystemFor(folder_, storage_)->Publish(PathOf(key), parts);
} catch (const Error& error) {
  if (warned_.exchange(true)) return;
  Warn(fmt::format(
      "the index cannot be kept in {} ({}), so it will be built again; set RECORDMILL_CACHE_DIR to "
      "a writable folder",
      folder_, error.detail()));
}

}  // namespace recordmill
