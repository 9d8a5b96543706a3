#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/wire.h"
#include "codecs/decompressor.h"
#include "contracts/decoder.h"

namespace recordmill {

/// Where a chunk lies in the uncompressed stream, and how to get there.
struct ChunkExtent {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint32_t crc = 0;     ///< CRC-32C of those bytes.
  bool has_crc = true;  ///< False if a Locator gave the index, and so never read them.
  uint64_t samples = 0;
  std::optional<RestartPoint> restart;  ///< In a compressed file.
  uint64_t stored_end = 0;              ///< With `restart`: where in the file reading can stop.
};

/// A frame that holds rows. `start` counts from the start of its chunk.
struct MappedFrame {
  uint64_t start = 0;
  uint64_t size = 0;
  uint64_t payloads = 1;
};

/// Writes the map of one chunk: its extent, its frames, and a Tally for each of their payloads.
/// That takes one to three bytes per record in the usual case of one row per frame.
class ChunkMapBuilder {
 public:
  void Add(uint64_t start, uint64_t size, std::span<const Tally> tallies);
  /// Leaves the builder empty.
  std::string Finish(const ChunkExtent& extent);

 private:
  std::vector<MappedFrame> frames_;
  std::vector<Tally> tallies_;
};

/// Reads a map from front to back. Every call throws BadData for one that is malformed.
class ChunkMapReader {
 public:
  /// `map` outlives the reader. Inflating the restart window is left out unless `with_window`.
  ChunkMapReader(Bytes map, bool with_window);

  const ChunkExtent& extent() const { return extent_; }
  bool done() const { return in_.done(); }

  /// The frame lies within the extent. Call NextTally() once for each of its payloads.
  MappedFrame NextFrame() {
    const uint64_t gap = (fields_ & kGaps) != 0 ? in_.Varint() : 0;
    const uint64_t size = in_.Varint();
    if (gap > extent_.size - end_ || size > extent_.size - end_ - gap) {
      Corrupt("a frame lies outside its chunk");
    }
    end_ += gap + size;
    // Where there are several, each payload's tally takes a byte at least.
    const uint64_t payloads = (fields_ & kRows) != 0 ? in_.Varint() : 1;
    if (payloads > in_.left() + 1) Corrupt("a frame has too many payloads");
    return {end_ - size, size, payloads};
  }

  Tally NextTally() {
    Tally tally;
    if ((fields_ & kRows) != 0) tally.rows = in_.Varint();
    if ((fields_ & kSamples) != 0) tally.samples = in_.Varint();
    if ((fields_ & kNotes) != 0) note_ += in_.Varint();
    tally.note = note_;
    return tally;
  }

 private:
  friend class ChunkMapBuilder;
  /// Which of the optional parts a map has.
  enum Field : uint8_t {
    kRestart = 1,
    kGaps = 2,
    kRows = 4,
    kSamples = 8,
    kNotes = 16,
    kNoCrc = 32
  };

  ByteReader in_;
  uint64_t fields_;
  ChunkExtent extent_;
  uint64_t end_ = 0;   // Where the last frame ended. Invariant: end_ <= extent_.size.
  uint64_t note_ = 0;  // The last note. Each is stored as the difference from the one before.
};

}  // namespace recordmill
