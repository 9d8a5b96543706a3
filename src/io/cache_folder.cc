#include "io/cache_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <filesystem>
#include <map>
#include <random>
#include <set>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/mutex.h"
#include "base/threads.h"
#include "io/cache_scan.h"
#include "io/descriptor.h"
#include "io/file.h"
#include "io/staging_file.h"

namespace recordmill {
namespace {

using Clock = std::chrono::system_clock;

/// How often a cache that stays full looks again for something to evict.
constexpr std::chrono::seconds kRecountPeriod{10};
/// A full cache rests at least this many times as long as its last recount took.
constexpr int kRestPerRecount = 10;
/// Attempts at a step that fails only if another process got in between.
constexpr int kAttempts = 3;

uint64_t BlocksOf(uint64_t bytes) { return CeilDiv(bytes, kCacheBlock); }

/// The ledger's own bytes count towards the limit too.
uint64_t BlocksWithin(uint64_t limit) { return limit / (kCacheBlock + 1); }

struct stat StatusOf(const Descriptor& file) {
  struct stat status{};
  fstat(file.get(), &status);
  return status;
}

/// A file of a known size that is being written. It is removed unless it is published.
class Draft {
 public:
  /// The file has its full size from the start, so that a recount includes all reserved room.
  Draft(const std::string& work_folder, uint64_t size)
      : path_(JoinPath(work_folder, RandomName())),
        file_(path_, O_WRONLY | O_CREAT | O_EXCL, path_) {
    if (ftruncate(file_.get(), static_cast<off_t>(size)) == 0) return;
    const int cause = errno;
    unlink(path_.c_str());
    errno = cause;
    FailFromErrno(path_, "cannot write");
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!published_) unlink(path_.c_str());
  }

  void Write(std::span<const Bytes> parts) const {
    uint64_t offset = 0;
    for (const Bytes part : parts) {
      WriteAt(file_.get(), part, offset, path_);
      offset += part.size();
    }
  }

  /// Returns false if the draft or the target's folder is gone, as after a clearing.
  bool Publish(const std::string& target) {
    published_ = rename(path_.c_str(), target.c_str()) == 0;
    if (!published_ && errno != ENOENT) FailFromErrno(target, "cannot write");
    return published_;
  }

 private:
  static std::string RandomName() {
    std::random_device random;
    return fmt::format("{:08x}{:08x}.tmp", random(), random());
  }

  std::string path_;
  Descriptor file_;
  bool published_ = false;
};

timespec TimespecOf(Clock::time_point time) {
  const int64_t nanoseconds = std::chrono::nanoseconds(time.time_since_epoch()).count();
  return {.tv_sec = nanoseconds / 1'000'000'000, .tv_nsec = nanoseconds % 1'000'000'000};
}

/// Removes files of `item` while `used` is above `goal`, and lowers `used` by their bytes.
void Evict(const std::string& folder, CacheItem& item, uint64_t goal, uint64_t& used) {
  if (used <= goal) return;
  while (used > goal && !item.files.empty()) {
    const CacheItem::File& file = item.files.back();
    if (unlink(file.path.c_str()) == 0 || errno == ENOENT) used -= file.bytes;
    item.files.pop_back();
  }
  const std::string path = JoinPath(folder, item.name);
  if (item.files.empty()) {
    rmdir(path.c_str());
  } else {
    // Removing entries has touched their folder, which would make the rest look freshly used.
    const timespec times[] = {TimespecOf(item.last_use), TimespecOf(item.last_use)};
    utimensat(AT_FDCWD, path.c_str(), times, 0);
  }
}

/// "OWNER" for the item "OWNER.NUMBER.rmcache".
std::string OwnerOf(const std::string& item) {
  return item.substr(0, item.rfind('.', item.rfind('.') - 1));
}

}  // namespace

