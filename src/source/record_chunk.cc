#include "source/record_chunk.h"

#include <arrow/buffer.h>

#include "base/checksum.h"
#include "base/limits.h"
#include "index/shard_index.h"
#include "io/unchanged.h"

namespace recordmill {
namespace {

// An empty payload may come with a null pointer, which in a slot means "lost".
constexpr uint8_t kNothing[kPadding] = {};

/// A bucket says that every object may have changed, so there only a replacement counts.
bool ShowsChange(const File& file) {
  return file.MayHaveChanged() && (!file.remote() || file.WasReplaced());
}

constexpr const char* kFileChanged = "the file has changed since it was indexed";

/// For a chunk with no checksum in the index. New permissions, links or times look like a rewrite
/// in place, so the frames' own checksums decide, or else the file's stored offsets.
bool IsStillAsLocated(const ChunkRequest& request) {
  return IsUnchanged(*request.file, [&] {
    return request.has_checksums || (request.locates_alike && request.locates_alike());
  });
}

/// A checksum does not prove an index honest, so its sizes are judged before memory is taken.
void CheckSizes(const ChunkRequest& request, const ChunkExtent& extent) {
  if (extent.restart.has_value() == (request.compression == Compression::kNone)) {
    Corrupt("a restart point is missing or astray");
  }
  if (extent.size / CodecOf(request.compression).best_ratio > request.file->size()) {
    Corrupt("a chunk is larger than its file");
  }
  // A row takes a byte at least, if only in a frame that has been decompressed.
  const auto rows = static_cast<uint64_t>(request.rows);
  if (rows > extent.size && rows - extent.size > kMaxRecordBytes.value()) {
    Corrupt("a chunk has more rows than bytes");
  }
}

}  // namespace

RecordChunk::RecordChunk(const ChunkRequest& request,
                         std::optional<std::span<const int64_t>> wanted)
    : shard_(request.shard), first_row_(request.first_row), numbers_(request.numbers) {
  static_assert(sizeof(Slot) == kRowOverhead);
  ChunkMapReader map(request.map, true);
  offset_ = map.extent().offset;
  CheckSizes(request, map.extent());
  if (!wanted || map.extent().restart) {
    LoadAll(request, map);
    return;
  }
  held_.assign(wanted->begin(), wanted->end());
  ChunkMapReader copy = map;
  LoadSome(request, copy);
  const File& file = *request.file;
  if (!ShowsChange(file)) return;
  // Only the whole chunk's checksum can tell whether a changed file still has these rows.
  file.CheckOncePerVersion(offset_, [&] {
    held_.clear();
    damage_.clear();
    LoadAll(request, map);
    return damage_.empty();
  });
}

void RecordChunk::LoadAll(const ChunkRequest& request, ChunkMapReader& map) {
  const ChunkExtent& extent = map.extent();
  std::optional<BadData> fault;
  const Bytes bytes =
      extent.restart ? Inflate(request, extent, fault) : Read(request, extent.offset, extent.size);
  slots_.Resize(request.rows * sizeof(Slot));
  Slot* const slots = slots_.as<Slot>();
  int64_t row = 0;
  int64_t first_lost_row = 0;  // Of the latest damage.
  while (!map.done()) {
    const MappedFrame frame = map.NextFrame();
    const size_t damage_before = damage_.size();
    const bool sound = Unpack(
        request, frame, bytes.subspan(std::min<uint64_t>(frame.start, bytes.size())), row, fault);
    if (damage_.size() > damage_before) first_lost_row = row;
    for (size_t payload = 0; payload < frame.payloads; ++payload) {
      const Tally tally = map.NextTally();
      if (tally.rows > request.rows - row) Corrupt("a chunk has too many rows");
      for (uint32_t part = 0; part < tally.rows; ++part) {
        slots[row++] = MakeSlot(sound, frame, payload, tally, part);
      }
    }
    if (!sound) damage_.back().records_lost = row - first_lost_row;
  }
  if (row != request.rows) Corrupt("a chunk has too few rows");

  if (!extent.has_crc) {
    if (!IsStillAsLocated(request)) LoseAll(request, extent, BadData(Kind::kChanged, kFileChanged));
    return;
  }
  const bool changed = request.file->MayHaveChanged();
  if (!changed && !extent.restart && request.has_checksums) return;
  if (!fault && Crc32c(bytes) == extent.crc) return;
  if (request.has_checksums && !damage_.empty()) {
    // Frames that failed their own checksums explain the mismatch. Those that passed stand, unless
    // they may be another file's records that happen to lie at the same offsets.
    if (!request.file->WasReplaced()) return;
  }
  LoseAll(request, extent,
          changed ? BadData(Kind::kChanged, kFileChanged)
                  : fault.value_or(BadData(Kind::kCorrupt, "the chunk's checksum does not match")));
}

void RecordChunk::LoadSome(const ChunkRequest& request, ChunkMapReader& map) {
  struct Wanted {
    MappedFrame frame;
    int64_t first_row;
    size_t payload;
    Tally tally;
    uint32_t part;
  };
  std::vector<Wanted> wanted;
  for (int64_t row = 0; wanted.size() < held_.size();) {
    const MappedFrame frame = map.NextFrame();
    const int64_t first_row = row;
    for (size_t payload = 0; payload < frame.payloads; ++payload) {
      const Tally tally = map.NextTally();
      while (wanted.size() < held_.size() && held_[wanted.size()] < row + tally.rows) {
        wanted.push_back({frame, first_row, payload, tally, uint32_t(held_[wanted.size()] - row)});
      }
      row += tally.rows;
    }
  }

  // Frames this close together share a read.
  const uint64_t gap = request.file->remote() ? kMiB : 4 * kKiB;
  const auto end_of = [&](size_t i) { return wanted[i].frame.start + wanted[i].frame.size; };
  for (size_t first = 0; first < wanted.size();) {
    size_t last = first;
    while (last + 1 < wanted.size() && wanted[last + 1].frame.start <= end_of(last) + gap) ++last;
    const uint64_t start = wanted[first].frame.start;
    const Bytes bytes = Read(request, offset_ + start, end_of(last) - start);
    bool sound = false;
    for (size_t i = first; i <= last; ++i) {
      const Wanted& row = wanted[i];
      if (i == first || row.frame.start != wanted[i - 1].frame.start) {
        sound =
            Unpack(request, row.frame, bytes.subspan(row.frame.start - start), row.first_row, {});
      }
      slots_.Push(MakeSlot(sound, row.frame, row.payload, row.tally, row.part));
    }
    first = last + 1;
  }
}

Bytes RecordChunk::Read(const ChunkRequest& request, uint64_t offset, size_t size) {
  return {bytes_.emplace_back(request.file->Read(offset, size))->data(), size};
}

/// Gives fewer bytes than the chunk has if it sets `fault`.
Bytes RecordChunk::Inflate(const ChunkRequest& request, const ChunkExtent& extent,
                           std::optional<BadData>& fault) {
  ChunkDecompressor::Result result = request.decompressor->Decompress(
      request.file, request.compression, extent, request.chain_goes_on);
  fault = std::move(result.fault);
  const size_t size = result.bytes.size();
  return {bytes_.emplace_back(result.bytes.Finish())->data(), size};
}

bool RecordChunk::Unpack(const ChunkRequest& request, const MappedFrame& frame, Bytes bytes,
                         int64_t row, const std::optional<BadData>& fault) {
  try {
    if (bytes.size() < frame.size) throw BadData(*fault);
    payloads_.ClearItems();
    request.framing.Unpack(bytes.first(frame.size), offset_ + frame.start, payloads_);
    if (payloads_.items().size() != frame.payloads) {
      Corrupt("this frame held {} records when it was indexed, and now holds {}", frame.payloads,
              payloads_.items().size());
    }
    return true;
  } catch (const BadData& cause) {
    const Location where{request.file->path(), offset_ + frame.start, RecordOf(row)};
    // One fault in compressed data spoils a run of frames, and is one error.
    if (request.compression != Compression::kNone && !damage_.empty() &&
        *damage_.back().where.byte_offset + damage_.back().size == where.byte_offset) {
      damage_.back().size += frame.size;
    } else {
      damage_.push_back({cause.kind(), where, frame.size, frame.payloads, cause.what()});
    }
    return false;
  }
}

RecordChunk::Slot RecordChunk::MakeSlot(bool sound, const MappedFrame& frame, size_t payload,
                                        const Tally& tally, uint32_t part) const {
  if (!sound) return {nullptr, damage_.size() - 1, 0, 0, 0};
  const Bytes bytes = payloads_.items()[payload];
  return {bytes.empty() ? kNothing : bytes.data(), bytes.size(), tally.note,
          static_cast<uint32_t>(frame.start), part};
}

void RecordChunk::LoseAll(const ChunkRequest& request, const ChunkExtent& extent,
                          const BadData& cause) {
  const Location where{request.file->path(), extent.offset, RecordOf(0)};
  // Skipping is for damage. Going on with a file that is now another would only lose the rest.
  if (cause.kind() == Kind::kChanged) throw Error(cause.kind(), where, cause.what());
  damage_ = {{cause.kind(), where, extent.size, request.rows, cause.what()}};
  std::fill_n(slots_.as<Slot>(), request.rows, Slot{nullptr, 0, 0, 0, 0});
}

}  // namespace recordmill
