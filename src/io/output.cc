#include "io/output.h"

#include "base/environment.h"
#include "base/fail.h"
#include "base/text.h"
#include "io/known_content.h"
#include "io/staging_file.h"

namespace recordmill {
namespace {

std::string TemporaryFolder() {
  for (const char* name : {"TMPDIR", "TMP", "TEMP", "TEMPDIR"}) {
    if (std::string folder = EnvironmentVariable(name); !folder.empty()) return folder;
  }
  return "/tmp";
}

// For a store that takes only whole files: the bytes gather on the local disk. A store has no
// locks, so a writer that publishes between the check and the end of the upload goes unnoticed.
class UploadedOutput final : public Output {
 public:
  UploadedOutput(std::shared_ptr<const FileSystem> store, const std::string& path)
      : store_(std::move(store)), path_(path), bytes_(TemporaryFolder(), path) {}

  void Expect(const File* existing) override {
    in_store_ = existing != nullptr ? KnownContent(*existing) : KnownContent();
  }

  void Write(Bytes bytes) override {
    bytes_.Write(bytes);
    written_.Add(bytes);
  }

  void Stage(Bytes trailer, bool last) override {
    trailer_ = AsText(trailer);
    last_ = last;
    if (last) bytes_.Sync();
  }

  void Publish(const std::string& path) override {
    // All is uploaded anew, so nothing is lost with an object that is gone.
    if (in_store_ && store_->Stat(path_)) Confirm();
    bytes_.Lend([&](Bytes stored, Bytes held) {
      store_->Publish(path, std::array{stored, held, AsBytes(trailer_)});
    });
    if (published_ && path_ != path) store_->Remove(path_);
    path_ = path;
    published_ = true;
    in_store_ = written_;
    in_store_->Add(AsBytes(trailer_));
    // A file that is written in one go needs no right to read the bucket.
    if (!last_) in_store_->NoteVersion(*store_, path_);
  }

  void Confirm() const override {
    if (!in_store_->IsAt(*store_, path_)) FailFromOtherWriter(path_);
  }

 private:
  std::shared_ptr<const FileSystem> store_;
  std::string path_;
  StagingFile bytes_;
  KnownContent written_;
  std::optional<KnownContent> in_store_;  // What is at `path_`. Unset: it may be anything.
  std::string trailer_;
  bool last_ = false;
  bool published_ = false;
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

void CopyInto(Output& out, const File& from, uint64_t size) {
  Buffer block;
  for (uint64_t at = 0; at < size; at += block.size()) {
    CheckInterrupt();
    block.Resize(std::min(size - at, 8 * kMiB));
    from.ReadAt(at, {block.data(), block.size()});
    out.Write(block.bytes());
  }
  ConfirmRemoteVersion(from);
}

}  // namespace recordmill
