#include "formats/paddle/chunk_encoder.h"

#include <arrow/util/compression.h>

#include <ostream>

#include "base/status.h"
#include "formats/paddle/layout.h"

namespace recordmill {
namespace paddle {
namespace {

void AppendSnappy(Bytes bytes, Buffer& out) {
  static const auto codec = Unwrap(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
  const auto size = static_cast<int64_t>(bytes.size());
  const int64_t room = codec->MaxCompressedLen(size, bytes.data());
  out.Advance(Unwrap(codec->Compress(size, bytes.data(), room, out.Room(room))));
}

// Both snappy streams store a block as it is unless compressing saves an eighth.
void AppendSnappyStream(Bytes body, bool fluid, Buffer& out) {
  out.Append(AsBytes(fluid ? kFluidSignature : kGoSignature));
  Buffer packed;
  while (!body.empty()) {
    const Bytes block = body.first(std::min(body.size(), fluid ? kFluidBlockSize : kGoBlockSize));
    body = body.subspan(block.size());
    packed.Resize(0);
    AppendSnappy(block, packed);
    const bool compressed = packed.size() < block.size() - block.size() / 8;
    const Bytes stored = compressed ? packed.bytes() : block;
    const uint32_t checksum = MaskCrc(Crc32c(block));
    if (fluid) {
      out.Push<uint8_t>(compressed ? 1 : 0);
      out.Push(__builtin_bswap16(stored.size()));
      out.Push(__builtin_bswap32(checksum));
    } else {
      out.Push<uint32_t>((stored.size() + sizeof(checksum)) << 8 | (compressed ? 0 : 1));
      out.Push(checksum);
    }
    out.Append(stored);
  }
}

void RequireFit(uint64_t size) {
  if (size > UINT32_MAX) Fail(Kind::kLimit, {}, "a chunk cannot hold {}", HumanBytes(size));
}

}  // namespace

ChunkEncoder::ChunkEncoder(PaddleDialect dialect, PaddleCodec codec, int level)
    : dialect_(dialect), codec_(codec), level_(level) {
  if (dialect == PaddleDialect::kFluid && codec == PaddleCodec::kGzip) {
    WrongCall("Fluid cannot read gzip; choose snappy, or the dialect go or python");
  }
}

void ChunkEncoder::Add(Bytes record) {
  RequireFit(body_.size() + sizeof(uint32_t) + record.size());
  body_.Push<uint32_t>(record.size());
  body_.Append(record);
  ++records_;
}

void ChunkEncoder::AppendCompressed(Buffer& out) const {
  if (codec_ == PaddleCodec::kNone) return out.Append(body_.bytes());
  if (codec_ == PaddleCodec::kGzip) {
    return out.Append(CompressBlock(Compression::kGzip, body_.bytes(), level_).bytes());
  }
  if (dialect_ == PaddleDialect::kPython) return AppendSnappy(body_.bytes(), out);
  AppendSnappyStream(body_.bytes(), dialect_ == PaddleDialect::kFluid, out);
}

Buffer ChunkEncoder::Finish() {
  if (records_ == 0) return {};
  Buffer chunk = Buffer::CopyOf(AsBytes(kMagic));
  chunk.Resize(kHeaderSize);
  AppendCompressed(chunk);
  const Bytes stored = chunk.bytes().subspan(kHeaderSize);
  RequireFit(stored.size());
  const HeaderFields fields = FieldsOf(dialect_);
  Store<uint32_t>(chunk.data() + fields.count, std::exchange(records_, 0));
  Store<uint32_t>(chunk.data() + fields.checksum, BodyChecksum(dialect_, stored));
  Store<uint32_t>(chunk.data() + fields.codec, CodecId(dialect_, codec_));
  Store<uint32_t>(chunk.data() + fields.body_size, stored.size());
  body_.Resize(0);
  return chunk;
}

}  // namespace paddle

bool WritePaddleChunk(const PaddleChunk& chunk, std::ostream& out) {
  paddle::ChunkEncoder encoder(chunk.dialect, chunk.codec);
  for (const std::string& record : chunk.records) encoder.Add(AsBytes(record));
  const Buffer bytes = encoder.Finish();
  if (bytes.size() == 0) return false;
  if (!(out << AsText(bytes.bytes()))) Fail(Kind::kIo, {}, "cannot write the chunk to the stream");
  return true;
}

}  // namespace recordmill
