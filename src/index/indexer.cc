#include "index/indexer.h"

#include "base/checksum.h"
#include "base/skip_log.h"
#include "index/chunk_map.h"
#include "index/scanner.h"
#include "index/sniff.h"

namespace recordmill {
namespace {

/// Groups frames into chunks, by the data alone.
class Chunker {
 public:
  Chunker(ShardIndex& index, const Framing& framing, uint64_t chunk_bytes, Inflater* inflater)
      : index_(index), framing_(framing), chunk_bytes_(chunk_bytes), inflater_(inflater) {}

  void Add(const Scanner& scanner, std::span<const Tally> tallies) {
    int64_t rows = 0;
    for (const Tally& tally : tallies) rows += tally.rows;
    const Bytes frame = scanner.bytes();
    if (rows_ > 0 && extent_.size + frame.size() > chunk_bytes_) Close();
    if (rows_ == 0) {
      if (rows == 0) return;
      extent_ = {.offset = scanner.offset()};
      if (inflater_ != nullptr) extent_.restart = inflater_->PointBefore(scanner.offset());
    }
    if (rows > 0) map_.Add(extent_.size, frame.size(), tallies);
    for (const Tally& tally : tallies) extent_.samples += tally.samples;
    for (const Bytes payload : scanner.payloads()) payload_bytes_ += payload.size();
    extent_.size += frame.size();
    extent_.crc = framing_.ExtendCrc32c(frame, extent_.crc);
    if (inflater_ != nullptr) extent_.stored_end = inflater_->consumed();
    rows_ += rows;
  }

  void Close() {
    if (rows_ == 0) return;
    index_.chunks.push_back({rows_, std::max(extent_.size, payload_bytes_) + rows_ * kRowOverhead});
    index_.maps.Add(map_.Finish(extent_));
    index_.content = HashCombine(HashCombine(index_.content, extent_.size), extent_.crc);
    rows_ = 0;
    payload_bytes_ = 0;
  }

 private:
  ShardIndex& index_;
  const Framing& framing_;
  uint64_t chunk_bytes_;
  Inflater* inflater_;
  ChunkMapBuilder map_;
  ChunkExtent extent_;
  int64_t rows_ = 0;
  uint64_t payload_bytes_ = 0;
};

}  // namespace

OpenedInput OpenUncompressed(const std::shared_ptr<const File>& file, const Format& format,
                             bool keep_points) {
  std::string head = ReadHead(*file, Format::kHeadSize);
  RefuseLfsPointer(file->path(), head);
  OpenedInput opened;
  opened.compression = CompressionOf(format, file->path(), head, head.size() == file->size());
  auto rest = FileInput(file, head.size(), file->size());
  opened.input = PrefixedInput(std::move(head), std::move(rest));
  if (opened.compression != Compression::kNone) {
    auto inflater =
        std::make_unique<Inflater>(std::move(opened.input), opened.compression, keep_points);
    opened.inflater = inflater.get();
    opened.input = std::move(inflater);
  }
  return opened;
}

bool IsOpenEnd(const Format& format, const Damage& damage) {
  return format.traits().open_ended && damage.kind == Kind::kTruncated;
}

void ReportFinding(const Format& format, const Damage& damage, SkipLog& skip_log) {
  if (IsOpenEnd(format, damage)) return skip_log.ReportOpenEnd(damage);
  skip_log.Report(damage);
}

ShardIndex BuildIndex(const std::shared_ptr<const File>& file, const RecordFormat& format,
                      const OpenOptions& options, bool search, std::atomic<uint64_t>* progress) {
  const OpenedInput opened = OpenUncompressed(file, format, true);
  const auto framing = format.MakeFraming(options);
  const auto survey = format.MakeSurvey(options);
  Scanner scanner(file->path(), *opened.input, *framing, search);
  if (format.traits().open_ended) scanner.DoubtCuts();
  ShardIndex index{.compression = opened.compression};
  Chunker chunker(index, *framing, format.ChunkBytes(options, opened.inflater != nullptr),
                  opened.inflater);

  int64_t lost = 0;
  const auto note = [&](Damage damage) {
    damage.where.record = index.rows;
    if (!search && !IsOpenEnd(format, damage)) throw damage.ToError();
    damage.where.file.clear();
    lost += static_cast<int64_t>(damage.records_lost.value_or(0));
    index.damage.push_back(std::move(damage));
  };
  std::vector<Tally> tallies;
  uint64_t reported = 0;
  for (Scanner::Event event{}; (event = scanner.Next()) != Scanner::Event::kEnd;) {
    if (event == Scanner::Event::kDamage) {
      note(scanner.damage());
      survey->Lose();
      chunker.Close();
      continue;
    }
    if (event == Scanner::Event::kFiller) survey->Pass(scanner.bytes());
    tallies.clear();
    for (const Bytes payload : scanner.payloads()) {
      try {
        tallies.push_back(survey->Add(payload, scanner.offset(), index.rows + lost));
        index.rows += tallies.back().rows;
      } catch (const BadData& bad) {
        note({bad.kind(), {file->path(), scanner.offset()}, scanner.bytes().size(), 1, bad.what()});
        tallies.push_back({.rows = 0});
      }
    }
    chunker.Add(scanner, tallies);
    const uint64_t done =
        opened.inflater != nullptr ? opened.inflater->consumed() : scanner.offset();
    if (progress != nullptr && done > reported + kMiB) {
      *progress += done - std::exchange(reported, done);
    }
  }
  chunker.Close();
  index.findings = survey->Findings();
  if (progress != nullptr) *progress += file->size() - reported;
  return index;
}

}  // namespace recordmill