struct CacheFolder::Shared {
  static Shared* For(const std::string& work_folder) {
    struct All {
      BriefMutex mutex;
      std::map<std::string, Shared> by_folder GUARDED_BY(mutex);
    };
    All& all = Immortal<All>();
    const MutexLock lock(all.mutex);
    return &all.by_folder[work_folder];
  }

  BriefMutex mutex;
  std::multiset<std::string> pinned GUARDED_BY(mutex);
  /// The process in which a thread is recounting, or 0. A forked child must not wait for it.
  pid_t recounter GUARDED_BY(mutex) = 0;
  bool counted GUARDED_BY(mutex) = false;
  uint64_t bytes_added GUARDED_BY(mutex) = 0;
  /// When the last recount found no room, and how long it took. The time is 0 if it found room.
  Clock::time_point full_at GUARDED_BY(mutex);
  Clock::duration recount_time GUARDED_BY(mutex){};
};

CacheFolder::CacheFolder(std::string folder, CacheKind kind, uint64_t limit)
    : folder_(std::move(folder)),
      kind_(kind),
      limit_(limit),
      made_at_(Clock::now()),
      shared_(Shared::For(WorkFolderOf(folder_, kind_))) {}

bool CacheFolder::Fits(uint64_t size) const {
  struct stat ledger{};
  if (stat(LedgerOf(folder_, kind_).c_str(), &ledger) != 0) return false;
  return ledger.st_size + BlocksOf(size) <= BlocksWithin(limit_);
}

