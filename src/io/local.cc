#include "io/local.h"

#include <arrow/buffer.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <list>
#include <random>
#include <set>
#include <thread>

#include "base/mutex.h"
#include "base/threads.h"
#include "io/descriptor.h"
#include "io/output.h"

namespace recordmill {
namespace {

namespace fs = std::filesystem;

int64_t Nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

std::string SizeAndInode(const struct stat& status) {
  return fmt::format("{}:{}:", status.st_size, status.st_ino);
}

std::string VersionOf(const struct stat& status) {
  return fmt::format("{}{}:{}", SizeAndInode(status), Nanoseconds(status.st_mtim),
                     Nanoseconds(status.st_ctim));
}

/// Writes are stamped with the coarse clock, so two within one of its ticks look like one.
bool IsStable(const struct stat& status) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return Nanoseconds(now) > Nanoseconds(status.st_ctim);
}

/// The descriptors of the files that were read last. One in use outlives its eviction.
class OpenFiles {
 public:
  std::shared_ptr<Descriptor> Get(const File& file, const std::string& system_path) {
    {
      const MutexLock lock(mutex_);
      const auto found = std::ranges::find(recent_, &file, &Entry::first);
      if (found != recent_.end()) {
        recent_.splice(recent_.begin(), recent_, found);
        return found->second;
      }
    }
    // O_NONBLOCK keeps a pipe that has taken the file's place from hanging us.
    auto opened = std::make_shared<Descriptor>(system_path, O_RDONLY | O_NONBLOCK, file.path());
    const MutexLock lock(mutex_);
    if (const auto raced = std::ranges::find(recent_, &file, &Entry::first);
        raced != recent_.end()) {
      return raced->second;
    }
    recent_.emplace_front(&file, opened);
    if (recent_.size() > kMostOpen) recent_.pop_back();
    return opened;
  }

  void Forget(const File& file) {
    const MutexLock lock(mutex_);
    std::erase_if(recent_, [&](const Entry& entry) { return entry.first == &file; });
  }

 private:
  static constexpr size_t kMostOpen = 64;
  using Entry = std::pair<const File*, std::shared_ptr<Descriptor>>;
  BriefMutex mutex_;
  std::list<Entry> recent_ GUARDED_BY(mutex_);  // The most recently used comes first.
};

class LocalFile : public File {
 public:
  LocalFile(FileInfo info, std::string system_path)
      : File(std::move(info)), system_path_(std::move(system_path)) {}
  ~LocalFile() override { Immortal<OpenFiles>().Forget(*this); }

  void ReadAt(uint64_t offset, std::span<uint8_t> out) const override {
    const auto descriptor = Open();
    while (!out.empty()) {
      const ssize_t got = pread(descriptor->get(), out.data(), out.size(), offset);
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) FailFromErrno(path(), fmt::format("cannot read at byte {}", offset));
      if (got == 0) {
        Fail(Kind::kChanged, {path(), offset}, "the file has shrunk; it had {} bytes when opened",
             size());
      }
      offset += got;
      out = out.subspan(got);
    }
  }

  // The path is asked, not the descriptor, which may have been reopened since the last read.
  bool MayHaveChanged() const override {
    const auto status = Status();
    return !status || VersionOf(*status) != info().version;
  }

  bool WasReplaced() const override {
    const auto status = Status();
    return !status || !info().version.starts_with(SizeAndInode(*status));
  }

  void CheckOncePerVersion(uint64_t part, const std::function<bool()>& check) const override {
    const auto status = Status();
    if (!status || !IsStable(*status)) {
      check();
      return;
    }
    const std::string version = VersionOf(*status);
    {
      const MutexLock lock(mutex_);
      if (version == checked_version_ && checked_parts_.contains(part)) return;
    }
    if (!check()) return;
    const MutexLock lock(mutex_);
    if (std::exchange(checked_version_, version) != version) checked_parts_.clear();
    checked_parts_.insert(part);
  }

