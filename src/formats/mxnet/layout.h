#pragma once

// The constants of MXNet RecordIO, for reading and writing. docs/formats/mxnet-recordio.md has the
// layout.

#include <cstdint>
#include <string>

#include "base/bytes.h"
#include "contracts/shard.h"

namespace recordmill::mxnet {

inline constexpr uint32_t kMagic = 0xCED7230A;
/// The magic, then a u32 of kind and length.
inline constexpr size_t kPartHeaderSize = 8;
inline constexpr int kLengthBits = 29;
inline constexpr uint32_t kMaxLength = (1U << kLengthBits) - 1;

enum PartKind : uint32_t { kWhole = 0, kFirst = 1, kMiddle = 2, kLast = 3 };

constexpr uint64_t Padded(uint64_t length) { return (length + 3) & ~uint64_t{3}; }

/// Whether `bytes`, which are not empty, agree with the start of a record as far as they go.
inline bool CouldStartRecord(Bytes bytes) {
  if (std::memcmp(bytes.data(), &kMagic, std::min(bytes.size(), sizeof(kMagic))) != 0) return false;
  return bytes.size() < kPartHeaderSize ||
         Load<uint32_t>(&bytes[sizeof(kMagic)]) >> kLengthBits <= kFirst;
}

/// The start of an image record, as stored. `flag` float32 labels follow, and then the content.
struct ImageHeader {
  uint32_t flag;
  float label;  ///< Counts only if `flag` is 0.
  uint64_t id;
  uint64_t id2;
};
static_assert(sizeof(ImageHeader) == 24);

/// "train.rec" and "train.rec.gz" give "train.idx"; any other name gains ".idx".
inline std::string IdxPathFor(std::string path) {
  if (path.ends_with(".rec.gz")) path.resize(path.size() - 3);
  if (path.ends_with(".rec")) path.resize(path.size() - 4);
  return path + ".idx";
}

/// Gives each record a key, by its offset. Only the decoder reads it.
inline constexpr CompanionKind kIdxCompanion{.ending = ".idx", .path_for = IdxPathFor};

}  // namespace recordmill::mxnet
