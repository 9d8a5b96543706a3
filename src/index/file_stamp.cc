#include "index/file_stamp.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <set>

#include "base/checksum.h"
#include "base/fail.h"
#include "index/index_storage.h"
#include "io/cached_file.h"

// The text for a remote file is "SIZE VERSION".
// The text for a local file is "SIZE TIME SAMPLES @INODE=VERSION".

namespace recordmill {
namespace {

constexpr uint64_t kSampleSize = 16 * kKiB;

uint64_t HashSamples(const File& file) {
  const uint64_t size = std::min(file.size(), kSampleSize);
  uint64_t hash = 0;
  if (size == 0) return hash;
  const uint64_t last = file.size() - size;
  for (const uint64_t offset : std::set{uint64_t{0}, last / 2, last}) {
    hash = HashCombine(hash, Crc32c(file.Read(offset, size)->span_as<uint8_t>()));
  }
  return hash;
}

}  // namespace

std::string FileStamp::SizeAndTime() const {
  return fmt::format("{} {} ", file_->size(), file_->info().modified_ns);
}

std::string FileStamp::PortablePart() {
  if (!samples_hash_) samples_hash_ = HashSamples(*file_);
  return fmt::format("{}{:016x} ", SizeAndTime(), *samples_hash_);
}

std::string FileStamp::Text() {
  const FileInfo& info = file_->info();
  if (file_->remote()) return fmt::format("{} {}", info.size, info.version);
  return fmt::format("{}@{}={}", PortablePart(), info.inode, info.version);
}

bool FileStamp::Matches(std::string_view stored) {
  if (file_->remote()) return stored == Text();
  if (!stored.starts_with(SizeAndTime())) return false;
  const std::string inode = fmt::format("@{}=", file_->info().inode);
  const bool same_inode = stored.find(inode) != std::string_view::npos;
  if (same_inode) return stored.ends_with(inode + file_->info().version);
  return stored.starts_with(PortablePart());
}

bool FileStamp::TakeMatching(std::string_view& stored) {
  // A remote version may have spaces in it, but a local one has none.
  const size_t size = file_->remote() ? Text().size() : stored.find(' ', stored.find('@'));
  const std::string_view text = stored.substr(0, size);
  stored.remove_prefix(text.size());
  return Matches(text);
}

std::string FileStamp::NameIn(const IndexStorage& storage, const std::string& variant) {
  const std::string& path = file_->path();
  const std::string canonical = FileSystemFor(path, storage.storage())->Canonical(path);
  const bool portable = storage.named_by_user() && !file_->remote();
  // A link's target may have another name on another machine.
  const std::string label = CacheLabel(portable ? path : canonical);
  const uint64_t hash = HashText(0, portable ? PortablePart() : canonical);
  return fmt::format("{}.{:016x}", label, HashText(hash, variant));
}

}  // namespace recordmill
