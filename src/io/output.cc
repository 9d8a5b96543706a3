#include "io/output.h"

#include <array>
#include <filesystem>

#include "base/fail.h"
#include "base/text.h"
#include "io/staging_file.h"

namespace recordmill {
namespace {

// For a store that takes only whole files: the bytes gather on the local disk.
class UploadedOutput final : public Output {
 public:
  UploadedOutput(std::shared_ptr<const FileSystem> store, const std::string& path)
      : store_(std::move(store)), bytes_(std::filesystem::temp_directory_path(), path) {}

  void Write(Bytes bytes) override { bytes_.Write(bytes); }
  void Stage(Bytes trailer, bool last) override {
    trailer_ = AsText(trailer);
    if (last) bytes_.Sync();
  }
  void Publish(const std::string& path) override {
    bytes_.Lend([&](Bytes stored, Bytes held) {
      store_->Publish(path, std::array{stored, held, AsBytes(trailer_)});
    });
    if (!published_.empty() && published_ != path) store_->Remove(published_);
    published_ = path;
  }

 private:
  std::shared_ptr<const FileSystem> store_;
  StagingFile bytes_;
  std::string trailer_;
  std::string published_;
};

}  // namespace

std::unique_ptr<Output> FileSystem::Create(const std::string& path) const {
  RefuseFolderName(path);
  return std::make_unique<UploadedOutput>(shared_from_this(), path);
}

std::unique_ptr<Output> FileSystem::Extend(const FileInfo& info) const {
  std::unique_ptr<Output> out = Create(info.path);
  CopyInto(*out, *Open(info, false), info.size);
  return out;
}

void FileSystem::Remove(const std::string& path) const {
  Fail(Kind::kUnsupported, {path}, "this store cannot remove files");
}

void RefuseFolderName(const std::string& path, bool is_folder) {
  if (!is_folder && !path.empty() && !path.ends_with('/')) return;
  Fail(Kind::kInvalidArgument, {path}, "the output must be a file's name, not a folder");
}

Wrapping WrappingOfName(const std::string& path) {
  const std::string name = Lowercase(path);
  if (name.ends_with(".gz")) return Wrapping::kGzip;
  return name.ends_with(".zlib") || name.ends_with(".zz") ? Wrapping::kZlib : Wrapping::kNone;
}

Wrapping ParseWrapping(const std::string& name) {
  if (name == "none") return Wrapping::kNone;
  if (name == "gzip") return Wrapping::kGzip;
  if (name == "zlib") return Wrapping::kZlib;
  WrongCall("compression must be none, gzip or zlib for this format, not '{}'", name);
}

std::unique_ptr<Output> CreateOutput(const std::string& path, const StorageOptions& storage,
                                     Wrapping wrapping) {
  return Compressed(FileSystemFor(path, storage)->Create(path), wrapping);
}

void CopyInto(Output& out, const File& from, uint64_t size) {
  Buffer block;
  for (uint64_t at = 0; at < size; at += block.size()) {
    CheckInterrupt();
    block.Resize(std::min(size - at, 8 * kMiB));
    from.ReadAt(at, {block.data(), block.size()});
    out.Write(block.bytes());
  }
}

}  // namespace recordmill