  void AwaitStableVersion() const override {
    const auto status = Status();
    // The coarse clock ticks every 10 ms or sooner.
    for (int waited = 0; status && !IsStable(*status) && waited < 12; ++waited) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

 protected:
  std::shared_ptr<Descriptor> Open() const {
    return Immortal<OpenFiles>().Get(*this, system_path_);
  }

 private:
  std::optional<struct stat> Status() const {
    struct stat status{};
    return stat(system_path_.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
  }

  std::string system_path_;
  mutable BriefMutex mutex_;
  // The parts that CheckOncePerVersion() has found sound, and the version at which it did.
  mutable std::set<uint64_t> checked_parts_ GUARDED_BY(mutex_);
  mutable std::string checked_version_ GUARDED_BY(mutex_);
};

class Mapping final : public arrow::Buffer {
 public:
  Mapping(void* at, size_t size) : Buffer(static_cast<uint8_t*>(at), static_cast<int64_t>(size)) {}
  ~Mapping() override { munmap(const_cast<uint8_t*>(data()), size()); }
};

class MappedFile final : public LocalFile {
 public:
  using LocalFile::LocalFile;

  /// Maps each range by itself, so that only the ranges in use count as the process's memory.
  std::shared_ptr<arrow::Buffer> Read(uint64_t offset, size_t length) const override {
    if (length < 64 * kKiB || offset + length + kPadding > size() || MayHaveChanged()) {
      return File::Read(offset, length);
    }
    const uint64_t lead = offset % sysconf(_SC_PAGESIZE);
    const size_t mapped = lead + length + kPadding;
    void* at =
        mmap(nullptr, mapped, PROT_READ, MAP_SHARED | MAP_POPULATE, Open()->get(), offset - lead);
    if (at == MAP_FAILED) FailFromErrno(path(), "cannot map");
    return arrow::SliceBuffer(std::make_shared<Mapping>(at, mapped), lead, length);
  }
};

class Local final : public FileSystem {
 public:
  explicit Local(const StorageOptions& storage) : storage_(Anchored(storage)) {}

  std::optional<FileInfo> Stat(const std::string& path) const override {
    if (path == "-") return FileInfo{path, FileInfo::Type::kPipe};
    struct stat status{};
    if (stat(Located(path).c_str(), &status) != 0) {
      if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
      FailFromErrno(path, "cannot look at the file");
    }
    if (S_ISDIR(status.st_mode)) return FileInfo{path, FileInfo::Type::kFolder};
    if (!S_ISREG(status.st_mode)) return FileInfo{path, FileInfo::Type::kPipe};
    return FileInfo{.path = path,
                    .size = static_cast<uint64_t>(status.st_size),
                    .version = VersionOf(status),
                    .modified_ns = Nanoseconds(status.st_mtim),
                    .inode = status.st_ino};
  }

  std::vector<FileInfo> List(const std::string& folder) const override {
    std::vector<FileInfo> entries;
    std::error_code error;
    for (fs::directory_iterator it(Located(folder), error), end; !error && it != end;
         it.increment(error)) {
      const std::string path = JoinPath(folder, it->path().filename());
      if (auto info = Stat(path)) {
        entries.push_back(*std::move(info));
      } else if (it->is_symlink(error)) {
        Warn(path + ": left out, since it is a link to nothing");
      }
    }
    if (error) Fail(Kind::kIo, {folder}, "cannot list the folder: {}", error.message());
    return entries;
  }

  std::shared_ptr<const File> Open(const FileInfo& info, bool mmap) const override {
    if (mmap) return std::make_shared<MappedFile>(info, Located(info.path));
    return std::make_shared<LocalFile>(info, Located(info.path));
  }

  void Publish(const std::string& path, std::span<const Bytes> parts) const override {
    std::error_code error;
    const std::string folder = Located(FolderOf(path));
    fs::create_directories(folder, error);
    const std::string draft =
        JoinPath(folder, fmt::format(".{}.{:x}", BaseName(path), std::random_device()()));
    std::ofstream out(draft, std::ios::binary);
    for (const Bytes part : parts) out << AsText(part);
    out.close();
    if (out && rename(draft.c_str(), Located(path).c_str()) == 0) return;
    const int cause = errno;
    fs::remove(draft, error);
    errno = cause;
    FailFromErrno(path, "cannot write");
  }

  std::unique_ptr<Output> Create(const std::string& path) const override {
    return CreateLocalOutput(path, storage_);
  }
  std::unique_ptr<Output> Extend(const FileInfo& info) const override {
    return ExtendLocalFile(info, storage_);
  }
  void Remove(const std::string& path) const override {
    if (unlink(Located(path).c_str()) != 0) FailFromErrno(path, "cannot remove");
  }

  std::string Canonical(const std::string& path) const override {
    std::error_code error;
    const fs::path canonical = fs::weakly_canonical(Located(path), error);
    return error ? path : canonical.string();
  }

 private:
  std::string Located(const std::string& path) const { return SystemPath(path, storage_); }

  StorageOptions storage_;
};

}  // namespace

std::shared_ptr<const FileSystem> LocalFileSystem(const StorageOptions& storage) {
  return std::make_shared<Local>(storage);
}

std::string SystemPath(const std::string& path, const StorageOptions& storage) {
  return path.starts_with('/') ? path : JoinPath(storage.working_folder, path.empty() ? "." : path);
}

}  // namespace recordmill
