#include "stream/shard_readers.h"

#include <cassert>

#include "base/checksum.h"
#include "formats/registry.h"
#include "layouts/find_layout.h"
#include "payloads/registry.h"

namespace recordmill {
namespace {

class CountedInput final : public Input {
 public:
  CountedInput(std::unique_ptr<Input> input, uint64_t& count)
      : input_(std::move(input)), count_(count) {}

  std::optional<size_t> Read(std::span<uint8_t> out) override {
    const std::optional<size_t> got = input_->Read(out);
    count_ += got.value_or(0);
    return got;
  }
  void Wait() override { input_->Wait(); }
  std::optional<uint64_t> Remaining() const override { return input_->Remaining(); }

 private:
  std::unique_ptr<Input> input_;
  uint64_t& count_;
};

/// A format that is a special case of another shows only in the content of its first frame.
bool ShowsFirstFrame(const Sniffed& sniffed, std::string_view head, const OpenOptions& options) {
  const RecordFormat* records = sniffed.format->records();
  if (records == nullptr || sniffed.compression != Compression::kNone) return true;
  try {
    const Buffer padded = Buffer::CopyOf(AsBytes(head));
    const Extent first = records->MakeFraming(Shard(), options)->Measure(padded.bytes(), 0, false);
    return first.status != Extent::kIncomplete;
  } catch (const BadData&) {
    return true;
  } catch (const Error&) {
    return true;  // The framing needs companions. If they are missing, Begin() will say so.
  }
}

class OrderedReaders final : public ShardReaders {
 public:
  OrderedReaders(Layout layout, const OpenOptions& options, InputOpener open)
      : ShardReaders(layout.format, options),
        shards_(std::move(layout.shards)),
        open_(std::move(open)) {}

  RowReader::State Advance(Queue& out) override {
    if (next_ == shards_.size()) return RowReader::State::kEnd;
    if (reader_ == nullptr) {
      if (!head_) head_ = HeadOf(open_(shards_[next_]));
      if (!head_->Read(known_format(), options())) return RowReader::State::kWait;
      BeginNext();
    }
    const RowReader::State state = reader_->Advance(out);
    if (state != RowReader::State::kEnd) return state;
    End(*reader_);
    reader_ = nullptr;
    ++next_;
    return next_ == shards_.size() ? RowReader::State::kEnd : RowReader::State::kMore;
  }

  void Wait() override {
    if (reader_ != nullptr) reader_->Wait();
    if (head_) head_->input->Wait();
  }

  void FlushPending(Queue& out) override {
    if (head_ && head_->Judge(known_format(), true).match == Match::kYes) BeginNext();
    if (reader_ != nullptr) reader_->FlushPending(out);
  }

 private:
  bool several() const override { return shards_.size() > 1; }

  void BeginNext() {
    const Shard& shard = shards_[next_];
    RefuseLfsPointer(shard.path, head_->bytes);
    const Format* format = known_format();
    if (format == nullptr) format = IdentifyFormat(shard.path, head_->bytes, head_->whole);
    if (format == nullptr) format = &FormatOfEmptyFiles();
    reader_ = &Begin(shard, *format, *std::exchange(head_, std::nullopt));
  }

  std::vector<Shard> shards_;
  InputOpener open_;
  size_t next_ = 0;
  std::optional<Head> head_;
  RowReader* reader_ = nullptr;
};

}  // namespace

Sniffed ShardReaders::Head::Judge(const Format* known, bool as_whole) const {
  return Sniff(known != nullptr ? std::span(&known, 1) : AllFormats(), bytes, as_whole);
}

bool ShardReaders::Head::Read(const Format* known, const OpenOptions& options) {
  while (!whole && bytes.size() < SniffSize(bytes)) {
    Buffer more(SniffSize(bytes) - bytes.size());
    const std::optional<size_t> got = input->Read({more.data(), more.size()});
    if (!got) return false;
    bytes += AsText(more.bytes().first(*got));
    whole = *got == 0;
    const Sniffed sniffed = Judge(known, whole);
    if (sniffed.match != Match::kYes) continue;
    if (known != nullptr || ShowsFirstFrame(sniffed, bytes, options)) break;
  }
  return true;
}

ShardReaders::Head ShardReaders::HeadOf(std::unique_ptr<Input> input) {
  return {std::make_unique<CountedInput>(std::move(input), progress_)};
}

RowReader& ShardReaders::Begin(Shard shard, const Format& format, Head head) {
  if (format.records() == nullptr) {
    Fail(Kind::kUnsupported, {shard.path},
         "{} is read from its end, so it needs a path: it cannot be followed, or come through a "
         "pipe or a file object",
         format.traits().name);
  }
  if (format_ != nullptr && format_ != &format) {
    Fail(Kind::kInvalidArgument, {shard.path},
         "this is {}, but the files before it are {}; a stream has one format",
         format.traits().name, format_->traits().name);
  }
  if (begun_.empty()) {
    CheckOptions(format, options_);
    payload_ = ChoosePayload(*format.records(), options_);
  }
  format_ = &format;

  const Compression compression = CompressionOf(format, shard.path, head.bytes, head.whole);
  auto input = PrefixedInput(std::move(head.bytes), std::move(head.input));
  if (compression != Compression::kNone) {
    input = MakeDecompressor(std::move(input), compression);
  }
  const RecordReading reading{*format.records(), *payload_, options_};
  auto reader = std::make_unique<RowReader>(shard, begun_.size(), std::move(input), reading);
  return *begun_.emplace_back(std::move(shard), std::move(reader)).reader;
}

void ShardReaders::End(const RowReader& reader) {
  const auto ended =
      std::ranges::find(begun_.begin() + static_cast<ptrdiff_t>(first_open_), begun_.end(), &reader,
                        [](const Begun& one) { return one.reader.get(); });
  assert(ended != begun_.end());
  ended->findings = reader.survey().Findings();
  ended->rows = reader.rows();
  ended->reader.reset();
  while (first_open_ < begun_.size() && !begun_[first_open_].reader) ++first_open_;
}

uint64_t ShardReaders::Revision() const {
  uint64_t revision = begun_.size();
  for (const Begun& one : std::span(begun_).subspan(first_open_)) {
    revision = HashCombine(revision, one.reader ? one.reader->survey().Revision() : UINT64_MAX);
  }
  return revision;
}

std::shared_ptr<const Decoder> ShardReaders::MakeDecoder(const std::shared_ptr<SkipLog>& skip_log,
                                                         bool following) {
  std::deque<std::string> fresh;
  std::vector<SurveyedShard> surveyed;
  for (const auto& [shard, reader, findings, rows] : begun_) {
    if (reader) {
      surveyed.push_back({&shard, fresh.emplace_back(reader->survey().Findings()), reader->rows()});
    } else {
      surveyed.push_back({&shard, findings, rows});
    }
  }
  return payload_->MakeDecoder({surveyed, options_, skip_log, false, following, several()});
}

std::unique_ptr<ShardReaders> ReadInOrder(Layout layout, const OpenOptions& options,
                                          InputOpener open) {
  return std::make_unique<OrderedReaders>(std::move(layout), options, std::move(open));
}

}  // namespace recordmill
