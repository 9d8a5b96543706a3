#include "index/side_cache.h"

#include <cassert>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/wire.h"
#include "index/file_stamp.h"

// An entry holds its identity and the stamp of each file, all with their sizes. Its content
// follows, and then the CRC-32C of everything before.

namespace recordmill {

SideCache::SideCache(std::string folder, StorageOptions storage)
    : storage_(std::move(folder), std::move(storage)) {}

SideCache::Key SideCache::KeyOf(std::span<const File* const> files,
                                const std::string& variant) const {
  assert(!files.empty());
  return {FileStamp(*files[0]).NameIn(storage_, variant), variant, {files.begin(), files.end()}};
}

std::optional<std::string> SideCache::Find(const Key& key) const try {
  const auto file = storage_.Open(key.name + ".rmindex");
  if (!file || file->size() < sizeof(uint32_t)) return std::nullopt;
  const std::string entry = ReadHead(*file, file->size());
  const Bytes body = AsBytes(entry).first(entry.size() - sizeof(uint32_t));
  if (Load<uint32_t>(body.data() + body.size()) != Crc32c(body)) return std::nullopt;

  ByteReader in(body);
  if (AsText(in.Sized()) != key.identity) return std::nullopt;
  for (const File* source : key.files) {
    if (!FileStamp(*source).Matches(AsText(in.Sized()))) return std::nullopt;
  }
  return std::string(AsText(in.rest()));
} catch (const BadData&) {
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

void SideCache::Store(const Key& key, std::string_view content) const try {
  if (!enabled()) return;
  std::string head;
  AppendSized(head, key.identity);
  for (const File* source : key.files) AppendSized(head, FileStamp(*source).Text());
  std::string checksum;
  AppendFixed(checksum, Crc32c(AsBytes(content), Crc32c(AsBytes(head))));
  const Bytes parts[] = {AsBytes(head), AsBytes(content), AsBytes(checksum)};
  storage_.Publish(key.name + ".rmindex", parts);
} catch (const Error& error) {
  if (warned_.exchange(true)) return;
  Warn(fmt::format(
      "the index cannot be kept in {} ({}), so it will be built again; set RECORDMILL_CACHE_DIR to "
      "a writable folder",
      storage_.folder(), error.detail()));
}

}  // namespace recordmill
