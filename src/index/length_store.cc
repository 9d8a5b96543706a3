#include "index/length_store.h"

#include <arrow/type.h>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/wire.h"
#include "contracts/origin.h"
#include "io/file.h"

namespace recordmill {
namespace {

constexpr uint64_t kQuicklyRead = 256 * kKiB;
/// Change it when the layout of a file or the meaning of a length changes.
constexpr uint64_t kVersion = 1;
constexpr size_t kLongestVarint = 5;
constexpr size_t kFixedBytes = sizeof(uint64_t) + sizeof(uint32_t);

std::string NameOf(uint64_t key) { return fmt::format("lengths.{:016x}.rmlengths", key); }

}  // namespace

LengthStore::LengthStore(const Source& column) {
  if (column.chunks().total_bytes() <= kQuicklyRead) return;
  const std::shared_ptr<const Origin>& origin = column.origin();
  if (!origin) return;
  storage_.emplace(origin->index_folder, origin->storage);
  identity_ = HashCombine(HashCombine(kVersion, origin->identity), column.Fingerprint());
  identity_ = HashText(identity_, column.schema()->field(0)->ToString(true));
}

uint64_t LengthStore::KeyOf(int64_t first_row, size_t rows) const {
  return HashCombine(HashCombine(identity_, first_row), rows);
}

bool LengthStore::Find(int64_t first_row, std::span<uint32_t> lengths) const try {
  if (!storage_) return false;
  const uint64_t key = KeyOf(first_row, lengths.size());
  const auto file = storage_->Open(NameOf(key));
  if (!file || file->size() < kFixedBytes) return false;
  if (file->size() > kFixedBytes + kLongestVarint * lengths.size()) return false;
  const std::string stored = ReadHead(*file, file->size());
  const Bytes body = AsBytes(stored).first(stored.size() - sizeof(uint32_t));
  if (Load<uint32_t>(body.data() + body.size()) != Crc32c(body)) return false;
  if (Load<uint64_t>(body.data()) != key) return false;

  ByteReader in(body.subspan(sizeof(uint64_t)));
  std::vector<uint32_t> found(lengths.size());
  for (uint32_t& length : found) length = static_cast<uint32_t>(in.Varint());
  if (!in.done()) return false;
  std::ranges::copy(found, lengths.begin());
  return true;
} catch (const BadData&) {
  return false;
} catch (const Error&) {
  return false;
}

void LengthStore::Store(int64_t first_row, std::span<const uint32_t> lengths) const {
  if (!storage_ || warned_) return;
  const uint64_t key = KeyOf(first_row, lengths.size());
  std::string stored;
  AppendFixed<uint64_t>(stored, key);
  for (const uint32_t length : lengths) AppendVarint(stored, length);
  AppendFixed<uint32_t>(stored, Crc32c(AsBytes(stored)));
  const Bytes parts[] = {AsBytes(stored)};
  try {
    storage_->Publish(NameOf(key), parts);
  } catch (const Error& error) {
    warned_ = true;
    Warn(fmt::format(
        "the lengths cannot be kept in {} ({}), so each loader will read their column again; set "
        "RECORDMILL_CACHE_DIR to a writable folder",
        storage_->folder(), error.detail()));
  }
}

}  // namespace recordmill
