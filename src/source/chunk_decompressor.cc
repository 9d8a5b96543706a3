#include "source/chunk_decompressor.h"

#include <unistd.h>

#include <thread>

#include "base/threads.h"

namespace recordmill {
namespace {

constexpr uint64_t kMostParkedBytes = 512 * kMiB;
// However large: one to go on with, and one for a thread that was overtaken.
constexpr size_t kLeastParked = 2;

/// `decoder` stands at `offset`, which is not past the chunk's start.
ChunkDecompressor::Result ReadChunk(Decompressor& decoder, uint64_t offset,
                                    const ChunkExtent& extent) {
  ChunkDecompressor::Result result{Buffer(extent.size)};
  const auto read = [&](std::span<uint8_t> out) {
    const size_t got = *decoder.Read(out);
    if (got == 0) Corrupt("the compressed stream ends too early");
    return got;
  };
  size_t size = 0;
  try {
    if (offset < extent.offset) {
      Buffer passed(std::min(extent.offset - offset, 128 * kKiB));
      while (offset < extent.offset) {
        offset += read({passed.data(), std::min(extent.offset - offset, passed.size())});
      }
    }
    while (size < extent.size) size += read({result.bytes.data() + size, extent.size - size});
  } catch (const BadData& cause) {
    result.fault.emplace(Kind::kCorrupt, cause.what());
  }
  result.bytes.Resize(size);
  return result;
}

/// A decoder at the chunk's restart point. One that will not be parked reads no more than it needs.
std::unique_ptr<Decompressor> Restart(const std::shared_ptr<const File>& file,
                                      Compression compression, const ChunkExtent& extent,
                                      bool to_the_end) {
  // Near the end of its input ISA-L takes another path, which yields less of a broken member than
  // the indexer saw.
  constexpr uint64_t kSlack = 256;
  const uint64_t wanted = to_the_end ? file->size() : extent.stored_end + kSlack;
  const uint64_t end = std::max(extent.stored_end, std::min(wanted, file->size()));
  auto input = FileInput(file, extent.restart->file_offset(), end, VersionCheck::kByReader);
  return ResumeDecompressor(std::move(input), compression, *extent.restart);
}

}  // namespace

ChunkDecompressor::Result ChunkDecompressor::Decompress(const std::shared_ptr<const File>& file,
                                                        Compression compression,
                                                        const ChunkExtent& extent,
                                                        bool chain_goes_on) {
  if (!CodecOf(compression).may_chain) {
    return ReadChunk(*Restart(file, compression, extent, false), extent.restart->offset(), extent);
  }
  Lease lease = Borrow(*file, extent);
  try {
    if (!lease.decoder) lease.decoder = Restart(file, compression, extent, chain_goes_on);
    Result result = ReadChunk(*lease.decoder, lease.offset, extent);
    if (result.fault || !chain_goes_on) lease.decoder.reset();
    Return(std::move(lease));
    return result;
  } catch (...) {
    Return({lease.place, nullptr, 0});
    throw;
  }
}

ChunkDecompressor::Lease ChunkDecompressor::Borrow(const File& file, const ChunkExtent& extent) {
  const int self = getpid();
  const auto serves = [&](const Cursor& cursor) {
    // A cursor that was in use at a fork never comes back in the child.
    return cursor.file == &file && (cursor.user == 0 || cursor.user == self) &&
           cursor.offset > extent.restart->offset() && cursor.offset <= extent.offset;
  };
  while (true) {
    {
      const MutexLock lock(mutex_);
      auto best = cursors_.end();
      for (auto at = cursors_.begin(); at != cursors_.end(); ++at) {
        if (serves(*at) && (best == cursors_.end() || at->offset > best->offset)) best = at;
      }
      if (best == cursors_.end())
        best = cursors_.insert(best, {&file, extent.restart->offset(), 0});
      if (best->user == 0) {
        best->user = self;
        const uint64_t offset = std::exchange(best->offset, extent.offset + extent.size);
        return {best, std::move(best->decoder), offset};
      }
    }
    // The thread that uses it waits for nothing, so this ends.
    CheckInterrupt();
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

void ChunkDecompressor::Return(Lease lease) {
  Cursors dropped;  // Freed after the lock, since that takes others.
  const MutexLock lock(mutex_);
  if (!lease.decoder) {
    dropped.splice(dropped.end(), cursors_, lease.place);
    return;
  }
  const uint64_t buffers = lease.place->file->remote() ? 18 * kMiB : 2 * kMiB;
  lease.place->memory = lease.decoder->history() + buffers;
  lease.place->decoder = std::move(lease.decoder);
  lease.place->user = 0;
  cursors_.splice(cursors_.end(), cursors_, lease.place);

  size_t parked = 0;
  uint64_t memory = 0;
  for (auto next = cursors_.end(); next != cursors_.begin();) {
    const auto at = std::prev(next);
    if (at->user == 0) {
      ++parked;
      memory += at->memory;
    }
    if (at->user == 0 && parked > kLeastParked && memory > kMostParkedBytes) {
      dropped.splice(dropped.end(), cursors_, at);
    } else {
      next = at;
    }
  }
}

}  // namespace recordmill
