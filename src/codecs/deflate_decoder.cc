#include "codecs/deflate_decoder.h"

#include <isa-l/igzip_lib.h>
#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <atomic>

#include "base/cpu.h"
#include "base/fail.h"

namespace recordmill {
namespace {

/// Both libraries count bytes in 32 bits.
uint32_t Capped(size_t size) { return std::min<size_t>(size, kGiB); }

/// The only code that touches the undocumented fields of ISA-L's state.
class IsalDecoder final : public DeflateDecoder {
 public:
  IsalDecoder() { ForgetOutput(); }

  void Start(Bytes history, uint32_t bits, int bit_count) override {
    isal_inflate_init(&state_);
    if (!history.empty()) {
      isal_inflate_set_dict(&state_, const_cast<uint8_t*>(history.data()), history.size());
    }
    state_.read_in = bits;
    state_.read_in_length = bit_count;
    faked_last_block_ = false;
    broken_ = false;
  }

  Step Decode(Bytes input, std::span<uint8_t> out, bool stop_at_block_end) override {
    if (broken_) return DrainBroken(out);
    // ISA-L cannot be asked to stop between blocks, but it stops after one that it takes for the
    // last. Reading a block's header overwrites the flag, so it is set only inside a block.
    const bool in_block =
        state_.block_state == ISAL_BLOCK_CODED || state_.block_state == ISAL_BLOCK_TYPE0;
    if (stop_at_block_end && in_block && state_.bfinal == 0) {
      state_.bfinal = 1;
      faked_last_block_ = true;
    }
    state_.next_in = const_cast<uint8_t*>(input.data());
    state_.avail_in = Capped(input.size());
    state_.next_out = out.data();
    state_.avail_out = Capped(out.size());
    broken_ = isal_inflate(&state_) < 0;

    // After a fault the pointers may lie outside the buffers.
    Step step;
    step.read = std::clamp<ptrdiff_t>(state_.next_in - input.data(), 0, std::ssize(input));
    step.written = std::max<ptrdiff_t>(state_.next_out - out.data(), 0);
    if (broken_ && step.written == 0) return DrainBroken(out, step.read);
    if (!broken_ && state_.block_state == ISAL_BLOCK_FINISH) {
      step.stop = faked_last_block_ ? Stop::kBlockEnd : Stop::kStreamEnd;
      step.unused_bits = state_.read_in_length;
    }
    return step;
  }

  // On broken data ISA-L can hand out bytes of this buffer that it never wrote. Left as they are,
  // those could be whole records of an earlier member.
  void ForgetOutput() override {
    std::memset(state_.tmp_out_buffer, 0, sizeof(state_.tmp_out_buffer));
  }

 private:
  /// Hands out what ISA-L had inflated before it met the fault, and only then reports the fault.
  Step DrainBroken(std::span<uint8_t> out, size_t read = 0) {
    const int32_t held = state_.tmp_out_valid - state_.tmp_out_processed;
    if (held <= 0) return {.read = read, .stop = Stop::kBroken};
    const size_t size = std::min<size_t>(out.size(), held);
    std::copy_n(state_.tmp_out_buffer + state_.tmp_out_processed, size, out.data());
    state_.tmp_out_processed += static_cast<int32_t>(size);
    return {.read = read, .written = size};
  }

  inflate_state state_;
  bool faked_last_block_ = false;
  bool broken_ = false;
};

class ZlibDecoder final : public DeflateDecoder {
 public:
  ZlibDecoder() {
    if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) Fail(Kind::kLimit, {}, "out of memory");
  }
  ~ZlibDecoder() override { inflateEnd(&stream_); }

  void Start(Bytes history, uint32_t bits, int bit_count) override {
    inflateReset(&stream_);
    if (!history.empty()) inflateSetDictionary(&stream_, history.data(), history.size());
    inflatePrime(&stream_, bit_count, static_cast<int>(bits));
  }

