#include "io/file.h"

#include <arrow/buffer.h>

#include <filesystem>

#include "base/buffer.h"
#include "base/fail.h"
#include "io/local.h"
#include "io/object_store.h"
#include "io/url_store.h"

namespace recordmill {

std::shared_ptr<arrow::Buffer> File::Read(uint64_t offset, size_t size) const {
  // The kernel copies fastest where both sides lie alike within a cache line.
  const size_t lead = offset % 64;
  Buffer bytes(lead + size);
  ReadAt(offset, {bytes.data() + lead, size});
  return arrow::SliceBuffer(bytes.Finish(), static_cast<int64_t>(lead), static_cast<int64_t>(size));
}

std::shared_ptr<const FileSystem> FileSystemFor(const std::string& path,
                                                const StorageOptions& storage) {
  if (path.starts_with("pipe:")) {
    Fail(Kind::kUnsupported, {path},
         "a path is never run as a command; name the file or URL itself, or run the command "
         "yourself and give its output to stream() (on the command line, name '-' as the source)");
  }
  if (IsUrl(storage.cache)) WrongCall("`cache` must be a folder on a local disk, not a URL");
  if (storage.cache_size && storage.cache.empty()) {
    WrongCall("`cache_size` needs `cache`, the folder that it limits");
  }
  if (!IsUrl(path)) return LocalFileSystem(storage);
  const bool bucket = path.starts_with("s3://") || path.starts_with("gs://");
  return bucket ? ObjectStoreFor(path, storage) : UrlStoreFor(path, storage);
}

StorageOptions Anchored(StorageOptions storage) {
  // A process whose working directory is gone can still use absolute paths.
  std::error_code ignored;
  if (!storage.working_folder.starts_with('/')) {
    storage.working_folder = std::filesystem::current_path(ignored) / storage.working_folder;
  }
  return storage;
}

OpenOptions Anchored(OpenOptions options) {
  options.storage = Anchored(std::move(options.storage));
  return options;
}

std::shared_ptr<const File> OpenIfPresent(const std::string& path, const StorageOptions& storage) {
  const auto system = FileSystemFor(path, storage);
  const std::optional<FileInfo> info = system->Stat(path);
  return info && info->type == FileInfo::Type::kFile ? system->Open(*info, false) : nullptr;
}

std::string ReadHead(const File& file, uint64_t most) {
  std::string head(std::min(file.size(), most), '\0');
  if (!head.empty()) file.ReadAt(0, {reinterpret_cast<uint8_t*>(head.data()), head.size()});
  return head;
}

void ConfirmRemoteVersion(const File& file) {
  if (file.remote() && file.MayHaveChanged() && file.WasReplaced()) {
    Fail(Kind::kChanged, {file.path()}, "the file has changed since it was opened");
  }
}

std::string JoinPath(const std::string& folder, const std::string& name) {
  return folder.empty() || folder.ends_with('/') ? folder + name : folder + '/' + name;
}

std::string BaseName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "" : path.substr(0, std::max<size_t>(slash, 1));
}

}  // namespace recordmill
