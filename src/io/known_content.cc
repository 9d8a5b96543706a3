#include "io/known_content.h"

#include <arrow/buffer.h>

#include "base/checksum.h"
#include "base/fail.h"

namespace recordmill {
namespace {

constexpr uint64_t kTailSize = 4 * kKiB;
constexpr uint64_t kReadSize = 8 * kMiB;

std::string TailOf(const File& file, uint64_t most) {
  const uint64_t size = std::min(file.size(), most);
  return size == 0 ? "" : file.Read(file.size() - size, size)->ToString();
}

}  // namespace

KnownContent::KnownContent(const File& existing)
    : size_(existing.size()),
      own_begin_(size_),
      tail_(TailOf(existing, kTailSize)),
      version_(existing.info().version) {}

void KnownContent::Add(Bytes bytes) {
  version_.clear();
  size_ += bytes.size();
  own_crc_ = Crc32c(bytes, own_crc_);
  if (bytes.size() > kTailSize) tail_.clear();
  tail_ += AsText(bytes.last(std::min(bytes.size(), kTailSize)));
  // Trimming only now and then keeps small writes cheap.
  if (tail_.size() > 2 * kTailSize) tail_.erase(0, tail_.size() - kTailSize);
}

void KnownContent::NoteVersion(const FileSystem& system, const std::string& path) {
  version_ = system.Stat(path).value_or(FileInfo()).version;
}

bool KnownContent::IsAt(const FileSystem& system, const std::string& path) const {
  const std::optional<FileInfo> found = system.Stat(path);
  if (!found) return false;
  const std::shared_ptr<const File> opened = system.Open(*found, false);
  const File& file = *opened;
  // Versions come from coarse clocks, so an equal one does not spare the look at the tail.
  if (file.size() != size_ || TailOf(file, tail_.size()) != tail_) return false;
  if (version_.empty() || file.info().version == version_) return true;
  uint32_t crc = 0;
  for (uint64_t at = own_begin_; at < size_; at += kReadSize) {
    CheckInterrupt();
    crc = Crc32c(file.Read(at, std::min(kReadSize, size_ - at))->span_as<uint8_t>(), crc);
  }
  return crc == own_crc_;
}

void FailFromOtherWriter(const std::string& path) {
  Fail(Kind::kChanged, {path},
       "something else has written, replaced or removed the file meanwhile, so this writer's "
       "records cannot be published; give each writer a file of its own");
}

}  // namespace recordmill
