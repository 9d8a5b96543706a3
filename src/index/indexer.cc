#include "index/indexer.h"

#include "base/checksum.h"
#include "base/skip_log.h"
#include "base/threads.h"
#include "index/chunk_map.h"
#include "index/scanner.h"
#include "index/sniff.h"

namespace recordmill {
namespace {

// The order of an epoch depends on these two, so they never change.
/// A section has the frames that start in one such stretch of a file.
constexpr uint64_t kSectionSize = 16 * kMiB;
/// A chunk that is further than this from its restart point is chained to the one before it.
constexpr uint64_t kLongestApproach = kMiB;

/// The index of a file or of a section.
struct Scanned {
  ShardIndex index;
  std::vector<std::pair<uint64_t, uint32_t>> contents{};  ///< Each chunk's size and checksum.

  void AddChunk(ShardIndex::ChunkSize chunk, std::string_view map, uint64_t size, uint32_t crc) {
    index.chunks.push_back(chunk);
    index.maps.Add(map);
    index.content = HashCombine(HashCombine(index.content, size), crc);
    contents.emplace_back(size, crc);
  }
};

/// Groups frames into chunks, by the data alone.
class Chunker {
 public:
  Chunker(Scanned& out, const Framing& framing, uint64_t chunk_bytes, const OpenedInput& opened)
      : out_(out),
        framing_(framing),
        chunk_bytes_(chunk_bytes),
        decompressor_(opened.decompressor),
        has_sections_(opened.has_sections) {}

  void Add(const Scanner& scanner, std::span<const Tally> tallies) {
    int64_t rows = 0;
    for (const Tally& tally : tallies) rows += tally.rows;
    const Bytes frame = scanner.bytes();
    if (rows_ > 0 && extent_.size + frame.size() > chunk_bytes_) Close();
    if (has_sections_ && scanner.offset() / kSectionSize != extent_.offset / kSectionSize) Close();
    if (rows_ == 0) {
      // Frames without rows are left out between chunks, but count within one.
      if (rows == 0) return;
      extent_ = {.offset = scanner.offset()};
      if (decompressor_ != nullptr) extent_.restart = decompressor_->PointBefore(scanner.offset());
    }
    if (rows > 0) map_.Add(extent_.size, frame.size(), tallies);
    for (const Tally& tally : tallies) extent_.samples += tally.samples;
    for (const Bytes payload : scanner.payloads()) payload_bytes_ += payload.size();
    extent_.size += frame.size();
    extent_.crc = framing_.ExtendCrc32c(frame, extent_.crc);
    if (decompressor_ != nullptr) extent_.stored_end = decompressor_->consumed();
    rows_ += rows;
  }

  void Close() {
    if (rows_ == 0) return;
    const bool chained = extent_.restart && decompressor_->history() > 0 &&
                         !out_.index.chunks.empty() &&
                         extent_.offset - extent_.restart->offset() > kLongestApproach;
    const uint64_t bytes = ChunkWeight(rows_, extent_.size, payload_bytes_);
    out_.AddChunk({rows_, bytes, chained}, map_.Finish(extent_), extent_.size, extent_.crc);
    rows_ = 0;
    payload_bytes_ = 0;
  }

