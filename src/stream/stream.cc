#include "recordmill/stream.h"

#include <arrow/record_batch.h>

#include "base/fail.h"
#include "base/skip_log.h"
#include "dataset/open.h"
#include "io/local.h"
#include "layouts/brace_sources.h"
#include "layouts/find_layout.h"
#include "stream/batch_feed.h"
#include "views/partition_columns.h"

namespace recordmill {
namespace {

class FunctionInput final : public Input {
 public:
  FunctionInput(Stream::ReadFunction read, bool endless)
      : read_(std::move(read)), endless_(endless) {}
  std::optional<size_t> Read(std::span<uint8_t> out) override {
    const std::optional<size_t> got = read_(out);
    return endless_ && got == size_t{0} ? std::nullopt : got;
  }

 private:
  Stream::ReadFunction read_;
  bool endless_;
};

bool HasPipe(const std::vector<std::string>& sources, const StorageOptions& storage) {
  const auto is_pipe = [&](const std::string& path) {
    const std::optional<FileInfo> info = LocalFileSystem(storage)->Stat(path);
    return info && info->type == FileInfo::Type::kPipe;
  };
  return std::ranges::any_of(sources, [&](const std::string& source) {
    if (IsUrl(source)) return false;
    return std::ranges::any_of(ExpandSource(source, storage).value_or(std::vector{source}),
                               is_pipe);
  });
}

std::unique_ptr<BatchFeed> FeedOf(const std::vector<std::string>& sources,
                                  const StreamOptions& options,
                                  const std::shared_ptr<SkipLog>& skip_log) {
  // A pipe says itself when it ends, so it is followed just by reading it.
  if (options.follow && !sources.empty() && !HasPipe(sources, options.open.storage)) {
    return MakeScanFeed(Follow(sources, options.open, options.retry), options, skip_log);
  }
  Layout layout = FindLayout(sources, options.open);
  const bool files =
      std::ranges::all_of(layout.shards, [](const Shard& s) { return s.file != nullptr; });
  const bool is_table = layout.format != nullptr && layout.format->table() != nullptr;
  const bool needs_source = is_table || layout.is_fixed() || HasPartitionColumns(layout);
  if (files && needs_source) {
    return MakeSourceFeed(OpenLayout(layout, options.open, skip_log, sources), options.batch_size);
  }
  const InputOpener open = [storage = options.open.storage](const Shard& shard) {
    return shard.file ? FileInput(shard.file, 0, shard.file->size())
                      : PipeInput(shard.path, storage);
  };
  return MakeScanFeed(ReadInOrder(std::move(layout), options.open, open), options, skip_log);
}

}  // namespace

class Stream::Impl {
 public:
  using FeedMaker = std::function<std::unique_ptr<BatchFeed>(const std::shared_ptr<SkipLog>&)>;

  /// `make_feed` starts a pass, and `rewind` is null if there can be only one.
  Impl(const StreamOptions& options, FeedMaker make_feed, std::function<void()> rewind)
      : options_(options), make_feed_(std::move(make_feed)), rewind_(std::move(rewind)) {
    if (options.batch_size < 1) {
      WrongCall("batch_size must be at least 1, not {}", options.batch_size);
    }
    if (options.idle_timeout && !(options.idle_timeout->count() >= 0)) {
      WrongCall("idle_timeout must be at least 0, not {}", options.idle_timeout->count());
    }
    Start();
  }

  /// Calls `attempt(last)` until it gives something, the data ends, or the idle timeout passes.
  template <typename Attempt>
  auto Await(Attempt&& attempt) {
    using Clock = std::chrono::steady_clock;
    Clock::time_point active = Clock::now();
    while (true) {
      CheckInterrupt();
      const uint64_t progress = feed_->progress();
      if (auto result = attempt(false); result || feed_->ended()) return result;
      if (feed_->progress() != progress) {
        active = Clock::now();
      } else if (options_.idle_timeout && Clock::now() - active >= *options_.idle_timeout) {
        feed_->FlushPending();
        return attempt(true);
      }
      feed_->Wait();
    }
  }

  BatchPtr Next() {
    return Await([&](bool last) { return Take(options_.follow || last); });
  }

  std::optional<StreamHeader> Header() {
    return Await([&](bool /*last*/) { return feed_->Header(); });
  }

  /// The rows that are there now; unless `partial`, only if they fill a batch or are the last.
  BatchPtr Take(bool partial) {
    while (!feed_->ended()) {
      CheckInterrupt();
      BatchPtr batch = feed_->Take(partial);
      if (!batch) break;
      position += batch->num_rows();
      if (batch->num_rows() > 0) return batch;
    }
    return nullptr;
  }

  void Reset() {
    if (!rewind_) Fail(Kind::kUnsupported, {}, "a pipe cannot be read again from its start");
    rewind_();
    Start();
  }

  std::shared_ptr<SkipLog> skip_log;
  int64_t position = 0;

 private:
  void Start() {
    auto fresh_log = MakeSkipLog(options_.open);
    feed_ = make_feed_(fresh_log);
    skip_log = std::move(fresh_log);
    position = 0;
  }

  StreamOptions options_;
  FeedMaker make_feed_;
  std::function<void()> rewind_;
  std::unique_ptr<BatchFeed> feed_;
};

Stream::Stream(const std::vector<std::string>& sources, const StreamOptions& options) {
  StreamOptions anchored = options;
  anchored.open = Anchored(options.open);
  const auto make_feed = [=](const auto& skip_log) { return FeedOf(sources, anchored, skip_log); };
  const bool once = HasPipe(sources, anchored.open.storage);
  impl_ = std::make_unique<Impl>(options, make_feed, once ? std::function<void()>() : [] {});
}

Stream::Stream(std::string name, ReadFunction read, std::function<void()> rewind,
               const StreamOptions& options) {
  Layout layout{.shards = {{std::move(name)}}};
  if (!options.open.format.empty()) layout.format = &FormatNamed(options.open.format);
  if (layout.format != nullptr) CheckOptions(*layout.format, options.open);
  // What can be rewound is a file, and so can grow after its end has been reached.
  const InputOpener open = [read = std::move(read),
                            endless = options.follow && rewind](const Shard&) {
    return std::make_unique<FunctionInput>(read, endless);
  };
  const auto make_feed = [=](const auto& skip_log) {
    return MakeScanFeed(ReadInOrder(layout, options.open, open), options, skip_log);
  };
  impl_ = std::make_unique<Impl>(options, make_feed, std::move(rewind));
}

Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

BatchPtr Stream::Next() { return impl_->Next(); }
BatchPtr Stream::Poll() { return impl_->Take(true); }
std::optional<StreamHeader> Stream::Header() { return impl_->Header(); }
int64_t Stream::position() const { return impl_->position; }
void Stream::Reset() { impl_->Reset(); }
std::vector<Damage> Stream::skipped() const { return impl_->skip_log->entries(); }

}  // namespace recordmill
