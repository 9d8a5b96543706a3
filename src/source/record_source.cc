#include "source/record_source.h"

#include <arrow/record_batch.h>

#include "base/checksum.h"
#include "base/interruptible.h"
#include "base/lazy.h"
#include "base/skip_log.h"
#include "columns/types.h"
#include "index/index_cache.h"
#include "index/index_shards.h"
#include "index/indexer.h"
#include "index/locate.h"
#include "source/record_chunk.h"

namespace recordmill {
namespace {

/// What the decoders of the chains that a shuffle has open may hold together. The order of an epoch
/// depends on it, so it never changes.
constexpr uint64_t kOpenChainBytes = 256 * kMiB;

/// The indexes of all shards, as one table of chunks.
struct Indexed {
  std::vector<ShardIndex> shards;
  std::vector<int64_t> first_chunk;    // Of each shard.
  std::vector<RecordNumbers> numbers;  // Of each shard.
  ChunkTable chunks;
  uint64_t fingerprint = 0;

  uint32_t ShardOf(int64_t chunk) const {
    return std::ranges::upper_bound(first_chunk, chunk) - first_chunk.begin() - 1;
  }
};

/// What a RecordSource shares with its selections.
class Files {
 public:
  Files(const Layout& layout, std::unique_ptr<PayloadFormat> payload, const OpenOptions& options,
        std::shared_ptr<SkipLog> skip_log, std::vector<std::string> sources)
      : format(*layout.format->records()),
        shards(layout.shards),
        sources(std::move(sources)),
        options(options),
        skip_log(std::move(skip_log)),
        checksums(ChecksumsInUse(format, options)),
        payload_(std::move(payload)),
        // An inspection is there to find damage, which only a scan does.
        reading_{format, *payload_, this->options, !this->skip_log->inspecting(),
                 NeedsSurvey(layout, *payload_)},
        framings_(shards.size()),
        rebuilt_(shards.size()) {}

  const Framing& FramingOf(uint32_t shard) const {
    return *framings_[shard].Get([&] { return format.MakeFraming(shards[shard], options); });
  }

  /// Makes the decoder too, if asked, while the surveys' findings are at hand.
  const Indexed& Index(std::shared_ptr<const Decoder>* decoder = nullptr) {
    return indexed_.Get([&] { return MakeIndex(decoder); });
  }

  bool indexed() const { return indexed_.peek() != nullptr; }

  /// Whether the shard's stored offsets, and the starts of its first and last frames, are as they
  /// were when it was indexed.
  bool LocatesAlike(uint32_t shard) {
    const std::optional<ShardIndex> again = LocateFrames(shards[shard], reading_);
    return again && again->content == Index().shards[shard].content;
  }

  /// Calls use(shard, map) with the chunk's map.
  template <typename Use>
  auto WithMap(int64_t chunk, Use&& use) {
    const uint32_t shard = Index().ShardOf(chunk);
    const int64_t local = chunk - Index().first_chunk[shard];
    std::optional<std::string> map = Index().shards[shard].maps.Get(local);
    if (!map) map = Rebuilt(shard).maps.Get(local);
    try {
      return use(shard, AsBytes(*map));
    } catch (const BadData& bad) {
      Fail(Kind::kCorrupt, {shards[shard].path}, "its index is wrong ({}); delete that",
           bad.what());
    }
  }

  const RecordFormat& format;
  const std::vector<Shard> shards;
  const std::vector<std::string> sources;
  const OpenOptions options;
  const std::shared_ptr<SkipLog> skip_log;
  const bool checksums;
  ChunkDecompressor decompressor;

