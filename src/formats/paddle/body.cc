#include "formats/paddle/body.h"

#include <arrow/util/compression.h>

#include <memory>

#include "base/limits.h"
#include "base/status.h"
#include "base/wire.h"
#include "codecs/compression.h"

namespace recordmill::paddle {
namespace {

constexpr size_t kPrefixSize = sizeof(uint32_t);

// Follows the length prefixes while a body grows, so that a decompression bomb is refused as soon
// as it outgrows its records or they claim too much.
class BodyCheck {
 public:
  BodyCheck(uint32_t count, uint64_t max_bytes)
      : count_(count), left_(count), max_bytes_(max_bytes) {}

  void SoFar(Bytes body) {
    for (; left_ > 0 && end_ + kPrefixSize <= body.size(); --left_) {
      end_ += kPrefixSize + Load<uint32_t>(&body[end_]);
    }
    if (left_ == 0 && body.size() > end_) {
      Corrupt("the chunk's body goes on after the {} records that its header counts", count_);
    }
  }
  // For a body that is yet to be decompressed. Each record also costs a reference to it.
  void Bound() const {
    const uint64_t least = std::max(end_ + left_ * kPrefixSize, count_ * sizeof(Bytes));
    if (least > max_bytes_) kMaxRecordBytes.Refuse("a decompressed chunk size", least);
  }
  void Whole(Bytes body) {
    SoFar(body);
    if (left_ > 0 || end_ != body.size()) {
      Corrupt("the chunk's body ends before the {} records that its header counts", count_);
    }
  }

 private:
  uint64_t count_;
  uint64_t left_;
  uint64_t max_bytes_;
  uint64_t end_ = 0;  // Of the last record whose prefix has been seen.
};

// Appends one raw snappy block.
void Unsnappy(Bytes block, uint64_t most, Buffer& body) {
  // Snappy's densest element turns 3 bytes into 64.
  constexpr uint64_t kBestRatio = 22;
  const uint64_t size = ByteReader(block).Varint();
  if (size > most || size > block.size() * kBestRatio) {
    Corrupt("a snappy block of {} bytes claims to hold {}", block.size(), size);
  }
  const auto codec = Unwrap(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
  const auto length = static_cast<int64_t>(size);
  if (!codec->Decompress(std::ssize(block), block.data(), length, body.Extend(size)).ok()) {
    Corrupt("a snappy block is broken");
  }
}

void AppendBlock(Bytes data, bool compressed, uint32_t masked_crc, uint64_t most, Buffer& body) {
  const size_t begin = body.size();
  if (compressed) {
    Unsnappy(data, most, body);
  } else {
    body.Append(data);
  }
  if (MaskCrc(Crc32c(body.bytes().subspan(begin))) != masked_crc) {
    Corrupt("a snappy block's checksum does not match");
  }
}

// Not the official framing: 1 means compressed, and the numbers are big-endian.
void ReadFluidBlock(ByteReader& in, Buffer& body) {
  if (AsText(in.rest()).starts_with(kFluidSignature)) {
    in.Take(kFluidSignature.size());
    return;
  }
  const bool compressed = in.Fixed<uint8_t>() != 0;
  const uint16_t size = __builtin_bswap16(in.Fixed<uint16_t>());
  const uint32_t crc = __builtin_bswap32(in.Fixed<uint32_t>());
  AppendBlock(in.Take(size), compressed, crc, kFluidBlockSize, body);
}

void ReadGoFrame(ByteReader& in, Buffer& body) {
  constexpr uint32_t kCompressed = 0, kStored = 1, kFirstSkippable = 0x80;
  const auto word = in.Fixed<uint32_t>();
  const uint32_t type = word & 0xFF;
  ByteReader frame(in.Take(word >> 8));
  if (type >= kFirstSkippable) return;
  if (type > kStored) Corrupt("a snappy frame has the reserved type {}", type);
  const auto crc = frame.Fixed<uint32_t>();
  AppendBlock(frame.rest(), type == kCompressed, crc, kGoBlockSize, body);
}

void ReadSnappyStream(PaddleDialect dialect, Bytes stored, BodyCheck& check, Buffer& body) {
  const bool go = dialect == PaddleDialect::kGo;
  if (!AsText(stored).starts_with(go ? kGoSignature : kFluidSignature)) {
    Corrupt("the chunk's body is not a snappy stream");
  }
  for (ByteReader in(stored); !in.done();) {
    (go ? ReadGoFrame : ReadFluidBlock)(in, body);
    check.SoFar(body.bytes());
    check.Bound();
  }
}

void ReadGzipMember(Bytes stored, BodyCheck& check, Buffer& body) {
  const std::optional<size_t> used = DecompressBlock(Compression::kGzip, stored, body, [&](size_t) {
    check.SoFar(body.bytes());
    check.Bound();
  });
  if (!used) Corrupt("the chunk's gzip data is broken");
  if (*used < stored.size()) Corrupt("the chunk's body goes on after its gzip data");
}

Buffer Decompress(const ChunkHeader& header, Bytes stored, uint64_t max_bytes, BodyCheck& check) {
  Buffer body;
  check.Bound();
  if (header.codec == PaddleCodec::kGzip) {
    ReadGzipMember(stored, check, body);
  } else if (header.dialect == PaddleDialect::kPython) {
    const uint64_t size = ByteReader(stored).Varint();
    if (size > max_bytes) kMaxRecordBytes.Refuse("a decompressed chunk size", size);
    Unsnappy(stored, size, body);
  } else {
    body.Reserve(stored.size());
    ReadSnappyStream(header.dialect, stored, check, body);
  }
  return body;
}

}  // namespace

void UnpackBody(const ChunkHeader& header, Bytes stored, uint64_t max_bytes, Payloads& out) {
  BodyCheck check(header.count, max_bytes);
  const Bytes body = header.codec == PaddleCodec::kNone
                         ? stored
                         : out.Adopt(Decompress(header, stored, max_bytes, check));
  check.Whole(body);
  for (ByteReader in(body); !in.done();) out.Add(in.Take(in.Fixed<uint32_t>()));
}

}  // namespace recordmill::paddle
