#include "io/object_store.h"

#include <arrow/buffer.h>
#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/future.h>

#include <algorithm>
#include <cassert>
#include <set>

#include "base/fail.h"
#include "base/threads.h"
#include "io/object_file.h"
#include "io/remote_file_system.h"
#include "io/store_client.h"
#include "io/store_request.h"

namespace recordmill {
namespace {

namespace fs = arrow::fs;

/// Arrow sends parts of 10 MiB at once, without bound, until it is flushed.
constexpr uint64_t kUploadStep = 80 * kMiB;
/// S3 takes at most 10,000 parts.
constexpr uint64_t kLargestS3Upload = kMiB * 10 * 10'000;

/// Arrow's streams publish whatever they hold when they are destroyed. This one does not.
class UploadStream {
 public:
  UploadStream(std::shared_ptr<arrow::io::OutputStream> stream, Bucket::Store store)
      : stream_(new std::shared_ptr(std::move(stream))), store_(store) {}
  UploadStream(const UploadStream&) = delete;
  UploadStream& operator=(const UploadStream&) = delete;

  ~UploadStream() {
    // Only S3's stream can abort. One that stays open is never destroyed.
    if (!stream().closed() && store_ == Bucket::Store::kS3) {
      std::ignore = stream().Flush();  // Parts on their way still use the caller's bytes.
      std::ignore = stream().Abort();
    }
    if (stream().closed()) delete stream_;
  }

  arrow::Status Send(std::span<const Bytes> parts) {
    for (const Bytes part : parts) {
      for (size_t at = 0; at < part.size(); at += kUploadStep) {
        if (at > 0) ARROW_RETURN_NOT_OK(stream().Flush());
        CheckInterrupt();
        const size_t size = std::min(kUploadStep, part.size() - at);
        ARROW_RETURN_NOT_OK(stream().Write(arrow::Buffer::Wrap(part.data() + at, size)));
      }
    }
    // A stream that fails in Close() can no longer abort, and its parts stay in the bucket.
    ARROW_RETURN_NOT_OK(stream().Flush());
    return stream().Close();
  }

 private:
  arrow::io::OutputStream& stream() const { return **stream_; }

  std::shared_ptr<arrow::io::OutputStream>* stream_;
  Bucket::Store store_;
};

class ObjectStore final : public RemoteFileSystem {
 public:
  explicit ObjectStore(Bucket bucket)
      : RemoteFileSystem(bucket.storage), bucket_(std::move(bucket)) {}

  std::optional<FileInfo> Stat(const std::string& url) const override {
    FileInfo folder{url, FileInfo::Type::kFolder};
    // Looking up a GCS bucket takes a permission that readers of its objects do not have.
    if (is_gcs() && ArrowPathOf(url) == bucket_.name) return folder;

    std::optional<FileInfo> info = StatObject(bucket_, url);
    if (info && (url.ends_with('/') || info->type == FileInfo::Type::kFolder)) return folder;
    // Some tools mark a folder with an empty object of its name. And when Arrow looks for a GCS
    // folder, it takes a listing that failed for an empty one.
    const bool may_be_folder = info ? info->size == 0 : is_gcs();
    if (may_be_folder && !List(url).empty()) return folder;
    return info;
  }

 private:
  bool is_gcs() const { return bucket_.store == Bucket::Store::kGcs; }

