#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "contracts/framing.h"
#include "contracts/source.h"
#include "index/chunk_map.h"
#include "index/record_numbers.h"
#include "io/file.h"
#include "source/chunk_decompressor.h"

namespace recordmill {

/// What loading one chunk of a record file takes.
struct ChunkRequest {
  std::shared_ptr<const File> file;
  Compression compression;
  const Framing& framing;
  bool has_checksums;  ///< Whether Framing::Unpack() verifies each frame.
  Bytes map;           ///< See index/chunk_map.h.
  uint32_t shard;
  int64_t first_row;  ///< Within the file.
  int64_t rows;
  const RecordNumbers& numbers;               ///< Outlives the chunk.
  ChunkDecompressor* decompressor = nullptr;  ///< Needed for a compressed file.
  bool chain_goes_on = false;                 ///< Whether the next chunk is chained to this one.
  /// For an index that a Locator made, which has no checksums: whether the file would still give
  /// that index. It is asked only of a file that may have changed.
  std::function<bool()> locates_alike{};
};

/// The verified payloads of a chunk's rows.
class RecordChunk final : public Chunk {
 public:
  /// Loads every row, or only the `wanted` ones, which ascend. Damage is kept, for At() to throw.
  /// Throws Error if the file cannot be read, and BadData if the map is malformed.
  RecordChunk(const ChunkRequest& request, std::optional<std::span<const int64_t>> wanted);

  [[gnu::always_inline]] void Prefetch(int64_t row) const {
    if (held_.empty()) __builtin_prefetch(slots() + row);
  }

  /// Throws BadRow(place_in_batch) for a row that was lost.
  Row At(int64_t row, size_t place_in_batch) const {
    const Slot& slot =
        slots()[held_.empty() ? row : std::ranges::lower_bound(held_, row) - held_.begin()];
    if (slot.data == nullptr) throw BadRow(place_in_batch, damage_[slot.size]);
    return {{slot.data, slot.size},
            offset_ + slot.start,
            RecordOf(row),
            first_row_ + row,
            slot.note,
            shard_,
            slot.part};
  }

 private:
  struct Slot {
    const uint8_t* data;  // Null for a lost row. `size` is then an index into damage_.
    uint64_t size;
    uint64_t note;
    uint32_t start;  // Of its frame, from the start of the chunk.
    uint32_t part;
  };

  const Slot* slots() const { return reinterpret_cast<const Slot*>(slots_.data()); }
  int64_t RecordOf(int64_t row) const { return numbers_.Of(first_row_ + row); }
  void LoadAll(const ChunkRequest& request, ChunkMapReader& map);
  void LoadSome(const ChunkRequest& request, ChunkMapReader& map);
  Bytes Read(const ChunkRequest& request, uint64_t offset, size_t size);
  Bytes Inflate(const ChunkRequest& request, const ChunkExtent& extent,
                std::optional<BadData>& fault);
  /// Leaves the frame's payloads in payloads_, or adds to damage_ and returns false.
  bool Unpack(const ChunkRequest& request, const MappedFrame& frame, Bytes bytes, int64_t row,
              const std::optional<BadData>& fault);
  Slot MakeSlot(bool sound, const MappedFrame& frame, size_t payload, const Tally& tally,
                uint32_t part) const;
  void LoseAll(const ChunkRequest& request, const ChunkExtent& extent, const BadData& cause);

  uint32_t shard_;
  int64_t first_row_;
  const RecordNumbers& numbers_;
  uint64_t offset_ = 0;
  std::vector<int64_t> held_;  // The rows that have a slot, ascending. Empty if all have.
  Buffer slots_;
  std::vector<std::shared_ptr<arrow::Buffer>> bytes_;
  Payloads payloads_;
  std::vector<Damage> damage_;
};

}  // namespace recordmill
