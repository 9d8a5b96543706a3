#include "codecs/arrow_codecs.h"

#include <arrow/util/compression.h>

#include "base/limits.h"
#include "base/status.h"
#include "codecs/buffered_decompressor.h"

namespace recordmill {
namespace {

std::unique_ptr<arrow::util::Codec> ArrowCodec(arrow::Compression::type type) {
  return Unwrap(arrow::util::Codec::Create(type));
}

bool DecompressExactly(arrow::Compression::type type, Bytes block, std::span<uint8_t> out) {
  const arrow::Result<int64_t> size =
      ArrowCodec(type)->Decompress(std::ssize(block), block.data(), std::ssize(out), out.data());
  return size.ok() && *size == std::ssize(out);
}

/// A decompressor whose only restart point is the file's start.
class FromStart : public BufferedDecompressor {
 protected:
  FromStart(std::unique_ptr<Input> input, Compression compression)
      : BufferedDecompressor(std::move(input), nullptr, 0), compression_(compression) {
    points_.emplace_back();
  }

  /// There is no way to find a later stream, so the input ends here.
  [[noreturn]] void Abandon(Kind kind, std::string_view cause) {
    abandoned_ = true;
    throw Fault(compression_, kind, cause);
  }
  bool abandoned() const { return abandoned_; }

 private:
  Compression compression_;
  bool abandoned_ = false;
};

class Streamed final : public FromStart {
 public:
  Streamed(std::unique_ptr<Input> input, Compression compression, arrow::Compression::type type)
      : FromStart(std::move(input), compression),
        decoder_(Unwrap(ArrowCodec(type)->MakeDecompressor())) {}

  std::optional<size_t> Read(std::span<uint8_t> out) override {
    while (!abandoned()) {
      // The decoder may still hold output when it has used all its input, so it is asked first.
      const uint64_t before = position();
      if (const size_t size = Decode(out); size > 0) return size;
      if (!unread().empty()) {
        if (position() == before) Abandon(Kind::kCorrupt, "stream is broken");
      } else if (!input_ended()) {
        if (!Refill()) return std::nullopt;
      } else if (finished_) {
        break;
      } else {
        Abandon(Kind::kTruncated, kCutShort);
      }
    }
    return 0;
  }

  /// Both codecs need about this much at the settings that writers use by default.
  uint64_t history() const override { return 4 * kMiB; }

 private:
  size_t Decode(std::span<uint8_t> out) {
    if (finished_) {
      if (unread().empty()) return 0;
      Check(decoder_->Reset());  // Streams may lie end to end.
    }
    const auto step =
        decoder_->Decompress(std::ssize(unread()), unread().data(), std::ssize(out), out.data());
    if (!step.ok()) Abandon(Kind::kCorrupt, "stream is broken");
    Skip(step->bytes_read);
    finished_ = decoder_->IsFinished();
    return step->bytes_written;
  }

  std::shared_ptr<arrow::util::Decompressor> decoder_;
  bool finished_ = false;  // Whether the decoder is at the end of a stream.
};

class Snappy final : public FromStart {
 public:
  explicit Snappy(std::unique_ptr<Input> input)
      : FromStart(std::move(input), Compression::kSnappy) {}

  std::optional<size_t> Read(std::span<uint8_t> out) override {
    while (!input_ended()) {
      if (!Refill()) return std::nullopt;
    }
    if (!std::exchange(tried_, true)) Decode();
    const size_t size = std::min(out.size(), content_.size() - produced_);
    std::copy_n(content_.data() + produced_, size, out.data());
    produced_ += size;
    return size;
  }

  /// The content, and at most as much again for the compressed bytes.
  uint64_t history() const override { return std::max<uint64_t>(2 * content_.size(), kKiB); }

 private:
  void Decode() {
    constexpr std::string_view kCause = "block is broken or cut short";
    const Bytes block = unread();
    const uint64_t size = ByteReader(block).Varint();
    if (size > block.size() * kBestSnappyRatio) Abandon(Kind::kCorrupt, kCause);
    kMaxRecordBytes.Check("a decompressed Snappy block", size);
    Buffer content(size);
    if (!DecompressSnappyExactly(block, {content.data(), size})) Abandon(Kind::kCorrupt, kCause);
    Skip(block.size());
    content_ = std::move(content);
  }

  bool tried_ = false;
  Buffer content_;  // Empty unless Decode() has succeeded.
};

}  // namespace

std::unique_ptr<Decompressor> BrotliInput(std::unique_ptr<Input> input,
                                          const RestartPoint* /*from*/, bool /*keep_points*/) {
  return std::make_unique<Streamed>(std::move(input), Compression::kBrotli,
                                    arrow::Compression::BROTLI);
}

std::unique_ptr<Decompressor> Bzip2Input(std::unique_ptr<Input> input, const RestartPoint* /*from*/,
                                         bool /*keep_points*/) {
  return std::make_unique<Streamed>(std::move(input), Compression::kBzip2, arrow::Compression::BZ2);
}

std::unique_ptr<Decompressor> SnappyInput(std::unique_ptr<Input> input,
                                          const RestartPoint* /*from*/, bool /*keep_points*/) {
  return std::make_unique<Snappy>(std::move(input));
}

bool DecompressBrotliExactly(Bytes block, std::span<uint8_t> out) {
  return DecompressExactly(arrow::Compression::BROTLI, block, out);
}

bool DecompressSnappyExactly(Bytes block, std::span<uint8_t> out) {
  return DecompressExactly(arrow::Compression::SNAPPY, block, out);
}

}  // namespace recordmill
