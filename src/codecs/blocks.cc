#include "codecs/blocks.h"

#include <isa-l/igzip_lib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/fail.h"
#include "codecs/deflate_decoder.h"

namespace recordmill {
namespace {

/// What one call of a library has done.
struct Step {
  size_t read;
  size_t written;
  bool broken;
  bool finished;
};

/// Calls `decode(input, room)`, which returns a Step, until the stream has ended.
template <typename Decode>
std::optional<size_t> DecodeInSteps(Bytes block, Buffer& out, const AfterStep& after_step,
                                    Decode decode) {
  // Most blocks then take a single step, and the others double the output with each step.
  size_t room = std::clamp<size_t>(4 * block.size(), 4 * kKiB, kMiB);
  size_t used = 0;
  while (true) {
    // The deflate libraries count their input in 32 bits.
    const Bytes input = block.subspan(used, std::min<size_t>(block.size() - used, kGiB));
    const Step step = decode(input, std::span(out.Room(room), room));
    const bool stuck = !step.finished && step.read == 0 && step.written == 0;
    if (step.broken || stuck) return std::nullopt;
    used += step.read;
    out.Advance(step.written);
    after_step(used);
    if (step.finished) return used;
    room = std::min<size_t>(2 * room, 4 * kMiB);
    CheckInterrupt();
  }
}

/// zlib and ISA-L give these fields the same names.
template <typename Stream>
void SetBuffers(Stream& stream, Bytes input, std::span<uint8_t> room) {
  stream.next_in = const_cast<uint8_t*>(input.data());
  stream.avail_in = input.size();
  stream.next_out = room.data();
  stream.avail_out = room.size();
}

}  // namespace

// This needs only the documented part of ISA-L's state.
std::optional<size_t> DecompressGzipBlock(Bytes block, Buffer& out, const AfterStep& after_step) {
  const auto state = std::make_unique_for_overwrite<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = ISAL_GZIP;
  return DecodeInSteps(block, out, after_step, [&](Bytes input, std::span<uint8_t> room) {
    SetBuffers(*state, input, room);
    const int status = isal_inflate(state.get());
    return Step{.read = input.size() - state->avail_in,
                .written = room.size() - state->avail_out,
                .broken = status != ISAL_DECOMP_OK,
                .finished = state->block_state == ISAL_BLOCK_FINISH};
  });
}

std::optional<size_t> DecompressZlibBlock(Bytes block, Buffer& out, const AfterStep& after_step) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) Fail(Kind::kLimit, {}, "out of memory for zlib");
  const std::unique_ptr<z_stream, int (*)(z_streamp)> end(&stream, inflateEnd);
  return DecodeInSteps(block, out, after_step, [&](Bytes input, std::span<uint8_t> room) {
    SetBuffers(stream, input, room);
    const int status = inflate(&stream, Z_NO_FLUSH);
    return Step{.read = input.size() - stream.avail_in,
                .written = room.size() - stream.avail_out,
                .broken = status != Z_OK && status != Z_STREAM_END,
                .finished = status == Z_STREAM_END};
  });
}

std::optional<size_t> DecompressZstdBlock(Bytes block, Buffer& out, const AfterStep& after_step) {
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx);
  if (!context) Fail(Kind::kLimit, {}, "out of memory for zstd");
  return DecodeInSteps(block, out, after_step, [&](Bytes input, std::span<uint8_t> room) {
    ZSTD_inBuffer source{input.data(), input.size(), 0};
    ZSTD_outBuffer target{room.data(), room.size(), 0};
    const size_t status = ZSTD_decompressStream(context.get(), &target, &source);
    return Step{.read = source.pos,
                .written = target.pos,
                .broken = ZSTD_isError(status) != 0,
                .finished = status == 0};
  });
}

bool DecompressZstdExactly(Bytes block, std::span<uint8_t> out) {
  // Making a context costs more than decoding a small record.
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                ZSTD_freeDCtx);
  if (!context) Fail(Kind::kLimit, {}, "out of memory for zstd");
  return ZSTD_decompressDCtx(context.get(), out.data(), out.size(), block.data(), block.size()) ==
         out.size();
}

uint64_t MeasureZlibBlock(Bytes block, uint64_t most) {
  constexpr size_t kHeaderSize = 2;
  Bytes input = block.subspan(std::min(block.size(), kHeaderSize));
  const std::unique_ptr<DeflateDecoder> decoder = MakeDeflateDecoder();
  decoder->Start({}, 0, 0);
  Buffer scratch(512 * kKiB);  // Small enough to stay in the CPU's cache.
  uint64_t size = 0;
  while (size <= most) {
    CheckInterrupt();
    const DeflateDecoder::Step step = decoder->Decode(input, {scratch.data(), scratch.size()});
    input = input.subspan(step.read);
    size += step.written;
    if (step.stop != DeflateDecoder::Stop::kNone || step.read + step.written == 0) break;
  }
  return size;
}

}  // namespace recordmill