 private:
  Scanned& out_;
  const Framing& framing_;
  uint64_t chunk_bytes_;
  Decompressor* decompressor_;
  bool has_sections_;
  ChunkMapBuilder map_;
  ChunkExtent extent_;
  int64_t rows_ = 0;
  uint64_t payload_bytes_ = 0;
};

/// The arguments of ScanShard().
struct Job {
  const Shard& shard;
  const RecordReading& reading;
  bool search;
  std::atomic<uint64_t>& progress;
};

/// `opened` gives the content of the file's bytes [begin, end).
Scanned Scan(const Job& job, const OpenedInput& opened, uint64_t begin, uint64_t end) {
  const RecordFormat& format = job.reading.format;
  const OpenOptions& options = job.reading.options;
  const std::string& path = job.shard.file->path();
  const Decompressor* const decompressor = opened.decompressor;
  const auto framing = format.MakeFraming(job.shard, options);
  const auto survey = job.reading.payload.MakeSurvey(job.shard, options);
  Scanner scanner(path, *opened.input, *framing, job.search);
  scanner.StartAt(begin);
  if (format.traits().open_ended) scanner.SearchAfterCuts();
  Scanned scanned{{.compression = opened.compression}};
  ShardIndex& index = scanned.index;
  Chunker chunker(scanned, *framing, format.ChunkBytes(options, decompressor != nullptr), opened);

  int64_t lost = 0;
  const auto add_damage = [&](Damage damage) {
    damage.where.record = index.rows;
    if (!job.search && !IsOpenEnd(format, damage)) throw damage.ToError();
    damage.where.file.clear();
    lost += static_cast<int64_t>(damage.records_lost.value_or(0));
    index.damage.push_back(std::move(damage));
  };
  std::vector<Tally> tallies;
  uint64_t reported = begin;
  for (auto event = scanner.Next(); event != Scanner::Event::kEnd; event = scanner.Next()) {
    if (event == Scanner::Event::kDamage) {
      add_damage(scanner.damage());
      survey->AddDamage();
      chunker.Close();
      continue;
    }
    if (event == Scanner::Event::kFiller) survey->AddFiller(scanner.bytes());
    tallies.clear();
    for (const Bytes payload : scanner.payloads()) {
      try {
        tallies.push_back(survey->Add(payload, scanner.offset(), index.rows + lost));
        index.rows += tallies.back().rows;
      } catch (const BadData& bad) {
        add_damage({bad.kind(), {path, scanner.offset()}, scanner.bytes().size(), 1, bad.what()});
        tallies.push_back({.rows = 0});
      }
    }
    chunker.Add(scanner, tallies);
    const uint64_t done = decompressor != nullptr ? decompressor->consumed() : scanner.offset();
    if (done > reported + kMiB) {
      job.progress += done - reported;
      reported = done;
    }
  }
  chunker.Close();
  index.findings = survey->Findings();
  if (decompressor != nullptr) index.history = decompressor->history();
  job.progress += end - reported;
  return scanned;
}

/// Returns where the first frame or filler starts in a section's stretch of the file, or nullopt if
/// one frame covers the whole stretch.
std::optional<uint64_t> SectionStart(const File& file, const Framing& framing, uint64_t section) {
  if (section == 0) return 0;
  constexpr uint64_t kStep = 64 * kKiB;
  const uint64_t end = std::min((section + 1) * kSectionSize, file.size()) - 1;
  for (uint64_t at = section * kSectionSize - 1; at < end; at += kStep) {
    Buffer bytes(std::min(kStep, end - at));
    file.ReadAt(at, {bytes.data(), bytes.size()});
    const size_t last_byte = framing.FindFrame(bytes.bytes(), at);
    if (last_byte < bytes.size()) return at + last_byte + 1;
  }
  return std::nullopt;
}

/// Nullopt if the file is damaged: only a scan from its start can tell the record and the line.
std::optional<ShardIndex> ScanSections(const Job& whole, int threads) {
  const File& file = *whole.shard.file;
  const auto framing = whole.reading.format.MakeFraming(whole.shard, whole.reading.options);
  std::vector<std::optional<uint64_t>> starts(CeilDiv(file.size(), kSectionSize));
  ParallelFor(starts.size(), {threads, file.remote()},
              [&](size_t i) { starts[i] = SectionStart(file, *framing, i); });
  std::erase(starts, std::nullopt);
  starts.emplace_back(file.size());

  std::vector<Scanned> sections(starts.size() - 1);
  std::atomic<uint64_t> counted = 0;
  try {
    ParallelFor(sections.size(), {threads, file.remote()}, [&](size_t i) {
      const uint64_t begin = *starts[i];
      const uint64_t end = *starts[i + 1];
      std::atomic<uint64_t> done = 0;
      const Job job{whole.shard, whole.reading, false, done};
      sections[i] = Scan(job, {.input = FileInput(whole.shard.file, begin, end)}, begin, end);
      counted += done;
      whole.progress += done;
    });
  } catch (const Error& error) {
    // Damage has a place; an interrupt or a failed read has none.
    if (!error.where().byte_offset) throw;
    whole.progress -= counted;
    return std::nullopt;
  }

  Scanned joined;
  std::vector<std::string> findings;
  for (Scanned& section : sections) {
    for (size_t chunk = 0; chunk < section.contents.size(); ++chunk) {
      const auto [size, crc] = section.contents[chunk];
      joined.AddChunk(section.index.chunks[chunk], *section.index.maps.Get(chunk), size, crc);
    }
    joined.index.rows += section.index.rows;
    findings.push_back(std::move(section.index.findings));
    section = {};  // Its maps have been copied, so their memory can go.
  }
  try {
    joined.index.findings = whole.reading.payload.JoinFindings(findings);
  } catch (const BadData&) {
    whole.progress -= counted;
    return std::nullopt;
  }
  return std::move(joined.index);
}

}  // namespace

OpenedInput OpenUncompressed(const std::shared_ptr<const File>& file, const RecordFormat& format,
                             bool keep_points) {
  std::string head = ReadSniffHead(*file);
  RefuseLfsPointer(file->path(), head);
  OpenedInput opened;
  opened.compression = CompressionOf(format, file->path(), head, head.size() == file->size());
  opened.has_sections =
      opened.compression == Compression::kNone && format.HasSections(AsBytes(head));
  auto rest = FileInput(file, head.size(), file->size());
  opened.input = PrefixedInput(std::move(head), std::move(rest));
  if (opened.compression != Compression::kNone) {
    auto decompressor = MakeDecompressor(std::move(opened.input), opened.compression, keep_points);
    opened.decompressor = decompressor.get();
    opened.input = std::move(decompressor);
  }
  return opened;
}

bool IsOpenEnd(const Format& format, const Damage& damage) {
  return format.traits().open_ended && damage.kind == Kind::kTruncated;
}

void ReportDamage(const Format& format, const Damage& damage, SkipLog& skip_log) {
  if (IsOpenEnd(format, damage)) return skip_log.ReportOpenEnd(damage);
  skip_log.Report(damage);
}

ShardIndex ScanShard(const Shard& shard, const RecordReading& reading, bool search,
                     std::atomic<uint64_t>* progress, int threads) {
  const std::shared_ptr<const File>& file = shard.file;
  std::atomic<uint64_t> unwatched = 0;
  const Job job{shard, reading, search, progress != nullptr ? *progress : unwatched};
  const OpenedInput opened = OpenUncompressed(file, reading.format, true);
  if (opened.has_sections && file->size() > kSectionSize) {
    if (std::optional<ShardIndex> index = ScanSections(job, threads)) return *std::move(index);
  }
  return Scan(job, opened, 0, file->size()).index;
}

}  // namespace recordmill
