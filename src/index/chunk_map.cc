#include "index/chunk_map.h"

#include <utility>

namespace recordmill {

void ChunkMapBuilder::Add(uint64_t start, uint64_t size, std::span<const Tally> tallies) {
  frames_.push_back({start, size, tallies.size()});
  for (const Tally& tally : tallies) tallies_.push_back(tally);
}

std::string ChunkMapBuilder::Finish(const ChunkExtent& extent) {
  using enum ChunkMapReader::Field;
  uint64_t fields = extent.restart ? kRestart : 0;
  if (!extent.has_crc) fields |= kNoCrc;
  uint64_t end = 0;
  for (const MappedFrame& frame : frames_) {
    if (frame.start != end) fields |= kGaps;
    if (frame.payloads != 1) fields |= kRows;
    end = frame.start + frame.size;
  }
  for (const Tally& tally : tallies_) {
    if (tally.rows != 1) fields |= kRows;
    if (tally.samples != 0) fields |= kSamples;
    if (tally.note != 0) fields |= kNotes;
  }

  std::string out;
  for (const uint64_t number :
       {fields, extent.offset, extent.size, uint64_t{extent.crc}, extent.samples}) {
    AppendVarint(out, number);
  }
  if (extent.restart) extent.restart->AppendTo(out, extent.stored_end);

  end = 0;
  uint64_t note = 0;
  const Tally* tally = tallies_.data();
  for (const MappedFrame& frame : frames_) {
    if ((fields & kGaps) != 0) AppendVarint(out, frame.start - end);
    AppendVarint(out, frame.size);
    end = frame.start + frame.size;
    if ((fields & kRows) != 0) AppendVarint(out, frame.payloads);
    for (const Tally* last = tally + frame.payloads; tally != last; ++tally) {
      if ((fields & kRows) != 0) AppendVarint(out, tally->rows);
      if ((fields & kSamples) != 0) AppendVarint(out, tally->samples);
      if ((fields & kNotes) != 0) AppendVarint(out, tally->note - note);
      note = tally->note;
    }
  }
  frames_.clear();
  tallies_.clear();
  return out;
}

ChunkMapReader::ChunkMapReader(Bytes map, bool with_window) : in_(map), fields_(in_.Varint()) {
  extent_.offset = in_.Varint();
  extent_.size = in_.Varint();
  extent_.crc = in_.Varint();
  extent_.has_crc = (fields_ & kNoCrc) == 0;
  extent_.samples = in_.Varint();
  if ((fields_ & kRestart) == 0) return;
  extent_.restart = RestartPoint::Parse(in_, with_window, extent_.stored_end);
  if (extent_.restart->offset() > extent_.offset) Corrupt("a restart point is astray");
}

}  // namespace recordmill
