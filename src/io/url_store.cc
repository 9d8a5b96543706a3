#include "io/url_store.h"

#include <optional>
#include <vector>

#include "base/fail.h"
#include "base/threads.h"
#include "io/remote_file.h"
#include "io/remote_file_system.h"
#include "io/retry.h"
#include "recordmill/url_client.h"

namespace recordmill {
namespace {

using Client = std::shared_ptr<UrlClient>;

Client& DefaultClient() { return Immortal<Client>(); }

/// Runs one call of the client, with retries.
void Call(const std::string& url, std::string_view action,
          const std::function<void(const UrlRequest&)>& call) {
  const UrlRequest request{url, std::chrono::seconds(kRemoteTimeout.value()), CheckInterrupt};
  WithRetries(url, action, [&] { call(request); });
}

FileInfo InfoOf(std::string url, const UrlEntry& entry) {
  if (entry.is_folder) return {std::move(url), FileInfo::Type::kFolder};
  if (!entry.size) Fail(Kind::kUnsupported, {url}, "the server does not tell the file's size");
  return {.path = std::move(url),
          .size = *entry.size,
          .version = entry.version,
          .modified_ns = entry.modified_ns,
          .reads_check_version = entry.reads_check_version,
          .serves_ranges = entry.serves_ranges};
}

class UrlFile final : public RemoteFile {
 public:
  UrlFile(FileInfo info, Client client) : RemoteFile(std::move(info)), client_(std::move(client)) {}

 private:
  UrlEntry Entry() const { return {.size = size(), .version = info().version}; }

  void Fetch(uint64_t offset, std::span<uint8_t> out) const override {
    Call(path(), fmt::format("cannot read at byte {}", offset),
         [&](const UrlRequest& request) { client_->Read(request, Entry(), offset, out); });
  }

  bool IsCurrent() const override {
    bool current = false;
    Call(path(), "cannot look it up",
         [&](const UrlRequest& request) { current = client_->IsCurrent(request, Entry()); });
    return current;
  }

  Client client_;
};

class UrlStore final : public RemoteFileSystem {
 public:
  UrlStore(Client client, bool web_server, const StorageOptions& storage)
      : RemoteFileSystem(storage), client_(std::move(client)), web_server_(web_server) {}

  std::optional<FileInfo> Stat(const std::string& url) const override {
    std::optional<UrlEntry> entry;
    Call(url, "cannot look it up",
         [&](const UrlRequest& request) { entry = client_->Stat(request); });
    if (!entry) return std::nullopt;
    return InfoOf(url, *entry);
  }

  bool lists_every_folder() const override { return !web_server_; }

 private:
  Listings FetchListings(const std::string& folder) const override {
    std::vector<UrlEntry> entries;
    Call(folder, "cannot list",
         [&](const UrlRequest& request) { entries = client_->List(request); });

    // A web server's listing has only names, so each of its files takes a request of its own.
    std::vector<std::optional<FileInfo>> infos(entries.size());
    ParallelFor(entries.size(), kRemoteThreads, [&](size_t i) {
      const std::string url = JoinPath(folder, entries[i].name);
      infos[i] = entries[i].is_folder || entries[i].size ? InfoOf(url, entries[i]) : Stat(url);
      if (!infos[i]) Fail(Kind::kNotFound, {url}, "its folder lists it, but it does not exist");
    });
    Listings listings;
    for (std::optional<FileInfo>& info : infos) listings[folder].push_back(*std::move(info));
    return listings;
  }

  std::shared_ptr<const File> OpenUncached(const FileInfo& info) const override {
    return std::make_shared<UrlFile>(info, client_);
  }

  void Upload(const std::string& url, std::span<const Bytes> parts) const override {
    Call(url, "cannot write", [&](const UrlRequest& request) { client_->Write(request, parts); });
  }

  void Delete(const std::string& url) const override {
    Call(url, "cannot remove", [&](const UrlRequest& request) { client_->Remove(request); });
  }

  Client client_;
  bool web_server_;
};

/// Whether the URL has the form scheme://user:password@host. A name alone before the @ is no
/// secret: Azure's URLs have the container there.
bool HoldsPassword(const std::string& url) {
  const size_t begin = url.find("://") + 3;
  const std::string authority = url.substr(begin, url.find('/', begin) - begin);
  const size_t at = authority.rfind('@');
  return at != std::string::npos && authority.find(':') < at;
}

}  // namespace

void SetDefaultUrlClient(std::shared_ptr<UrlClient> client) { DefaultClient() = std::move(client); }

std::shared_ptr<const FileSystem> UrlStoreFor(const std::string& url,
                                              const StorageOptions& storage) {
  // These messages leave out the rest of the URL, which may hold a password or a signature.
  const std::string scheme = url.substr(0, url.find("://"));
  Client client = storage.url_client ? storage.url_client : DefaultClient();
  if (!client) {
    Fail(Kind::kUnsupported, {},
         "{}:// URLs need the Python package with its extra, recordmill[fsspec]; without it only "
         "s3:// and gs:// are supported",
         scheme);
  }
  if (HoldsPassword(url)) {
    WrongCall("a {}:// URL may not hold a password, since errors name it: use `storage_options`",
              scheme);
  }
  const bool web_server = scheme == "http" || scheme == "https";
  return std::make_shared<UrlStore>(std::move(client), web_server, storage);
}

}  // namespace recordmill
