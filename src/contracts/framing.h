#pragma once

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
  /// Memory for payloads that had to be decompressed or joined; it lasts until Clear().
  uint8_t* Allocate(size_t size) {
    if (owned_.empty() || owned_.back().capacity() - owned_.back().size() < size) {
      owned_.emplace_back().Reserve(std::max<size_t>(size, std::min(owned_size_, 256 * kKiB)));
    }
    owned_size_ += size;
    return owned_.back().Extend(size);
  }
  /// Keeps a buffer alive until Clear(), and returns its bytes.
  Bytes Adopt(Buffer buffer) { return owned_.emplace_back(std::move(buffer)).bytes(); }

  const std::vector<Bytes>& items() const { return items_; }
  /// Forgets the payloads but keeps the memory that they point into.
  void ClearItems() { items_.clear(); }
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

/// What Framing::Measure found at the front of the bytes.
struct Extent {
  enum Status : uint8_t {
    kFrame,       ///< A whole frame of `size` bytes.
    kFiller,      ///< `size` bytes that hold no payload, such as a byte order mark.
    kIncomplete,  ///< More is needed: `size` bytes in all, or 0 if that is not known yet.
  };
  Status status;
  uint64_t size;
};

/// Cuts a file's uncompressed bytes into frames: extents that hold 0..n payloads. It does no I/O.
/// Indexing, streaming, following, verifying and recovering are written once on top of it.
/// kPadding readable bytes follow every span that it is given. `offset` is that span's place in
/// the file. Damage is reported by throwing BadData.
class Framing {
 public:
  virtual ~Framing() = default;

  /// Finds the end of the frame at the front of `bytes`, which is not empty. `final` says that
  /// nothing follows them, ever; kIncomplete is then a cut tail. An instance measures one file
  /// from its start and may keep state, but can be asked again about the same offset.
  virtual Extent Measure(Bytes bytes, uint64_t offset, bool final) = 0;

  /// Verifies every checksum of one whole frame, and adds its payloads to `out`. It is called on
  /// any thread and for any file, on instances that have measured nothing, and with bytes that
  /// may have changed since they were measured: it trusts nothing.
  virtual void Unpack(Bytes frame, uint64_t offset, Payloads& out) const = 0;

  /// After damage: the first place in `bytes` at which a frame could start, by a cheap test, or
  /// bytes.size(). A place too near the end to judge counts. The caller then tries Measure() and
  /// Unpack() there. A format with no way to find a frame again returns bytes.size().
  virtual size_t FindFrame(Bytes bytes, uint64_t offset) const = 0;

  /// How many records a damaged range held, if that can be told. `measured` says that the range
  /// is one frame which Measure() accepted and Unpack() refused.
  virtual std::optional<uint64_t> CountLost(Bytes /*range*/, bool measured) const {
    return measured ? std::optional<uint64_t>(1) : std::nullopt;
  }

  /// The CRC-32C of a chunk so far, extended by a frame that Unpack() has accepted. A frame that
  /// states the CRC-32C of most of its bytes can spare the indexer a second pass over them.
  virtual uint32_t ExtendCrc32c(Bytes frame, uint32_t so_far) const {
    return Crc32c(frame, so_far);
  }

  /// What Recover() writes for the frame or filler that was measured last, in a form that is sound
  /// whichever of its neighbours are dropped. The result may lie in `scratch`.
  virtual Bytes Standalone(Bytes frame, Buffer& /*scratch*/) const { return frame; }
};

}  // namespace recordmill