  Listings FetchListings(const std::string& folder) const override {
    // Arrow leaves out the subfolders of a GCS folder, so they are worked out from all the keys.
    const std::vector<fs::FileInfo> found = ListKeys(folder, /*recursive=*/is_gcs());
    const size_t prefix_size = ArrowPathOf(folder).size() + 1;
    Listings listings;
    std::set<std::string> subfolders;
    for (const fs::FileInfo& info : found) {
      const std::string key = info.path().substr(std::min(prefix_size, info.path().size()));
      if (key.empty()) continue;  // The folder's own marker.
      const std::string url = JoinPath(folder, key);
      if (key.starts_with('/') || key.find("//") != std::string::npos) {
        Warn(fmt::format("{}/{}: left out, since its name has two slashes in a row", folder, key));
        continue;
      }
      if (info.IsFile()) listings[FolderOf(url)].push_back(ObjectInfo(url, info));
      std::string above = info.IsFile() ? FolderOf(url) : Canonical(url);
      while (above != folder && subfolders.insert(above).second) {
        assert(above.starts_with(folder));
        listings[FolderOf(above)].push_back({above, FileInfo::Type::kFolder});
        above = FolderOf(above);
      }
    }
    return listings;
  }

  std::vector<fs::FileInfo> ListKeys(const std::string& folder, bool recursive) const {
    fs::FileSelector selector;
    selector.base_dir = ArrowPathOf(folder);
    selector.allow_not_found = true;  // A folder exists only by what it holds.
    selector.recursive = recursive;
    selector.max_recursion = 1024;  // No key is longer, and Arrow overflows its default.
    const auto client = ClientFor(bucket_);
    const auto found = std::make_shared<std::vector<fs::FileInfo>>();
    Request(folder, "cannot list", [=] {
      found->clear();
      const fs::FileInfoGenerator next_page = client->GetFileInfoGenerator(selector);
      while (true) {
        const auto page = next_page();
        while (!page.Wait(std::chrono::duration<double>(kInterruptPeriod).count())) {
          CheckInterrupt();
        }
        if (!page.status().ok() || page.result()->empty()) return page.status();
        found->insert(found->end(), page.result()->begin(), page.result()->end());
      }
    });
    return std::move(*found);
  }

  std::shared_ptr<const File> OpenUncached(const FileInfo& info) const override {
    return OpenObject(bucket_, info);
  }

  void Upload(const std::string& url, std::span<const Bytes> parts) const override {
    uint64_t size = 0;
    for (const Bytes part : parts) size += part.size();
    if (!is_gcs() && size > kLargestS3Upload) {
      Fail(Kind::kLimit, {url}, "a file of {} is past the {} that can be uploaded; write shards",
           HumanBytes(size), HumanBytes(kLargestS3Upload));
    }
    const auto client = ClientFor(bucket_);
    const auto upload = [&]() -> arrow::Status {
      ARROW_ASSIGN_OR_RAISE(auto stream, client->OpenOutputStream(ArrowPathOf(url)));
      return UploadStream(std::move(stream), bucket_.store).Send(parts);
    };
    Request(url, "cannot write", upload, OnInterrupt::kWait);
  }

  void Delete(const std::string& url) const override {
    const auto client = ClientFor(bucket_);
    const auto remove = [&] { return client->DeleteFile(ArrowPathOf(url)); };
    Request(url, "cannot remove", remove, OnInterrupt::kWait);
  }

  std::string Endpoint() const override { return EndpointOf(bucket_); }

  Bucket bucket_;
};

}  // namespace

std::shared_ptr<const FileSystem> ObjectStoreFor(const std::string& url,
                                                 const StorageOptions& storage) {
  const std::string scheme = url.substr(0, url.find("://"));
  assert(scheme == "s3" || scheme == "gs");
  const std::string path = url.substr(scheme.size() + 3);
  const std::string name = path.substr(0, path.find('/'));
  if (name.find_first_of(":@") != std::string::npos) {
    // This message leaves out the URL, which may hold a password.
    WrongCall(
        "a {}:// URL may hold neither credentials nor a port: use the store's environment "
        "variables, and the storage option `endpoint_url`",
        scheme);
  }
  if (name.empty() || name.find_first_of("*?[") != std::string::npos) {
    Fail(Kind::kInvalidArgument, {url}, "the URL must start with the name of one bucket");
  }
  return std::make_shared<ObjectStore>(
      Bucket{scheme == "s3" ? Bucket::Store::kS3 : Bucket::Store::kGcs, name, storage});
}

}  // namespace recordmill
