// Files are polled rather than watched with inotify, which hears nothing of writers on other
// machines, and those are the usual ones for a shared log folder.

#include <list>
#include <set>
#include <thread>

#include "base/muted_warnings.h"
#include "base/threads.h"
#include "formats/registry.h"
#include "io/folder_labels.h"
#include "io/growing_file.h"
#include "io/local.h"
#include "io/object_store.h"
#include "layouts/companions.h"
#include "layouts/find_layout.h"
#include "layouts/source_listing.h"
#include "stream/shard_readers.h"

namespace recordmill {
namespace {

using Clock = std::chrono::steady_clock;

/// A start this long that still looks like no format, and has rested this long, is judged as it is.
constexpr size_t kTellingHead = 64;
constexpr std::chrono::seconds kPatience{2};

constexpr std::chrono::microseconds kLeastRise{100};

class FollowingReaders final : public ShardReaders {
 public:
  FollowingReaders(const std::vector<std::string>& sources, const OpenOptions& options, bool retry)
      : ShardReaders(options.format.empty() ? nullptr : &FormatNamed(options.format), options),
        sources_(sources),
        retry_(retry),
        several_(sources.size() > 1) {
    if (known_format() != nullptr) CheckOptions(*known_format(), options);
    ListFiles();
    // Whatever cannot be followed is refused now, not at the first batch.
    ForEachFile([&](Followed& file) { TryBegin(file, false); });
  }

  /// A round lists the sources, and then reads each file until it has no more. Listing first means
  /// that the end of one shard is seen before the start of the next.
  RowReader::State Advance(Queue& out) override {
    if (AdvanceRound(out)) return RowReader::State::kMore;
    CheckInterrupt();
    if (Clock::now() >= next_listing_) ListFiles();
    turn_ = files_.begin();
    return AdvanceRound(out) ? RowReader::State::kMore : RowReader::State::kWait;
  }

  void Wait() override { std::this_thread::sleep_for(kInterruptPeriod); }

  void FlushPending(Queue& out) override {
    ForEachFile([&](Followed& file) {
      TryBegin(file, true);
      if (file.reader != nullptr) file.reader->FlushPending(out);
    });
  }

 private:
  struct Followed {
    ListedFile listed;
    FileIdentity identity;
    std::optional<Head> head{};  // Until the file is begun or left out.
    Clock::time_point head_grew{};
    RowReader* reader = nullptr;
  };

  std::optional<FileIdentity> IdentityOf(const std::string& path) const {
    return FileIdentity::Of(SystemPath(path, options().storage));
  }

  using Turn = std::list<Followed>::iterator;

  bool several() const override { return several_; }

  /// Calls `read` with the file, and gives the file after it. Under `retry_`, a file that turns out
  /// to have changed is forgotten, so that the next listing takes it up from its start.
  template <typename Read>
  Turn Visit(Turn file, Read&& read) {
    try {
      read(*file);
      return std::next(file);
    } catch (const Error& error) {
      if (!retry_ || error.kind() != Kind::kChanged) throw;
      Warn(fmt::format("{}; starting again at its beginning", error.what()));
      if (file->reader != nullptr) End(*file->reader);
      return files_.erase(file);
    }
  }

  /// Also ends the round.
  template <typename Read>
  void ForEachFile(Read&& read) {
    turn_ = files_.end();
    for (auto file = files_.begin(); file != files_.end();) file = Visit(file, read);
  }

  bool AdvanceRound(Queue& out) {
    while (turn_ != files_.end()) {
      bool more = false;
      const auto next = Visit(turn_, [&](Followed& file) {
        TryBegin(file, false);
        more = file.reader != nullptr && file.reader->Advance(out) == RowReader::State::kMore;
      });
      if (more) return true;
      turn_ = next;
    }
    return false;
  }

  void TryBegin(Followed& file, bool settling) {
    if (!file.head) return;
    Head& head = *file.head;
    const std::string& path = file.listed.path;
    const Format* format = options().format.empty() ? file.listed.format : known_format();
    const size_t before = head.bytes.size();
    if (!head.Read(format, options())) {
      if (head.bytes.size() > before) file.head_grew = Clock::now();
      const bool rested = settling || Clock::now() - file.head_grew > kPatience;
      const bool telling = head.bytes.size() >= kTellingHead ||
                           (settling && head.Judge(format, true).match == Match::kYes);
      if (!rested || !telling) return;
    }
    RefuseLfsPointer(path, head.bytes);
    const bool stray_possible = !file.listed.named && file.listed.format == nullptr;
    try {
      if (format == nullptr || stray_possible) format = IdentifyFormat(path, head.bytes, false);
    } catch (const Error& error) {
      if (!stray_possible) throw;
      format = nullptr;
    }
    if (stray_possible && format != nullptr && IsSecondary(*format, head.bytes) &&
        HasOtherData(*format)) {
      format = nullptr;
    }
    if (format == nullptr ||
        (stray_possible && !options().format.empty() && format != known_format())) {
      const bool side_file = known_format() != nullptr && IsSideFileOf(*known_format(), path);
      if (!side_file) Warn(path + ": left out, since it is not one of the record files");
    } else {
      // Not before now, since a source that did not exist could not be told to be a folder.
      if (!labels_) labels_.emplace(sources_, std::set<std::string>(), options().storage);
      Shard shard{path, OpenIfPresent(path, options().storage), labels_->Of(path)};
      shard.context = file.listed.context;
      FindCompanions({&shard, 1}, *format, options().storage);
      file.reader = &Begin(shard, *format, std::move(head));
    }
    file.head.reset();
  }

