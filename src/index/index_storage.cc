#include "index/index_storage.h"

#include <utility>

#include "base/environment.h"
#include "base/fail.h"
#include "io/local.h"
#include "recordmill/cache.h"

namespace recordmill {
namespace {

constexpr const char* kLimitVariable = "RECORDMILL_CACHE_SIZE";
/// An index takes up to 1% of its data, so this is enough for a few terabytes.
constexpr uint64_t kDefaultLimit = 32 * kGiB;

std::string DefaultFolder() {
  for (const auto& [variable, below] : {std::pair{"RECORDMILL_CACHE_DIR", ""},
                                        {"XDG_CACHE_HOME", "/recordmill"},
                                        {"HOME", "/.cache/recordmill"}}) {
    const std::string value = EnvironmentVariable(variable);
    if (!value.empty()) return value + below;
  }
  return "";
}

}  // namespace

std::string IndexFolder(const OpenOptions& options) {
  if (!options.cache_index) return "";
  return options.index.empty() ? DefaultFolder() : options.index;
}

IndexStorage::IndexStorage(std::string folder, StorageOptions storage)
    : folder_(std::move(folder)), storage_(Anchored(std::move(storage))) {
  FileSystemFor(folder_, storage_);
  if (!enabled() || IsUrl(folder_) || folder_ != DefaultFolder()) return;
  const std::string setting = EnvironmentVariable(kLimitVariable);
  const uint64_t limit = setting.empty() ? kDefaultLimit : ParseByteSize(kLimitVariable, setting);
  bounded_.emplace(SystemPath(folder_, storage_), CacheKind::kIndex, limit);
}

std::optional<uint64_t> IndexStorage::limit() const {
  return bounded_ ? std::optional(bounded_->limit()) : std::nullopt;
}

std::shared_ptr<const FileSystem> IndexStorage::system() const {
  StorageOptions uncached = storage_;
  uncached.cache.clear();
  uncached.cache_size.reset();
  return FileSystemFor(folder_, uncached);
}

std::shared_ptr<const File> IndexStorage::Open(const std::string& name) const {
  if (!enabled()) return nullptr;
  if (bounded_) bounded_->NoteUse(name);
  const std::shared_ptr<const FileSystem> files = system();
  const std::optional<FileInfo> info = files->Stat(JoinPath(folder_, name));
  return info && info->type == FileInfo::Type::kFile ? files->Open(*info, false) : nullptr;
}

void IndexStorage::Publish(const std::string& name, std::span<const Bytes> parts) const {
  if (!bounded_) return system()->Publish(JoinPath(folder_, name), parts);
  if (bounded_->Add(name, parts)) return;
  Fail(Kind::kIo, {folder_}, "it has reached its limit of {}, which {} raises",
       HumanBytes(bounded_->limit()), kLimitVariable);
}

}  // namespace recordmill