 private:
  Indexed MakeIndex(std::shared_ptr<const Decoder>* decoder) const {
    Indexed made{IndexShards(shards, reading_, sources)};
    std::vector<SurveyedShard> surveyed;
    for (size_t i = 0; i < shards.size(); ++i) {
      ReportProblems(shards[i], made.shards[i]);
      surveyed.push_back({&shards[i], made.shards[i].findings, made.shards[i].rows});
    }
    try {
      if (decoder != nullptr) *decoder = payload_->MakeDecoder({surveyed, options, skip_log});
    } catch (const BadData& bad) {
      throw Error(bad.kind(), {shards.size() == 1 ? shards[0].path : ""}, bad.what());
    }
    for (ShardIndex& index : made.shards) {
      made.first_chunk.push_back(made.chunks.size());
      made.numbers.emplace_back(index);
      for (const auto& chunk : std::exchange(index.chunks, {})) {
        made.chunks.Add(chunk.rows, chunk.bytes, chunk.chained);
        made.fingerprint = HashCombine(made.fingerprint, chunk.rows);
        if (!chunk.chained) continue;
        made.chunks.LimitOpenChains(kOpenChainBytes / std::max<uint64_t>(index.history, 1));
        // Chains change the order of an epoch, so a state of the same rows in gzip must not fit.
        made.fingerprint = HashCombine(made.fingerprint, made.chunks.open_chains());
      }
      if (index.rows > 0) made.fingerprint = HashCombine(made.fingerprint, index.content);
      std::string().swap(index.findings);
    }
    return made;
  }

  /// Applies this open's policy to what the index found, whenever that was built.
  void ReportProblems(const Shard& shard, const ShardIndex& index) const {
    for (const Damage& damage : PlacedDamage(index, shard.path)) {
      ReportDamage(format, damage, *skip_log);
    }
    if (shard.rows && *shard.rows != index.rows && index.damage.empty()) {
      skip_log->Report({.kind = index.rows < *shard.rows ? Kind::kTruncated : Kind::kCorrupt,
                        .where = {shard.path},
                        .cause = fmt::format("it holds {} records, but its metadata says {}",
                                             index.rows, *shard.rows)});
    }
  }

  /// Stands in for a stored index that has gone bad since it was opened.
  const ShardIndex& Rebuilt(uint32_t shard) {
    return rebuilt_[shard].Get([&] {
      ShardIndex index = ScanShard(shards[shard], reading_, true);
      if (index.content != Index().shards[shard].content) {
        Fail(Kind::kChanged, {shards[shard].path}, "the file has changed since it was indexed");
      }
      IndexCache(format, reading_.IndexVariant(), options).Store(shards[shard], index);
      return index;
    });
  }

  const std::unique_ptr<PayloadFormat> payload_;
  const RecordReading reading_;
  Lazy<Indexed> indexed_;
  std::vector<Lazy<std::unique_ptr<Framing>>> framings_;  // By shard.
  std::vector<Lazy<ShardIndex>> rebuilt_;                 // By shard.
};

class RecordSource final : public Source {
 public:
  RecordSource(std::shared_ptr<Files> files, std::shared_ptr<const Decoder> decoder)
      : Source({{files->skip_log}, !files->shards.empty() && files->shards[0].file->remote()}),
        files_(std::move(files)),
        decoder_(std::move(decoder)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return decoder_->schema(); }
  const ChunkTable& chunks() const override { return files_->Index().chunks; }

  int64_t num_rows() const override {
    if (files_->indexed()) return chunks().num_rows();
    int64_t promised = 0;
    for (const Shard& shard : files_->shards) promised += *shard.rows;
    return promised;
  }

  ChunkPtr Load(int64_t chunk) const override { return Load(chunk, std::nullopt); }

  RowAccess RowAccessOf(int64_t chunk, JudgedBy /*judge*/) const override {
    const Indexed& index = files_->Index();
    return {.single_rows = index.shards[index.ShardOf(chunk)].compression == Compression::kNone &&
                           files_->format.ChunkBytes(files_->options, false) > 0};
  }

  ChunkPtr LoadRows(int64_t chunk, std::span<const int64_t> rows) const override {
    return Load(chunk, rows);
  }

  BatchPtr Gather(std::span<const RowRef> refs) const override {
    constexpr size_t kAhead = 16;
    const auto chunk_of = [&](size_t i) { return static_cast<const RecordChunk*>(refs[i].chunk); };
    Buffer memory(refs.size() * sizeof(Row));
    Row* const rows = memory.as<Row>();
    for (size_t i = 0; i < refs.size(); ++i) {
      CheckInterruptAt(i);
      if (i + kAhead < refs.size()) chunk_of(i + kAhead)->Prefetch(refs[i + kAhead].row);
      rows[i] = chunk_of(i)->At(refs[i].row, i);
    }
    return decoder_->Decode({rows, refs.size()});
  }

  bool vouched() const override {
    return decoder_->vouched() && std::ranges::all_of(files_->Index().shards, &ShardIndex::scanned);
  }

