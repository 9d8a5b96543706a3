#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "index/sniff.h"
#include "source/row_reader.h"

namespace recordmill {

/// The shards of one pass of a stream, each read from its start. A subclass says which is read
/// when. Shards are numbered as they are begun. One thread at a time.
class ShardReaders {
 public:
  using Queue = std::deque<RowReader::Item>;

  virtual ~ShardReaders() = default;

  /// Appends the items of one more frame, if there is one. Never waits.
  virtual RowReader::State Advance(Queue& out) = 0;
  /// Returns when more may be there, and after kInterruptPeriod at the latest.
  virtual void Wait() = 0;
  /// Says that the writers have gone quiet: appends the frames that only waited to be sure of
  /// their end, and warns of those that are unfinished. Reading can go on afterwards.
  virtual void FlushPending(Queue& out) = 0;

  /// Bytes read so far, whether or not they made rows.
  uint64_t progress() const { return progress_; }

  /// How many shards have been begun.
  uint32_t begun() const { return static_cast<uint32_t>(begun_.size()); }

  // These need a shard to have been begun.
  const RecordFormat& format() const { return *format_->records(); }
  const std::string& path(uint32_t shard) const { return begun_[shard].shard.path; }
  /// Changes when a decoder that was made earlier would no longer do.
  uint64_t Revision() const;
  std::shared_ptr<const Decoder> MakeDecoder(const std::shared_ptr<SkipLog>& skip_log,
                                             bool following);

 protected:
  /// The start of a shard, while it is not yet clear what the shard is.
  struct Head {
    /// Reads on until the format is certain, or more bytes cannot help; false if neither is so yet.
    /// `known` is the only candidate, unless it is null.
    bool Read(const Format* known, const OpenOptions& options);
    Sniffed Judge(const Format* known, bool as_whole) const;

    std::unique_ptr<Input> input;
    std::string bytes{};
    bool whole = false;
  };

  /// `format` is null until the first shard tells.
  ShardReaders(const Format* format, OpenOptions options)
      : options_(std::move(options)), format_(format) {}

  /// `input`, with its bytes counted in progress().
  Head HeadOf(std::unique_ptr<Input> input);
  /// Throws unless `format` is a record format, and that of the shards before.
  RowReader& Begin(Shard shard, const Format& format, Head head);
  /// Frees a reader that Begin() gave. Its rows can still be decoded.
  void End(const RowReader& reader);
  /// Whether the sources stand for more than one shard, or may come to.
  virtual bool several() const = 0;
  const Format* known_format() const { return format_; }
  const OpenOptions& options() const { return options_; }

 private:
  struct Begun {
    Shard shard;
    std::unique_ptr<RowReader> reader;  // Null once it has ended. It then leaves these two:
    std::string findings{};
    int64_t rows = 0;
  };

  OpenOptions options_;
  const Format* format_;
  std::unique_ptr<PayloadFormat> payload_;  // Made when the first shard is begun.
  uint64_t progress_ = 0;
  std::vector<Begun> begun_;
  size_t first_open_ = 0;  // All shards before this one have ended.
};

/// Opens a shard's stored bytes.
using InputOpener = std::function<std::unique_ptr<Input>(const Shard&)>;

/// Reads each shard to its end, in order. If `layout` has no format, the first bytes decide it.
std::unique_ptr<ShardReaders> ReadInOrder(Layout layout, const OpenOptions& options,
                                          InputOpener open);

/// Reads what is in the local files that `sources` name, then what is added to any of them, and
/// files that appear. It never ends. `retry` is as in StreamOptions.
std::unique_ptr<ShardReaders> Follow(const std::vector<std::string>& sources,
                                     const OpenOptions& options, bool retry);

}  // namespace recordmill
