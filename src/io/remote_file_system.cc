#include "io/remote_file_system.h"

#include <algorithm>
#include <set>

#include "io/cached_file.h"

namespace recordmill {
namespace {

/// Some tools mark a folder with an empty object of the same name. That is not a file of data.
void DropFolderMarkers(std::vector<FileInfo>& entries) {
  std::set<std::string> folders;
  for (const FileInfo& entry : entries) {
    if (entry.type == FileInfo::Type::kFolder) folders.insert(entry.path);
  }
  std::erase_if(entries, [&](const FileInfo& entry) {
    return entry.type == FileInfo::Type::kFile && entry.size == 0 && folders.contains(entry.path);
  });
}

}  // namespace

std::vector<FileInfo> RemoteFileSystem::List(const std::string& folder) const {
  const std::string canonical = Canonical(folder);
  {
    const MutexLock lock(mutex_);
    const auto known = listings_.find(canonical);
    if (known != listings_.end()) return known->second;
  }
  Listings fetched = FetchListings(canonical);
  for (auto& [url, entries] : fetched) DropFolderMarkers(entries);
  const MutexLock lock(mutex_);
  listings_.merge(fetched);
  return listings_[canonical];
}

std::shared_ptr<const File> RemoteFileSystem::Open(const FileInfo& info, bool /*mmap*/) const {
  std::shared_ptr<const File> file = OpenUncached(info);
  if (storage_.cache.empty()) return file;
  return CachedFile(std::move(file), Endpoint(), storage_);
}

void RemoteFileSystem::Publish(const std::string& url, std::span<const Bytes> parts) const {
  Upload(url, parts);
  ForgetListings();
}

void RemoteFileSystem::Remove(const std::string& url) const {
  Delete(url);
  ForgetListings();
}

// The endpoint is left out, since it may differ between the machines that share an index.
std::string RemoteFileSystem::Canonical(const std::string& url) const {
  const size_t after_scheme = url.find("://") + 3;
  return url.substr(0, std::max(url.find_last_not_of('/') + 1, after_scheme));
}

void RemoteFileSystem::ForgetListings() const {
  const MutexLock lock(mutex_);
  listings_.clear();
}

}  // namespace recordmill
