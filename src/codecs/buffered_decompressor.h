#pragma once

#include <deque>

#include "base/buffer.h"
#include "base/fail.h"
#include "codecs/decompressor.h"

namespace recordmill {

/// What the decompressors of all codecs share: a buffer of compressed input that keeps some bytes
/// behind the read position, and the queue of restart points.
class BufferedDecompressor : public Decompressor {
 public:
  void Wait() override { input_->Wait(); }
  void Release(uint64_t offset) override;
  const RestartPoint& PointBefore(uint64_t offset) override;
  uint64_t consumed() const override { return std::max(position(), furthest_before_search_); }

 protected:
  /// `from` is null for the start of the file. At least `kept_behind` bytes before the read
  /// position stay in the buffer.
  BufferedDecompressor(std::unique_ptr<Input> input, const RestartPoint* from, size_t kept_behind);

  /// The file offset of the next compressed byte.
  uint64_t position() const { return buffer_start_ + used_; }
  /// The compressed bytes from position() on that have arrived.
  Bytes unread() const { return buffer_.bytes().subspan(used_); }
  bool input_ended() const { return input_ended_; }

  /// Reads more input. Returns false if none has come yet, as from a file that is still growing.
  bool Refill();
  void Skip(size_t size);
  /// Moves to a file offset, or as near to it as the buffer allows.
  void Seek(uint64_t offset);
  /// Like Seek(), to look for the next member after damage. consumed() does not go back.
  void SeekToSearch(uint64_t offset);
  /// Skips the zeros with which tape archives and some copies pad the end of a file.
  void SkipPadding();
  /// Moves to the next place that starts with `magic`. Returns false if more input is needed.
  bool SkipTo(std::string_view magic);

  static constexpr std::string_view kCutShort =
      "stream stops before its end: the file is cut short or unfinished";
  /// The error for a fault that was noticed at position(). `cause` follows the codec's name.
  BadData Fault(Compression compression, Kind kind, std::string_view cause) const;

  /// The offset in the decompressed stream of the next byte of output.
  uint64_t produced_;
  /// In ascending order. Empty unless points are kept.
  std::deque<RestartPoint> points_;

 private:
  std::unique_ptr<Input> input_;
  const size_t kept_behind_;
  Buffer buffer_;
  uint64_t buffer_start_;  // The file offset of the buffer's first byte.
  size_t used_ = 0;        // Invariant: used_ <= buffer_.size().
  uint64_t furthest_before_search_ = 0;
  bool input_ended_ = false;
};

}  // namespace recordmill
