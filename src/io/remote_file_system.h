#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "io/file.h"

namespace recordmill {

/// What all file systems behind a network have in common: each folder is listed once, and files are
/// read through the disk cache if the options name one.
class RemoteFileSystem : public FileSystem {
 public:
  explicit RemoteFileSystem(const StorageOptions& storage) : storage_(Anchored(storage)) {}

  std::vector<FileInfo> List(const std::string& folder) const final;
  std::shared_ptr<const File> Open(const FileInfo& info, bool mmap) const final;
  void Publish(const std::string& url, std::span<const Bytes> parts) const final;
  void Remove(const std::string& url) const final;
  std::string Canonical(const std::string& url) const final;

 protected:
  /// The children of folders, by each folder's canonical URL.
  using Listings = std::map<std::string, std::vector<FileInfo>>;

  /// Lists the folder with this canonical URL. The result may hold whole listings of others too.
  virtual Listings FetchListings(const std::string& folder) const = 0;
  virtual std::shared_ptr<const File> OpenUncached(const FileInfo& info) const = 0;
  virtual void Upload(const std::string& url, std::span<const Bytes> parts) const = 0;
  virtual void Delete(const std::string& url) const = 0;
  /// The server's address, if the URLs do not tell it. It keeps two servers apart in the cache.
  virtual std::string Endpoint() const { return ""; }

 private:
  void ForgetListings() const;

  StorageOptions storage_;
  mutable BriefMutex mutex_;
  mutable Listings listings_ GUARDED_BY(mutex_);
};

}  // namespace recordmill
