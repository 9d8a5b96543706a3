#include "formats/arrow/excerpt.h"

#include <arrow/buffer.h>

#include <set>

namespace recordmill::ipc {
namespace {

/// The offsets of the batches that keep all their rows.
std::set<uint64_t> SoundBatches(const Listing& listing, const LostRows& lost) {
  std::set<uint64_t> sound;
  int64_t first = 0;
  for (const Block& batch : listing.batches) {
    const int64_t end = first + batch.rows;
    int64_t left = batch.rows;
    auto loss = lost.upper_bound(first);
    if (loss != lost.begin()) --loss;
    for (; loss != lost.end() && loss->first < end; ++loss) {
      const int64_t shared =
          std::min(end, loss->first + loss->second) - std::max(first, loss->first);
      left -= std::max<int64_t>(shared, 0);
    }
    if (left == batch.rows) {
      sound.insert(batch.offset);
    } else if (left > 0) {
      Fail(Kind::kUnsupported, {listing.file->path(), batch.offset},
           "part of this batch is sound, but only whole batches can be copied; `recordmill convert "
           "--on-error skip` writes the sound rows in another format");
    }
    first = end;
  }
  return sound;
}

void CopyRange(const File& file, uint64_t begin, uint64_t end, Output& out) {
  constexpr uint64_t kStep = 8 * kMiB;
  for (; begin < end; begin += kStep) {
    CheckInterrupt();
    out.Write(file.Read(begin, std::min(kStep, end - begin))->span_as<uint8_t>());
  }
}

/// Only the footer's list of batches changes, in place: the sound ones move to its front.
void CopyFile(const Listing& listing, const std::set<uint64_t>& sound, Output& out) {
  std::string ending = listing.schema_bytes;
  const Bytes blocks = FlatTable::Root(AsBytes(ending)).Vector(kFooterBatches, kFooterBlockSize);
  if (!blocks.empty()) {
    char* const list = ending.data() + (blocks.data() - AsBytes(ending).data());
    uint32_t kept = 0;
    for (size_t at = 0; at < blocks.size(); at += kFooterBlockSize) {
      if (!sound.contains(Load<uint64_t>(list + at))) continue;
      std::memmove(list + kept * kFooterBlockSize, list + at, kFooterBlockSize);
      ++kept;
    }
    Store(list - sizeof(kept), kept);
  }
  CopyRange(*listing.file, 0, listing.file->size() - ending.size(), out);
  out.Write(AsBytes(ending));
}

void CopyStream(const Listing& listing, const std::set<uint64_t>& sound, Output& out) {
  const File& file = *listing.file;
  uint64_t next = ReadHead(file, kFileLead).starts_with(kFileMagic) ? kFileLead : 0;
  for (const Block& batch : listing.batches) {
    if (sound.contains(batch.offset)) continue;
    CopyRange(file, next, batch.offset, out);
    next = batch.end();
  }
  CopyRange(file, next, listing.sound_end, out);
  out.Write(AsBytes(kEndMarker));
}

}  // namespace

void CopySoundBatches(const Listing& listing, const LostRows& lost, Output& out) {
  if (listing.schema_bytes.empty()) {
    Fail(Kind::kCorrupt, {listing.file->path(), 0}, "without its schema nothing can be recovered");
  }
  const std::set<uint64_t> sound = SoundBatches(listing, lost);
  if (listing.has_footer) {
    CopyFile(listing, sound, out);
  } else {
    CopyStream(listing, sound, out);
  }
  listing.CheckUnchanged();
}

}  // namespace recordmill::ipc
