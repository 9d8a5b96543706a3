#include "codecs/arrow_codecs.h"

#include <arrow/util/compression.h>

#include "base/limits.h"
#include "base/status.h"

namespace recordmill {
namespace {

constexpr size_t kReadSize = 256 * kKiB;

std::unique_ptr<arrow::util::Codec> ArrowCodec(arrow::Compression::type type) {
  return Unwrap(arrow::util::Codec::Create(type));
}

bool DecompressExactly(arrow::Compression::type type, Bytes block, std::span<uint8_t> out) {
  const arrow::Result<int64_t> size =
      ArrowCodec(type)->Decompress(std::ssize(block), block.data(), std::ssize(out), out.data());
  return size.ok() && *size == std::ssize(out);
}

/// What the two kinds of decompressor below have in common.
class FromStart : public Decompressor {
 public:
  FromStart(std::unique_ptr<Input> input, std::string_view name)
      : input_(std::move(input)), name_(name) {}

  void Wait() override { input_->Wait(); }
  const RestartPoint& PointBefore(uint64_t /*offset*/) override { return start_; }
  uint64_t consumed() const override { return consumed_; }

 protected:
  /// Appends compressed bytes to `stored`, and returns what Input::Read() did.
  std::optional<size_t> Fetch(Buffer& stored) {
    CheckInterrupt();
    const std::optional<size_t> got = input_->Read({stored.Room(kReadSize), kReadSize});
    stored.Advance(got.value_or(0));
    consumed_ += got.value_or(0);
    return got;
  }

  /// There is no way to find a later stream, so the input ends here.
  [[noreturn]] void Abandon(Kind kind, std::string_view cause) {
    abandoned_ = true;
    throw BadData(kind, fmt::format("the {} data {}", name_, cause));
  }
  bool abandoned() const { return abandoned_; }

 private:
  std::unique_ptr<Input> input_;
  std::string_view name_;
  const RestartPoint start_;
  uint64_t consumed_ = 0;
  bool abandoned_ = false;
};

class Streamed final : public FromStart {
 public:
  Streamed(std::unique_ptr<Input> input, std::string_view name, arrow::Compression::type type)
      : FromStart(std::move(input), name),
        decoder_(Unwrap(ArrowCodec(type)->MakeDecompressor())) {}

  std::optional<size_t> Read(std::span<uint8_t> out) override {
    while (!abandoned()) {
      // The decoder may still hold output when it has used all its input, so it is asked first.
      const size_t used_before = used_;
      if (const size_t size = Decode(out); size > 0) return size;
      if (used_ < stored_.size()) {
        if (used_ == used_before) Abandon(Kind::kCorrupt, "is broken");
        continue;
      }
      stored_.Resize(0);
      used_ = 0;
      const std::optional<size_t> got = Fetch(stored_);
      if (!got) return std::nullopt;
      if (*got > 0) continue;
      if (finished_) return 0;
      Abandon(Kind::kTruncated, "stops before its end: the file is cut short or unfinished");
    }
    return 0;
  }

  /// Both codecs need about this much at the settings that writers use by default.
  uint64_t history() const override { return 4 * kMiB; }

 private:
  size_t Decode(std::span<uint8_t> out) {
    const Bytes unread = stored_.bytes().subspan(used_);
    if (finished_) {
      if (unread.empty()) return 0;
      Check(decoder_->Reset());  // Streams may lie end to end.
    }
    const auto step =
        decoder_->Decompress(std::ssize(unread), unread.data(), std::ssize(out), out.data());
    if (!step.ok()) Abandon(Kind::kCorrupt, "is broken");
    used_ += step->bytes_read;
    finished_ = decoder_->IsFinished();
    return step->bytes_written;
  }

  std::shared_ptr<arrow::util::Decompressor> decoder_;
  bool finished_ = false;  // Whether the decoder is at the end of a stream.
  Buffer stored_{0};
  size_t used_ = 0;  // Of stored_.
};

class Snappy final : public FromStart {
 public:
  explicit Snappy(std::unique_ptr<Input> input) : FromStart(std::move(input), "Snappy") {}

  std::optional<size_t> Read(std::span<uint8_t> out) override {
    while (!decoded_ && !abandoned()) {
      const std::optional<size_t> got = Fetch(stored_);
      if (!got) return std::nullopt;
      if (*got == 0) Decode();
    }
    const size_t size = std::min(out.size(), content_.size() - delivered_);
    std::copy_n(content_.data() + delivered_, size, out.data());
    delivered_ += size;
    return size;
  }

  uint64_t history() const override { return std::max<uint64_t>(content_.size(), kKiB); }

 private:
  void Decode() {
    decoded_ = true;
    const Buffer stored = std::move(stored_);
    const uint64_t size = ByteReader(stored.bytes()).Varint();
    if (size > stored.size() * kBestSnappyRatio) Abandon(Kind::kCorrupt, "is broken or cut short");
    kMaxRecordBytes.Check("a decompressed Snappy block", size);
    Buffer content(size);
    if (!DecompressSnappyExactly(stored.bytes(), {content.data(), size})) {
      Abandon(Kind::kCorrupt, "is broken or cut short");
    }
    content_ = std::move(content);
  }

  Buffer stored_;
  bool decoded_ = false;
  Buffer content_;
  size_t delivered_ = 0;  // Of content_.
};

}  // namespace

std::unique_ptr<Decompressor> BrotliInput(std::unique_ptr<Input> input,
                                          const RestartPoint* /*from*/, bool /*keep_points*/) {
  return std::make_unique<Streamed>(std::move(input), "Brotli", arrow::Compression::BROTLI);
}

std::unique_ptr<Decompressor> Bzip2Input(std::unique_ptr<Input> input, const RestartPoint* /*from*/,
                                         bool /*keep_points*/) {
  return std::make_unique<Streamed>(std::move(input), "bzip2", arrow::Compression::BZ2);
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
