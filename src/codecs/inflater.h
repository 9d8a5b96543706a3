#pragma once

#include <memory>
#include <optional>
#include <string>

#include "codecs/buffered_decompressor.h"
#include "codecs/deflate_decoder.h"

namespace recordmill {

bool IsGzipHeader(Bytes bytes);
bool IsZlibHeader(Bytes bytes);

/// Codec::make_decompressor for gzip and for zlib.
std::unique_ptr<Decompressor> GzipInput(std::unique_ptr<Input> input, const RestartPoint* from,
                                        bool keep_points);
std::unique_ptr<Decompressor> ZlibInput(std::unique_ptr<Input> input, const RestartPoint* from,
                                        bool keep_points);

/// Inflates gzip or zlib members that lie end to end, and checks their trailers.
///
/// A restart point is the first bit of a deflate block, with the 32 KiB of output before it. The
/// points lie about 128 KiB apart, or one block apart where blocks are larger than that.
class Inflater final : public BufferedDecompressor {
 public:
  Inflater(std::unique_ptr<Input> input, Compression compression, const RestartPoint* from,
           bool keep_points, std::unique_ptr<DeflateDecoder> decoder = MakeDeflateDecoder());

  std::optional<size_t> Read(std::span<uint8_t> out) override;

 private:
  /// A member goes through kHeader, kBody and kTrailer. After damage, kSearch looks for the next.
  enum class Stage { kHeader, kBody, kTrailer, kSearch, kEnd };

  bool is_gzip() const { return compression_ == Compression::kGzip; }

  // Each of these three returns false if it needs more input.
  bool ReadHeader();
  bool ReadTrailer();
  bool FindMember();

  /// Returns the size of the output, which may be 0.
  size_t Inflate(std::span<uint8_t> out);
  /// Starts the block whose first bit is number `first_bit` (0 to 7) of the byte at position().
  void StartBlock(int first_bit, Bytes history);
  /// Updates the offsets, the checksum and the history.
  void NoteOutput(Bytes output);
  /// Gives up the current member, and throws BadData.
  [[noreturn]] void Abandon(Kind kind, std::string_view cause);

  const Compression compression_;
  const bool keep_points_;
  const std::unique_ptr<DeflateDecoder> decoder_;
  Stage stage_ = Stage::kHeader;
  std::optional<RestartPoint> resume_at_;  // Takes the place of the first header.

  uint64_t member_start_;     // A file offset.
  uint64_t member_size_ = 0;  // Of the member's output so far.
  // Of the member's output so far. Unknown if decoding began at a restart point inside the member.
  std::optional<uint32_t> checksum_;
  std::string history_;  // The member's last 32 KiB of output, if points are kept.
};

}  // namespace recordmill
