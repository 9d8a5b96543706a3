#include "index/locate.h"

#include <arrow/buffer.h>

#include "base/checksum.h"
#include "base/interruptible.h"
#include "base/limits.h"
#include "index/chunk_map.h"

namespace recordmill {
namespace {

/// Groups the frames that a Locator lists into chunks. Saved states depend on the cut and on the
/// content hash, so neither ever changes.
class LocatedChunker {
 public:
  LocatedChunker(const File& file, uint64_t chunk_bytes) : file_(file), chunk_bytes_(chunk_bytes) {}

  void Add(const StoredFrame& frame) {
    Check(frame);
    if (!first_) first_ = frame;
    last_ = frame;
    const uint64_t end = frame.offset + frame.size;
    if (rows_ > 0 && end - extent_.offset > chunk_bytes_) CloseChunk();
    if (rows_ == 0) extent_ = {.offset = frame.offset, .has_crc = false};
    tallies_.resize(frame.payloads);
    map_.Add(frame.offset - extent_.offset, frame.size, tallies_);
    extent_.size = end - extent_.offset;
    rows_ += static_cast<int64_t>(frame.payloads);
    decoded_bytes_ += frame.decoded_size;
  }

  ShardIndex Finish() {
    CloseChunk();
    // Sizes alone would give all files of fixed-size records one fingerprint.
    if (first_) index_.content = HashCombine(index_.content, SampleCrc(*first_));
    if (first_) index_.content = HashCombine(index_.content, SampleCrc(last_));
    return std::move(index_);
  }

 private:
  void Check(const StoredFrame& frame) const {
    const bool ascends = frame.offset >= last_.offset + last_.size;
    const bool in_file = frame.offset <= file_.size() && frame.size <= file_.size() - frame.offset;
    const bool in_limit = std::max(frame.size, frame.decoded_size) <= max_frame_size_;
    // This bounds the memory that a wrong count could claim.
    const bool countable = frame.payloads > 0 && frame.payloads <= frame.size + 1;
    if (!ascends || !in_file || !in_limit || !countable) Corrupt("a stored offset is wrong");
  }

  void CloseChunk() {
    if (rows_ == 0) return;
    const std::string map = map_.Finish(extent_);
    index_.chunks.push_back({rows_, ChunkWeight(rows_, extent_.size, decoded_bytes_)});
    index_.maps.Add(map);
    index_.rows += rows_;
    index_.content = HashText(index_.content, map);
    rows_ = 0;
    decoded_bytes_ = 0;
  }

  uint32_t SampleCrc(const StoredFrame& frame) const {
    const uint64_t size = std::min(frame.size, 4 * kKiB);
    return size == 0 ? 0 : Crc32c({file_.Read(frame.offset, size)->data(), size});
  }

  const File& file_;
  const uint64_t chunk_bytes_;
  const uint64_t max_frame_size_ = kMaxRecordBytes.value();
  ShardIndex index_{.scanned = false};
  std::optional<StoredFrame> first_;
  StoredFrame last_;
  std::vector<Tally> tallies_;  // Each has the default: one row, and no note.

  // The chunk that is being filled. It is empty if rows_ is 0.
  ChunkMapBuilder map_;
  ChunkExtent extent_;
  int64_t rows_ = 0;
  uint64_t decoded_bytes_ = 0;
};

/// Shows a survey the payloads of a shard's first frame, which has passed LocatedChunker::Add().
void SurveyFirstFrame(const Shard& shard, const RecordReading& reading, const StoredFrame& frame,
                      Survey& survey) {
  const std::shared_ptr<arrow::Buffer> bytes = shard.file->Read(frame.offset, frame.size);
  Payloads payloads;
  reading.format.MakeFraming(shard, reading.options)
      ->Unpack({bytes->data(), frame.size}, frame.offset, payloads);
  int64_t record = 0;
  for (const Bytes payload : payloads.items()) survey.Add(payload, frame.offset, record++);
}

}  // namespace

std::optional<ShardIndex> LocateFrames(const Shard& shard, const RecordReading& reading) try {
  if (!reading.may_locate) return std::nullopt;
  const std::unique_ptr<Locator> locator = reading.format.MakeLocator(shard, reading.options);
  if (locator == nullptr) return std::nullopt;
  const std::unique_ptr<Survey> survey =
      reading.needs_survey ? reading.payload.MakeSurvey(shard, reading.options) : nullptr;
  LocatedChunker chunker(*shard.file, reading.format.ChunkBytes(reading.options, false));
  for (size_t count = 0; const std::optional<StoredFrame> frame = locator->NextFrame(); ++count) {
    CheckInterruptAt(count);
    chunker.Add(*frame);
    if (count > 0 || !survey || survey->settled()) continue;
    SurveyFirstFrame(shard, reading, *frame, *survey);
    if (!survey->settled()) return std::nullopt;
  }
  ShardIndex index = chunker.Finish();
  if (survey) index.findings = survey->Findings();
  return index;
} catch (const BadData&) {
  return std::nullopt;  // A scan can say where the damage is, and what it costs.
}

}  // namespace recordmill
