#pragma once

// Decoders of bare deflate data that can stop and start between two blocks.
//
// zlib offers that. ISA-L is twice as fast, but must be steered through fields of its state that
// are not documented, and a build from source links whichever version the system has. So ISA-L is
// tested against zlib at its first use, and zlib takes over if the two disagree.

#include <memory>
#include <span>

#include "base/bytes.h"

namespace recordmill {

/// How far back in the output deflate data can refer.
inline constexpr size_t kDeflateHistory = 32 * kKiB;

/// One thread at a time.
class DeflateDecoder {
 public:
  /// Why decoding cannot go on without a new Start(). With kNone it only needs more input or room.
  enum class Stop { kNone, kBlockEnd, kStreamEnd, kBroken };

  struct Step {
    size_t read = 0;
    size_t written = 0;  ///< 0 with kBroken: the output before a fault comes in earlier steps.
    Stop stop = Stop::kNone;
    /// At the end of a block or the stream: how many of the bits that were read lie past that end.
    int unused_bits = 0;
  };

  virtual ~DeflateDecoder() = default;

  /// Prepares for a block that follows the output `history`. If the block starts inside a byte,
  /// `bits` holds the remaining `bit_count` bits of that byte, and the input starts with the next.
  virtual void Start(Bytes history, uint32_t bits, int bit_count) = 0;
  /// Decodes from the front of `input` into the front of `out`. With `stop_at_block_end`, it stops
  /// at the end of the current block or of one soon after.
  virtual Step Decode(Bytes input, std::span<uint8_t> out, bool stop_at_block_end = false) = 0;
  /// Wipes the earlier output, so that broken data cannot bring it back.
  virtual void ForgetOutput() {}
};

using DeflateDecoderMaker = std::unique_ptr<DeflateDecoder> (*)();

std::unique_ptr<DeflateDecoder> MakeIsalDecoder();
std::unique_ptr<DeflateDecoder> MakeZlibDecoder();

/// Returns `candidate` if its decoder passes the self-test, and otherwise MakeZlibDecoder.
DeflateDecoderMaker CandidateOrZlib(DeflateDecoderMaker candidate);

/// Makes ISA-L's decoder, unless that fails the self-test or RECORDMILL_PORTABLE=1 is set.
std::unique_ptr<DeflateDecoder> MakeDeflateDecoder();

}  // namespace recordmill