  Step Decode(Bytes input, std::span<uint8_t> out, bool stop_at_block_end) override {
    stream_.next_in = input.data();
    stream_.avail_in = Capped(input.size());
    stream_.next_out = out.data();
    stream_.avail_out = Capped(out.size());
    const int status = inflate(&stream_, stop_at_block_end ? Z_BLOCK : Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) Fail(Kind::kLimit, {}, "out of memory");

    // The parts of `data_type`, as zlib.h describes them.
    constexpr int kUnusedBits = 63;
    constexpr int kInLastBlock = 64;
    constexpr int kAtBlockEnd = 128;
    Step step{.read = static_cast<size_t>(stream_.next_in - input.data()),
              .written = static_cast<size_t>(stream_.next_out - out.data()),
              .unused_bits = stream_.data_type & kUnusedBits};
    if (status == Z_DATA_ERROR) {
      // zlib reports the fault again at the next call.
      if (step.written == 0) step.stop = Stop::kBroken;
    } else if (status == Z_STREAM_END) {
      step.stop = Stop::kStreamEnd;
    } else if (stop_at_block_end && (stream_.data_type & kAtBlockEnd) != 0) {
      step.stop = (stream_.data_type & kInLastBlock) != 0 ? Stop::kStreamEnd : Stop::kBlockEnd;
    }
    return step;
  }

 private:
  z_stream stream_{};
};

// The self-test's input: two blocks of text, an empty block, and then a block of an invalid type.
// The second block starts inside a byte, and refers back into the first.
constexpr uint8_t kSample[] = {
    0x2a, 0xc9, 0x48, 0x55, 0x48, 0xcb, 0x2c, 0x2a, 0x2e, 0x51, 0x48, 0xca, 0xc9, 0x4f, 0xce, 0xd6,
    0x51, 0x28, 0xcf, 0x2c, 0xc9, 0x50, 0x28, 0xce, 0xcf, 0x4d, 0x55, 0x28, 0x49, 0xad, 0x28, 0xd1,
    0x53, 0x00, 0xa8, 0x04, 0xa8, 0xa0, 0x38, 0x35, 0x39, 0x3f, 0x2f, 0x05, 0x87, 0x0a, 0x00, 0x00,
    0x00, 0x00, 0xff, 0xff, 0x06, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00};

/// Decodes kSample, restarting at the first block's end. Returns the output, and each stop's kind
/// and place.
std::string TraceSample(DeflateDecoder& decoder) {
  using Stop = DeflateDecoder::Stop;
  const Bytes sample(kSample);
  std::array<uint8_t, 256> room{};
  std::string output;
  std::string stops;
  size_t used = 0;
  decoder.Start({}, 0, 0);
  // The bound is for a decoder that makes no progress.
  for (int call = 0; call < 20; ++call) {
    // The first call gets only part of a block, so that the second can ask to stop at its end.
    const Bytes input = call == 0 ? sample.first(16) : sample.subspan(used);
    const DeflateDecoder::Step step = decoder.Decode(input, room, call > 0 && stops.empty());
    used += step.read;
    output += AsText(Bytes(room).first(std::min(step.written, room.size())));
    if (step.stop == Stop::kNone) continue;
    if (step.stop != Stop::kBlockEnd) return fmt::format("{}{} {}", output, stops, int(step.stop));
    const size_t bit = used * 8 - step.unused_bits;
    if (bit / 8 >= sample.size()) break;
    stops += fmt::format(" {}@{}", output.size(), bit);
    decoder.Start(AsBytes(output), sample[bit / 8] >> bit % 8, static_cast<int>(8 - bit % 8));
    used = bit / 8 + 1;
  }
  return {};
}

}  // namespace

std::unique_ptr<DeflateDecoder> MakeIsalDecoder() { return std::make_unique<IsalDecoder>(); }
std::unique_ptr<DeflateDecoder> MakeZlibDecoder() { return std::make_unique<ZlibDecoder>(); }

DeflateDecoderMaker CandidateOrZlib(DeflateDecoderMaker candidate) {
  const bool agrees = TraceSample(*candidate()) == TraceSample(*MakeZlibDecoder());
  return agrees ? candidate : MakeZlibDecoder;
}

std::unique_ptr<DeflateDecoder> MakeDeflateDecoder() {
  // Threads that race here choose the same. A lock could be left held in a forked child.
  static std::atomic<DeflateDecoderMaker> chosen = nullptr;
  if (chosen == nullptr) {
    chosen = PortableCodeRequested() ? MakeZlibDecoder : CandidateOrZlib(MakeIsalDecoder);
  }
  return chosen.load()();
}

}  // namespace recordmill
