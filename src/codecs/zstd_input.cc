#include "codecs/zstd_input.h"

#include <zstd.h>
#include <zstd_errors.h>

#include <array>

#include "base/limits.h"
#include "codecs/buffered_decompressor.h"

namespace recordmill {
namespace {

constexpr std::string_view kFrameMagic = "\x28\xB5\x2F\xFD";
constexpr size_t kSkippableHeaderSize = 8;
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

/// Returns nullopt if the header is not all there. The layout is that of RFC 8878, section 3.1.1.1.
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

class Zstd final : public BufferedDecompressor {
 public:
  Zstd(std::unique_ptr<Input> input, const RestartPoint* from, bool keep_points)
      : BufferedDecompressor(std::move(input), from, kKeptBehind), keep_points_(keep_points) {
    if (!context_) Fail(Kind::kLimit, {}, "out of memory");
    // The limit is ours, and is applied in ReadHeader().
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }

  std::optional<size_t> Read(std::span<uint8_t> out) override {
    while (true) {
      bool has_input = true;
      switch (stage_) {
        case Stage::kHeader:
          has_input = ReadHeader();
          break;
        case Stage::kBody:
          has_input = CanDecode();
          if (!has_input) break;
          if (const size_t size = Decode(out); size > 0) return size;
          break;
        case Stage::kSkippable:
          has_input = SkipFrame();
          break;
        case Stage::kSearch:
          has_input = SkipTo(kFrameMagic);
          if (has_input) stage_ = Stage::kHeader;
          break;
        case Stage::kEnd:
          return 0;
      }
      if (has_input) continue;
      if (!input_ended()) {
        const bool idle = !Refill();
        // With no more to come for now, the part of a block that is here may still yield something.
        if (idle && (stage_ != Stage::kBody || unread().empty())) return std::nullopt;
        drained_ = idle || input_ended();
      } else if (stage_ == Stage::kSearch || (stage_ == Stage::kHeader && unread().empty())) {
        stage_ = Stage::kEnd;
      } else {
        Abandon(Kind::kTruncated, kCutShort);
      }
    }
  }

  uint64_t history() const override { return std::max(largest_window_, kKiB); }

 private:
  /// A frame goes through kHeader, and then kBody or kSkippable. After damage, kSearch looks for
  /// the next frame.
  enum class Stage { kHeader, kBody, kSkippable, kSearch, kEnd };

  /// Returns false if it needs more input.
  bool ReadHeader() {
    SkipPadding();
    frame_start_ = position();
    if (unread().size() < kFrameMagic.size()) return false;
    if (!IsZstdHeader(unread())) {
      Abandon(Kind::kCorrupt, "stream has no header where a frame should start");
    }
    if (IsSkippable(unread())) {
      if (unread().size() < kSkippableHeaderSize) return false;
      wanted_ = kSkippableHeaderSize + Load<uint32_t>(&unread()[4]);
      stage_ = Stage::kSkippable;
      return true;
    }
    const std::optional<FrameHeader> header = ParseFrameHeader(unread());
    if (!header) return false;
    if (header->window > window_limit_) {
      PrepareSearch();
      kMaxZstdWindow.Refuse("a zstd window", header->window);
    }
    largest_window_ = std::max(largest_window_, header->window);
    ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
    if (keep_points_) {
      // An empty frame is of no use as a point, and there may be any number of them.
      if (!points_.empty() && points_.back().offset() == produced_) points_.pop_back();
      points_.emplace_back(position(), produced_);
    }
    wanted_ = header->size;
    stage_ = Stage::kBody;
    return true;
  }

  /// Returns false if it needs more input.
  bool SkipFrame() {
    const size_t size = std::min(wanted_, unread().size());
    Skip(size);
    wanted_ -= size;
    if (wanted_ == 0) stage_ = Stage::kHeader;
    return wanted_ == 0;
  }

  bool CanDecode() const {
    return holds_output_ || unread().size() >= wanted_ || (drained_ && !unread().empty());
  }

  /// libzstd gets one block per call. A call that fails yields nothing, so with more it would lose
  /// sound blocks too, and how many would depend on the sizes of the reads.
  size_t Decode(std::span<uint8_t> out) {
    // It keeps a finished frame's last byte back until its output has all been taken.
    const size_t offered = holds_output_ && wanted_ > 1 ? 0 : std::min(wanted_, unread().size());
    ZSTD_inBuffer source{unread().data(), offered, 0};
    ZSTD_outBuffer target{out.data(), out.size(), 0};
    wanted_ = ZSTD_decompressStream(context_.get(), &target, &source);
    if (ZSTD_isError(wanted_) != 0) Refuse(ZSTD_getErrorCode(wanted_));
    Skip(source.pos);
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
    SeekToSearch(std::max(frame_start_ + 1, position() - std::min(position(), kKeptBehind)));
    holds_output_ = false;
    stage_ = Stage::kSearch;
  }

  /// Gives up the current frame, and throws BadData.
  [[noreturn]] void Abandon(Kind kind, std::string_view cause) {
    const BadData fault = Fault(Compression::kZstd, kind, cause);
    PrepareSearch();
    throw BadData(fault);
  }

  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  const uint64_t window_limit_ = kMaxZstdWindow.value();
  const bool keep_points_;
  Stage stage_ = Stage::kHeader;
  bool drained_ = false;       // The last read of the input gave nothing.
  uint64_t frame_start_ = 0;   // A file offset.
  size_t wanted_ = 0;          // The input that libzstd asks for next, or that is left to skip.
  bool holds_output_ = false;  // The last call filled its output, so libzstd may have more.
  uint64_t largest_window_ = 0;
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

std::unique_ptr<Decompressor> ZstdInput(std::unique_ptr<Input> input, const RestartPoint* from,
                                        bool keep_points) {
  return std::make_unique<Zstd>(std::move(input), from, keep_points);
}

}  // namespace recordmill
