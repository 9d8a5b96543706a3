#include "io/input.h"

#include <arrow/buffer.h>
#include <poll.h>

#include <cassert>
#include <thread>

#include "base/fail.h"
#include "base/threads.h"
#include "io/descriptor.h"
#include "io/local.h"

namespace recordmill {
namespace {

/// Moves the front of `from` to `out`.
size_t Drain(Bytes& from, std::span<uint8_t> out) {
  const size_t size = std::min(from.size(), out.size());
  std::copy_n(from.data(), size, out.data());
  from = from.subspan(size);
  return size;
}

class FileRange final : public Input {
 public:
  FileRange(std::shared_ptr<const File> file, uint64_t begin, uint64_t end, VersionCheck check)
      : file_(std::move(file)), at_(begin), end_(end), check_(check) {}

  std::optional<size_t> Read(std::span<uint8_t> out) override {
    if (file_->remote() && unread_.empty() && at_ < end_) Fetch();
    out = out.first(std::min<uint64_t>(out.size(), end_ - at_));
    if (out.empty()) return 0;
    if (fetched_) {
      out = out.first(Drain(unread_, out));
    } else {
      file_->ReadAt(at_, out);
      CheckSeam(out);
    }
    at_ += out.size();
    return out.size();
  }

  std::optional<uint64_t> Remaining() const override { return end_ - at_; }

 private:
  static constexpr uint64_t kRemoteRead = 16 * kMiB;
  static constexpr size_t kSeamSize = 4 * kKiB;

  void Fetch() {
    if (check_ == VersionCheck::kByInput) file_->AwaitStableVersion();
    fetched_ = file_->Read(at_, std::min(end_ - at_, kRemoteRead));
    if (check_ == VersionCheck::kByInput) ConfirmRemoteVersion(*file_);
    unread_ = fetched_->span_as<uint8_t>();
  }

  // A local file may grow while it is read, so a new version is no error in itself. But if it was
  // rewritten, two reads would splice two versions. The end of the previous read tells which.
  void CheckSeam(Bytes fresh) {
    if (!seam_.empty() && file_->MayHaveChanged()) {
      std::vector<uint8_t> now(seam_.size());
      file_->ReadAt(at_ - now.size(), now);
      if (now != seam_) {
        Fail(Kind::kChanged, {file_->path()}, "the file was rewritten while it was read");
      }
    }
    const Bytes last = fresh.last(std::min(fresh.size(), kSeamSize));
    seam_.assign(last.begin(), last.end());
  }

  std::shared_ptr<const File> file_;
  uint64_t at_;
  uint64_t end_;
  VersionCheck check_;
  std::shared_ptr<arrow::Buffer> fetched_;  // The latest block of a remote file.
  Bytes unread_;                            // The end of `fetched_`, from `at_` on.
  std::vector<uint8_t> seam_;               // The bytes just before `at_` in a local file.
};

class Pipe final : public Input {
 public:
  // Without O_NONBLOCK, opening a named pipe would wait for its writer, deaf to Ctrl-C.
  Pipe(const std::string& path, const StorageOptions& storage)
      : path_(path),
        descriptor_(path == "-" || path == "/dev/stdin"
                        ? Descriptor(dup(STDIN_FILENO))
                        : Descriptor(SystemPath(path, storage), O_RDONLY | O_NONBLOCK, path)) {}

  std::optional<size_t> Read(std::span<uint8_t> out) override {
    if (!Ready(0)) return std::nullopt;
    const ssize_t got = read(descriptor_.get(), out.data(), out.size());
    if (got >= 0) return got;
    if (errno == EAGAIN || errno == EINTR) return std::nullopt;
    FailFromErrno(path_, "cannot read");
  }

  void Wait() override { Ready(kInterruptPeriod.count()); }

 private:
  bool Ready(int milliseconds) const {
    pollfd watched{descriptor_.get(), POLLIN, 0};
    return descriptor_.get() < 0 || poll(&watched, 1, milliseconds) > 0;
  }

  std::string path_;
  Descriptor descriptor_;
};

class Prefixed final : public Input {
 public:
  Prefixed(std::string head, std::unique_ptr<Input> rest)
      : head_(std::move(head)), unread_(AsBytes(head_)), rest_(std::move(rest)) {}

  std::optional<size_t> Read(std::span<uint8_t> out) override {
    return unread_.empty() && rest_ ? rest_->Read(out) : Drain(unread_, out);
  }
  void Wait() override {
    if (rest_) rest_->Wait();
  }
  std::optional<uint64_t> Remaining() const override {
    const std::optional<uint64_t> rest = rest_ ? rest_->Remaining() : 0;
    return rest ? std::optional(*rest + unread_.size()) : std::nullopt;
  }

 private:
  std::string head_;
  Bytes unread_;
  std::unique_ptr<Input> rest_;
};

}  // namespace

void Input::Wait() { std::this_thread::sleep_for(kInterruptPeriod / 2); }

std::unique_ptr<Input> FileInput(std::shared_ptr<const File> file, uint64_t begin, uint64_t end,
                                 VersionCheck check) {
  assert(begin <= end);
  return std::make_unique<FileRange>(std::move(file), begin, end, check);
}

std::unique_ptr<Input> PipeInput(const std::string& path, const StorageOptions& storage) {
  return std::make_unique<Pipe>(path, storage);
}

std::unique_ptr<Input> PrefixedInput(std::string head, std::unique_ptr<Input> rest) {
  return std::make_unique<Prefixed>(std::move(head), std::move(rest));
}

}  // namespace recordmill