  SourcePtr Select(const std::vector<std::string>& columns) const override {
    return std::make_shared<RecordSource>(files_,
                                          decoder_->Select(FindColumns(*schema(), columns)));
  }

  SourcePtr WithMember(const std::string& name) const override {
    std::shared_ptr<const Decoder> wider = decoder_->WithMember(name);
    return wider ? std::make_shared<RecordSource>(files_, std::move(wider)) : nullptr;
  }

  RowLocation Locate(int64_t row) const override {
    const Pick pick = chunks().Find(row);
    return files_->WithMap(pick.chunk, [&](uint32_t shard, Bytes bytes) {
      ChunkMapReader map(bytes, false);
      for (int64_t passed = 0;;) {
        const MappedFrame frame = map.NextFrame();
        for (size_t payload = 0; payload < frame.payloads; ++payload) {
          const Tally tally = map.NextTally();
          passed += tally.rows;
          if (passed <= pick.row) continue;
          return RowLocation{files_->shards[shard].path,
                             map.extent().offset + frame.start,
                             frame.size,
                             pick.chunk,
                             files_->Index().numbers[shard].Of(row - FirstRow(shard)),
                             Samples(map.extent(), tally.samples)};
        }
      }
    });
  }

  ChunkLocation LocateChunk(int64_t chunk) const override {
    return files_->WithMap(chunk, [&](uint32_t shard, Bytes map) {
      const ChunkExtent extent = ChunkMapReader(map, false).extent();
      return ChunkLocation{files_->shards[shard].path, extent.offset, extent.size,
                           chunks().rows(chunk), Samples(extent, extent.samples)};
    });
  }

  Description Describe() const override {
    Description out{.format = files_->format.traits().name};
    for (size_t i = 0; i < files_->shards.size(); ++i) {
      const Shard& shard = files_->shards[i];
      ShardSummary& summary = out.shards.emplace_back(shard.path, shard.file->size());
      summary.records = files_->indexed() ? files_->Index().shards[i].rows : *shard.rows;
      if (files_->indexed())
        summary.compression = CompressionName(files_->Index().shards[i].compression);
    }
    decoder_->Describe(out);
    return out;
  }

  uint64_t Fingerprint() const override { return files_->Index().fingerprint; }

 private:
  static std::optional<int64_t> Samples(const ChunkExtent& extent, int64_t samples) {
    return extent.samples > 0 ? std::optional(samples) : std::nullopt;
  }

  int64_t FirstRow(uint32_t shard) const {
    return chunks().first_row(files_->Index().first_chunk[shard]);
  }

  ChunkPtr Load(int64_t chunk, std::optional<std::span<const int64_t>> rows) const {
    return files_->WithMap(chunk, [&](uint32_t shard, Bytes map) {
      const ChunkRequest request{files_->shards[shard].file,
                                 files_->Index().shards[shard].compression,
                                 files_->FramingOf(shard),
                                 files_->checksums,
                                 map,
                                 shard,
                                 chunks().first_row(chunk) - FirstRow(shard),
                                 chunks().rows(chunk),
                                 files_->Index().numbers[shard],
                                 &files_->decompressor,
                                 chunks().ChainOf(chunk).end > chunk + 1,
                                 [&] { return files_->LocatesAlike(shard); }};
      return std::make_shared<const RecordChunk>(request, rows);
    });
  }

  std::shared_ptr<Files> files_;
  std::shared_ptr<const Decoder> decoder_;
};

}  // namespace

SourcePtr OpenRecordSource(const Layout& layout, std::unique_ptr<PayloadFormat> payload,
                           const OpenOptions& options, const std::shared_ptr<SkipLog>& skip_log,
                           const std::vector<std::string>& sources) {
  auto files = std::make_shared<Files>(layout, std::move(payload), options, skip_log, sources);
  std::shared_ptr<const Decoder> decoder = layout.decoder;
  // Skipping can make the count smaller than promised, so it needs the index at once.
  const bool counted =
      !skip_log->skipping() &&
      std::ranges::all_of(layout.shards, [](const Shard& s) { return s.rows.has_value(); });
  if (!decoder || !counted) files->Index(decoder ? nullptr : &decoder);
  if (layout.amend_decoder) decoder = layout.amend_decoder(decoder);
  return std::make_shared<RecordSource>(std::move(files), std::move(decoder));
}

}  // namespace recordmill