bool CacheFolder::MakeRoom(uint64_t size) const {
  if (BlocksOf(size) > BlocksWithin(limit_)) return false;
  const pid_t self = getpid();
  while (true) {
    const bool fits = Fits(size);
    {
      const MutexLock lock(shared_->mutex);
      if (fits && shared_->counted) return true;
      const Clock::duration rested = Clock::now() - shared_->full_at;
      // A reader that started after the last recount may evict more than that one could.
      const bool due = rested > kRecountPeriod || made_at_ > shared_->full_at;
      if (!due || rested < kRestPerRecount * shared_->recount_time) return false;
      if (shared_->recounter != self) {
        shared_->recounter = self;
        break;
      }
    }
    CheckInterrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  const Clock::time_point began = Clock::now();
  const auto finish = [&](bool counted, bool has_room) {
    const MutexLock lock(shared_->mutex);
    shared_->recounter = 0;
    shared_->counted = counted;
    shared_->full_at = has_room ? Clock::time_point() : Clock::now();
    shared_->recount_time = Clock::now() - began;
  };
  try {
    bool recounted = false;
    for (int attempt = 0; attempt < kAttempts && !recounted; ++attempt) recounted = Recount(size);
  } catch (...) {
    finish(false, false);
    throw;
  }
  const bool has_room = Fits(size);
  finish(true, has_room);
  return has_room;
}

bool CacheFolder::Recount(uint64_t room_wanted) const {
  const std::string work_folder = WorkFolderOf(folder_, kind_);
  const std::string ledger_path = LedgerOf(folder_, kind_);
  std::error_code error;
  std::filesystem::create_directories(work_folder, error);
  if (error) Fail(Kind::kIo, {folder_}, "cannot create the folder: {}", error.message());
  const Descriptor ledger(ledger_path, O_WRONLY | O_CREAT, ledger_path);
  const struct stat before = StatusOf(ledger);

  // Drafts come first. One that is published meanwhile is then counted twice, rather than never.
  const uint64_t drafts = SweepDrafts(folder_, kind_);
  std::vector<CacheItem> items = ScanItems(folder_, kind_);
  uint64_t used = 0;
  for (const CacheItem& item : items) {
    for (const CacheItem::File& file : item.files) used += file.bytes;
  }

  std::multiset<std::string> pinned;
  uint64_t spare = 0;
  {
    const MutexLock lock(shared_->mutex);
    pinned = shared_->pinned;
    // Evicting more than is needed now keeps recounts rare. It starts small, because a data set
    // that is being opened has not pinned all of its files yet.
    spare = std::min(shared_->bytes_added, limit_ / 8);
  }
  const uint64_t capacity = BlocksWithin(limit_) * kCacheBlock;
  const uint64_t needed = drafts + BlocksOf(room_wanted) * kCacheBlock;
  if (used + needed > capacity) {
    const uint64_t goal = capacity - std::min(capacity, needed + spare);
    for (CacheItem& item : items) {
      const bool in_use = item.last_use >= made_at_ || pinned.contains(OwnerOf(item.name));
      if (!in_use) Evict(folder_, item, goal, used);
    }
    // The limit comes before the data in use. This evicts only if the limit has been lowered.
    for (CacheItem& item : items) {
      if (used > capacity) Evict(folder_, item, capacity, used);
    }
  }

  const uint64_t reserved_meanwhile = StatusOf(ledger).st_size - before.st_size;
  Draft fresh(work_folder, BlocksOf(used + drafts) + reserved_meanwhile);
  const bool replaced = StatusOf(ledger).st_nlink == 0;
  return !replaced && fresh.Publish(ledger_path);
}

bool CacheFolder::Add(const std::string& name, std::span<const Bytes> parts) const {
  uint64_t size = 0;
  for (const Bytes part : parts) size += part.size();
  for (int attempt = 0; attempt < kAttempts && MakeRoom(size); ++attempt) {
    if (TryAdd(name, parts, size)) return true;
  }
  return false;
}

bool CacheFolder::TryAdd(const std::string& name, std::span<const Bytes> parts,
                         uint64_t size) const {
  Draft draft(WorkFolderOf(folder_, kind_), size);
  const std::string ledger_path = LedgerOf(folder_, kind_);
  const Descriptor ledger(open(ledger_path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (ledger.get() < 0 && errno == ENOENT) return false;
  const std::string reservation(BlocksOf(size), '\0');
  if (write(ledger.get(), reservation.data(), reservation.size()) != std::ssize(reservation)) {
    FailFromErrno(ledger_path, "cannot write");
  }
  // After an append, the descriptor's offset is the end of this very reservation.
  if (std::cmp_greater(lseek(ledger.get(), 0, SEEK_CUR), BlocksWithin(limit_))) return false;
  // A recount that has just replaced the ledger may have missed the reservation.
  if (StatusOf(ledger).st_nlink == 0) return false;

  draft.Write(parts);
  const std::string item = name.substr(0, name.find('/'));
  if (item != name) mkdir(JoinPath(folder_, item).c_str(), 0777);
  if (!draft.Publish(JoinPath(folder_, name))) return false;
  NoteUse(item);
  const MutexLock lock(shared_->mutex);
  shared_->bytes_added += size;
  return true;
}

void CacheFolder::EnforceLimit() const {
  struct stat ledger{};
  const bool exists = stat(LedgerOf(folder_, kind_).c_str(), &ledger) == 0;
  if (exists && std::cmp_greater(ledger.st_size, BlocksWithin(limit_))) MakeRoom(0);
}

void CacheFolder::NoteUse(const std::string& item) const {
  // The kernel's own stamp is too coarse to be compared with `made_at_`.
  const timespec now = TimespecOf(Clock::now());
  const timespec unchanged{.tv_sec = 0, .tv_nsec = UTIME_OMIT};
  // Listing a folder sets its access time, so there the modification time records a use.
  const timespec times[] = {now, kind_ == CacheKind::kData ? now : unchanged};
  utimensat(AT_FDCWD, JoinPath(folder_, item).c_str(), times, 0);
}

void CacheFolder::Pin(const std::string& owner) const {
  const MutexLock lock(shared_->mutex);
  shared_->pinned.insert(owner);
}

void CacheFolder::Unpin(const std::string& owner) const {
  const MutexLock lock(shared_->mutex);
  const auto found = shared_->pinned.find(owner);
  assert(found != shared_->pinned.end());
  shared_->pinned.erase(found);
}

}  // namespace recordmill
