#include "codecs/zstd_input.h"

#include <zstd.h>
#include <zstd_errors.h>

#include <array>
#include <deque>

#include "base/buffer.h"
#include "base/fail.h"
#include "base/limits.h"

namespace recordmill {
namespace {

constexpr std::string_view kFrameMagic = "\x28\xB5\x2F\xFD";
constexpr size_t kSkippableHeaderSize = 8;
constexpr size_t kReadSize = 256 * kKiB;
// A damaged size can take a block into the next frame, so the search for that starts this far back.
constexpr size_t kKeptBehind = ZSTD_BLOCKSIZE_MAX + kKiB;

bool IsSkippable(Bytes bytes) {
  return bytes.size() >= 4 &&
         (Load<uint32_t>(bytes.data()) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

struct FrameHeader {
  size_t size;
  uint64_t window;  // How far back its blocks may refer.
};

/// Nullopt if the header is not all there. The layout is that of RFC 8878, section 3.1.1.1.
std::optional<FrameHeader> ParseFrameHeader(Bytes bytes) {
  if (bytes.size() < 6) return std::nullopt;
  const int flags = bytes[4];
  const bool single_segment = (flags & 0x20) != 0;
  const size_t dictionary_width = std::array{0, 1, 2, 4}[flags & 3];
  const size_t content_width = std::array{single_segment ? 1 : 0, 2, 4, 8}[flags >> 6];
  const size_t size = (single_segment ? 5 : 6) + dictionary_width + content_width;
  if (bytes.size() < size) return std::nullopt;
  if (!single_segment) {
    const uint64_t power = kKiB << (bytes[5] >> 3);
    return FrameHeader{size, power + power / 8 * (bytes[5] & 7)};
  }
  // A single segment has its whole content for a window.
  uint64_t content = 0;
  std::memcpy(&content, &bytes[size - content_width], content_width);
  return FrameHeader{size, content + (content_width == 2 ? 256 : 0)};
}

class Zstd final : public Decompressor {
 public:
  Zstd(std::unique_ptr<Input> input, const RestartPoint& from, bool keep_points)
      : input_(std::move(input)),
        base_(from.bit / 8),
        produced_(from.offset),
        keep_points_(keep_points) {
    if (!context_) Fail(Kind::kLimit, {}, "out of memory");
    // The limit is ours, and is applied in ReadHeader().
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }

  std::optional<size_t> Read(std::span<uint8_t> out) override {
    while (true) {
      bool fed = true;
      switch (stage_) {
        case Stage::kHeader:
          fed = ReadHeader();
          break;
        case Stage::kBody:
          fed = holds_output_ || unread().size() >= wanted_ || (drained_ && !unread().empty());
          if (const size_t size = fed ? Decode(out) : 0; size > 0) return size;
          break;
        case Stage::kSkipped:
          fed = Skip();
          break;
        case Stage::kSearch:
          fed = FindFrame();
          break;
        case Stage::kEnd:
          return 0;
      }
      if (fed) continue;
      if (!input_ended_) {
        const bool idle = !Refill();
        // With no more to come for now, the part of a block that is here may still yield something.
        if (idle && (stage_ != Stage::kBody || unread().empty())) return std::nullopt;
        drained_ = idle || input_ended_;
      } else if (stage_ == Stage::kSearch || (stage_ == Stage::kHeader && unread().empty())) {
        stage_ = Stage::kEnd;
      } else {
        Abandon(Kind::kTruncated,
                "stream stops before its end: the file is cut short or unfinished");
      }
    }
  }

  void Wait() override { input_->Wait(); }

  void Release(uint64_t offset) override {
    while (points_.size() > 1 && points_[1].offset <= offset) points_.pop_front();
  }

  const RestartPoint& PointBefore(uint64_t offset) override {
    Release(offset);
    return points_.front();
  }

  uint64_t consumed() const override { return std::max(position(), abandoned_at_); }
  uint64_t history() const override { return std::max(largest_window_, kKiB); }

 private:
  enum class Stage { kHeader, kBody, kSkipped, kSearch, kEnd };

  Bytes unread() const { return stored_.bytes().subspan(at_); }
  uint64_t position() const { return base_ + at_; }

  /// False if nothing has come yet.
  bool Refill() {
    CheckInterrupt();
    if (at_ > 4 * kKeptBehind) {
      const size_t kept = stored_.size() - at_ + kKeptBehind;
      std::memmove(stored_.data(), stored_.bytes().last(kept).data(), kept);
      base_ += stored_.size() - kept;
      stored_.Resize(kept);
      at_ = kKeptBehind;
    }
    const std::optional<size_t> got = input_->Read({stored_.Room(kReadSize), kReadSize});
    stored_.Advance(got.value_or(0));
    input_ended_ = got == 0;
    return got.has_value();
  }

  // The next three return false for want of input.

  bool ReadHeader() {
    // Tape archives and some copies pad a file's end with zeros.
    while (position() > 0 && !unread().empty() && unread()[0] == 0) ++at_;
    frame_start_ = position();
    if (unread().size() < kFrameMagic.size()) return false;
    if (!IsZstdHeader(unread())) {
      Abandon(Kind::kCorrupt, "stream has no header where a frame should start");
    }
    if (IsSkippable(unread())) {
      if (unread().size() < kSkippableHeaderSize) return false;
      wanted_ = kSkippableHeaderSize + Load<uint32_t>(&unread()[4]);
      stage_ = Stage::kSkipped;
      return true;
    }
    const std::optional<FrameHeader> header = ParseFrameHeader(unread());
    if (!header) return false;
    if (header->window > most_window_) {
      PrepareSearch();
      kMaxZstdWindow.Refuse("a zstd window", header->window);
    }
    largest_window_ = std::max(largest_window_, header->window);
    ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
    if (keep_points_) {
      // An empty frame is of no use as a point, and there may be any number of them.
      if (!points_.empty() && points_.back().offset == produced_) points_.pop_back();
      points_.push_back({position() * 8, produced_, {}});
    }
    wanted_ = header->size;
    stage_ = Stage::kBody;
    return true;
  }

  bool Skip() {
    const size_t size = std::min(wanted_, unread().size());
    at_ += size;
    wanted_ -= size;
    if (wanted_ == 0) stage_ = Stage::kHeader;
    return wanted_ == 0;
  }

  bool FindFrame() {
    const std::string_view text = AsText(unread());
    const size_t found = text.find(kFrameMagic);
    if (found == std::string_view::npos) {
      at_ += text.size() - std::min(text.size(), kFrameMagic.size() - 1);
      return false;
    }
    at_ += found;
    stage_ = Stage::kHeader;
    return true;
  }

  /// libzstd gets one block a call. A call that fails yields nothing, so with more it would lose
  /// sound blocks too, and how many would depend on the sizes of the reads.
  size_t Decode(std::span<uint8_t> out) {
    // It keeps a finished frame's last byte back until its output has all been taken.
    const size_t offered = holds_output_ && wanted_ > 1 ? 0 : std::min(wanted_, unread().size());
    ZSTD_inBuffer source{unread().data(), offered, 0};
    ZSTD_outBuffer target{out.data(), out.size(), 0};
    wanted_ = ZSTD_decompressStream(context_.get(), &target, &source);
    if (ZSTD_isError(wanted_) != 0) Refuse(ZSTD_getErrorCode(wanted_));
    at_ += source.pos;
    produced_ += target.pos;
    holds_output_ = wanted_ > 0 && target.pos == target.size;
    if (wanted_ == 0) stage_ = Stage::kHeader;
    return target.pos;
  }

  [[noreturn]] void Refuse(ZSTD_ErrorCode code) {
    switch (code) {
      case ZSTD_error_memory_allocation:
        Fail(Kind::kLimit, {}, "out of memory for a zstd window of {}", HumanBytes(history()));
      case ZSTD_error_dictionary_wrong:
        Abandon(Kind::kUnsupported,
                "frame needs a dictionary; compress the file again without one");
      case ZSTD_error_checksum_wrong:
        Abandon(Kind::kCorrupt, "frame's checksum does not match");
      default:
        Abandon(Kind::kCorrupt, fmt::format("frame is broken: {}", ZSTD_getErrorString(code)));
    }
  }

  void PrepareSearch() {
    abandoned_at_ = consumed();
    const uint64_t from = std::max(frame_start_ + 1, position() - std::min(at_, kKeptBehind));
    at_ = std::min<uint64_t>(from - base_, stored_.size());
    holds_output_ = false;
    stage_ = Stage::kSearch;
  }

  [[noreturn]] void Abandon(Kind kind, std::string_view cause) {
    const uint64_t noticed = position();
    PrepareSearch();
    throw BadData(kind, fmt::format("the zstd {} (near byte {} of the file)", cause, noticed));
  }

  std::unique_ptr<Input> input_;
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  const uint64_t most_window_ = kMaxZstdWindow.value();
  Stage stage_ = Stage::kHeader;

  Buffer stored_;  // Compressed bytes: some already used, then those from at_ on.
  uint64_t base_;  // Where stored_ starts in the file.
  size_t at_ = 0;
  uint64_t abandoned_at_ = 0;  // The furthest position that a search has gone back from.
  bool input_ended_ = false;
  bool drained_ = false;  // The last read of the input gave nothing.

  uint64_t frame_start_ = 0;   // In the file.
  size_t wanted_ = 0;          // The input that libzstd asks for next, or that is left to skip.
  bool holds_output_ = false;  // The last call filled its output, so libzstd may have more.
  uint64_t produced_;
  uint64_t largest_window_ = 0;

  bool keep_points_;
  std::deque<RestartPoint> points_;
};

}  // namespace

bool IsZstdHeader(Bytes bytes) {
  return AsText(bytes).starts_with(kFrameMagic) || IsSkippable(bytes);
}

bool HasZstdChecksum(Bytes head) {
  while (head.size() >= kSkippableHeaderSize && IsSkippable(head)) {
    head = head.subspan(std::min(kSkippableHeaderSize + Load<uint32_t>(&head[4]), head.size()));
  }
  constexpr int kChecksumFlag = 4;
  return head.size() > 4 && AsText(head).starts_with(kFrameMagic) && (head[4] & kChecksumFlag) != 0;
}

std::unique_ptr<Decompressor> ZstdInput(std::unique_ptr<Input> input, const RestartPoint& from,
                                        bool keep_points) {
  return std::make_unique<Zstd>(std::move(input), from, keep_points);
}

}  // namespace recordmill
