#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/buffer.h"
#include "base/bytes.h"
#include "base/checksum.h"

namespace recordmill {

/// The payloads of one or more frames. They point into the frames, or into memory owned here.
class Payloads {
 public:
  void Add(Bytes payload) { items_.push_back(payload); }
  /// Returns memory for payloads that have to be decompressed or joined. It lasts until Clear().
  uint8_t* Allocate(size_t size) {
    if (owned_.empty() || owned_.back().capacity() - owned_.back().size() < size) {
      // Blocks grow with the total, so that many small payloads take few allocations.
      owned_.emplace_back().Reserve(std::max<size_t>(size, std::min(owned_size_, 256 * kKiB)));
    }
    owned_size_ += size;
    return owned_.back().Extend(size);
  }
  /// Keeps a buffer alive until Clear(), and returns its bytes.
  Bytes Adopt(Buffer buffer) { return owned_.emplace_back(std::move(buffer)).bytes(); }

  const std::vector<Bytes>& items() const { return items_; }
  /// Forgets the payloads after the first `kept`, but keeps the memory that they point into.
  void ClearItems(size_t kept = 0) { items_.resize(kept); }
  void Clear() {
    items_.clear();
    owned_.clear();
    owned_size_ = 0;
  }

 private:
  std::vector<Bytes> items_;
  std::vector<Buffer> owned_;
  uint64_t owned_size_ = 0;
};

/// What Framing::Measure() found at the front of the bytes.
struct Extent {
  enum Status : uint8_t {
    kFrame,       ///< A whole frame of `size` bytes.
    kFiller,      ///< `size` bytes that hold no payload, such as a byte order mark or padding.
    kIncomplete,  ///< More bytes are needed: `size` in all, or 0 if that is not known yet.
  };
  Status status;
  uint64_t size;
};

/// Cuts one shard's uncompressed bytes into frames. A frame is the smallest range of bytes that
/// can be verified alone, and holds any number of payloads. Indexing, streaming, following,
/// verifying and recovering are written once, on top of this.
///
/// These functions report damage by throwing BadData, and only BeginScan() may do I/O. kPadding
/// readable bytes follow every span that they are given, and `offset` is where that span starts in
/// the shard.
class Framing {
 public:
  virtual ~Framing() = default;

  /// Called once before the first Measure() of a scan. It may read the shard's file, to find a
  /// footer or to check a digest. If it throws BadData, the whole shard is one damaged range.
  virtual void BeginScan() {}

  /// Finds the end of the frame at the front of `bytes`, which is not empty. `final` says that no
  /// more bytes will ever follow; kIncomplete then means that the file is cut short. Calls go
  /// through the shard in order, so an instance may keep state, but the same offset can be asked
  /// about again.
  virtual Extent Measure(Bytes bytes, uint64_t offset, bool final) = 0;

  /// Verifies every checksum of one whole frame, and adds its payloads to `out`. It must trust
  /// nothing, since the bytes may have changed after they were measured. Random access calls it
  /// from many threads at once, on an instance that has measured nothing.
  virtual void Unpack(Bytes frame, uint64_t offset, Payloads& out) const = 0;

  /// Called once if the shard ends at `offset`, right after a sound frame or filler, or is empty.
  /// Throws BadData if the format can tell that more should have followed. A format that is
  /// `divisible` or has sections must not, since its scans can end in the middle of a shard.
  virtual void CheckEnd(uint64_t /*offset*/) const {}

  /// After damage: returns the first position in `bytes` at which a frame could start, judging by
  /// a cheap test, or else bytes.size(). A position too near the end to be judged counts as one.
  /// The caller then tries Measure() and Unpack() there. A format that has no way to find a frame
  /// again always returns bytes.size().
  virtual size_t FindFrame(Bytes bytes, uint64_t offset) const = 0;

  /// Returns how many records a damaged range held, if that can be told. `measured` says that the
  /// range is one frame, which Measure() accepted and Unpack() refused.
  virtual std::optional<uint64_t> CountLost(Bytes /*range*/, uint64_t /*offset*/,
                                            bool measured) const {
    return measured ? std::optional<uint64_t>(1) : std::nullopt;
  }

  /// Returns the CRC-32C of a chunk so far, extended by a frame that Unpack() has accepted. If the
  /// frame stores the CRC-32C of most of its bytes, an override can avoid a second pass over them.
  virtual uint32_t ExtendCrc32c(Bytes frame, uint32_t so_far) const {
    return Crc32c(frame, so_far);
  }

  /// Returns what Recover() writes for the frame or filler that was measured last. It must be sound
  /// whichever of its neighbours are dropped. The result may lie in `scratch`.
  virtual Bytes Standalone(Bytes frame, Buffer& /*scratch*/) const { return frame; }
};

}  // namespace recordmill