  /// Whether a secondary file of this format has to give way to the others.
  bool HasOtherData(const Format& format) const {
    if (known_format() != nullptr && known_format() != &format) return true;
    if (known_format() != nullptr && format.traits().secondary) return false;
    const auto system = LocalFileSystem(options().storage);
    std::vector<FileInfo> entries;
    for (const Followed& file : files_) {
      if (const auto info = system->Stat(file.listed.path)) entries.push_back(*info);
    }
    return FormatAmong(*system, entries) != nullptr;
  }

  /// Takes up new files, and accounts for those that are gone.
  void ListFiles() {
    const Clock::time_point start = Clock::now();
    std::set<std::string> listed = TakeUpFiles();
    const auto gone = [&](const Followed& file) {
      return !listed.contains(file.listed.path) && !IdentityOf(file.listed.path);
    };
    // A listing can miss both names of a file that is being renamed.
    if (std::ranges::any_of(files_, gone)) listed = TakeUpFiles();
    turn_ = files_.end();
    files_.remove_if([&](const Followed& file) {
      if (!gone(file)) return false;
      if (file.reader == nullptr && !file.listed.named) return true;
      if (!retry_) {
        Fail(Kind::kChanged, {file.listed.path}, "the file was removed while it was followed");
      }
      Warn(file.listed.path + ": the file was removed; it is read again if it comes back");
      if (file.reader != nullptr) End(*file.reader);
      return true;
    });
    // A large tree is listed less often, so that it takes a tenth of the time at most. One slow
    // listing says more about the machine than about the tree, so the estimate rises gradually.
    listing_cost_ = std::min<Clock::duration>(Clock::now() - start, 2 * listing_cost_ + kLeastRise);
    next_listing_ = listing_cost_ < kInterruptPeriod / 5 ? start : start + 10 * listing_cost_;
  }

  /// Gives the paths that the sources stand for.
  std::set<std::string> TakeUpFiles() {
    std::optional<MutedWarnings> muted;
    if (listed_before_) muted.emplace();
    std::set<std::string> known;
    for (const Followed& file : files_) known.insert(file.listed.path);
    // Once the format is known, no stray file can make a folder pass for one of another.
    OpenOptions listing = options();
    if (known_format() != nullptr) listing.format = known_format()->traits().name;
    std::set<std::string> listed;
    for (const std::string& source : sources_) {
      try {
        for (const ListedFile& entry : ListSource(source, listing)) {
          if (known.insert(entry.path).second) TakeUp(entry);
          listed.insert(entry.path);
          several_ |= entry.path != source;
        }
      } catch (const Error& error) {
        // Once following has started, a missing file is a change.
        if (error.kind() != Kind::kNotFound || (!listed_before_ && !retry_)) throw;
        Warn(fmt::format("{}; waiting for it", error.what()));
      }
    }
    listed_before_ = true;
    return listed;
  }

  void TakeUp(const ListedFile& entry) {
    const std::optional<FileIdentity> identity = IdentityOf(entry.path);
    if (!identity) return;
    // A file must not be read twice: neither through a link, nor once it is renamed, as shards are
    // when their count is known.
    for (Followed& file : files_) {
      if (file.identity != identity) continue;
      if (IdentityOf(file.listed.path) != identity) file.listed.path = entry.path;
      return;
    }
    Followed& file = files_.emplace_back(entry, *identity);
    file.head =
        HeadOf(std::make_unique<GrowingFile>(file.listed.path, file.identity, options().storage));
  }

  std::vector<std::string> sources_;
  bool retry_;
  bool several_;
  std::optional<FolderLabels> labels_;
  std::list<Followed> files_;
  Turn turn_ = files_.end();
  bool listed_before_ = false;
  Clock::duration listing_cost_{};
  Clock::time_point next_listing_;
};

}  // namespace

std::unique_ptr<ShardReaders> Follow(const std::vector<std::string>& sources,
                                     const OpenOptions& options, bool retry) {
  for (const std::string& source : sources) {
    if (IsUrl(source)) {
      Fail(Kind::kUnsupported, {source}, "only local files can be followed");
    }
  }
  return std::make_unique<FollowingReaders>(sources, options, retry);
}

}  // namespace recordmill
