#include "codecs/deflate.h"

#define ZLIB_CONST
#include <zlib.h>

#include <vector>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/threads.h"
#include "codecs/wrapping.h"
#include "io/output.h"

namespace recordmill {
namespace {

constexpr size_t kBlockSize = 512 * kKiB;
constexpr size_t kWindowSize = 32 * kKiB;

// Deflate blocks that end on a byte boundary and are not final, so that they can be joined.
Buffer DeflateBlock(Bytes history, Bytes block, int level) {
  z_stream stream{};
  if (deflateInit2(&stream, level, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
    Fail(Kind::kLimit, {}, "out of memory");
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> end(&stream, deflateEnd);
  if (!history.empty()) deflateSetDictionary(&stream, history.data(), history.size());
  Buffer out(deflateBound(&stream, block.size()) + 64);
  stream.next_in = block.data();
  stream.avail_in = block.size();
  stream.next_out = out.data();
  stream.avail_out = out.size();
  if (deflate(&stream, Z_SYNC_FLUSH) != Z_OK || stream.avail_out == 0) {
    Fail(Kind::kIo, {}, "zlib could not compress a block");
  }
  out.Resize(stream.total_out);
  return out;
}

// One deflate stream, made of blocks that are compressed side by side, each primed with the end
// of the one before.
class CompressedOutput final : public Output {
 public:
  CompressedOutput(std::unique_ptr<Output> out, bool gzip, int level)
      : out_(std::move(out)), gzip_(gzip), level_(level) {
    Start();
  }

  void Write(Bytes bytes) override {
    const size_t most = 2 * threads_ * kBlockSize;
    if (!started_ && !bytes.empty()) Start();
    while (!bytes.empty()) {
      const size_t taken = std::min(bytes.size(), history_ + most - input_.size());
      input_.Append(bytes.first(taken));
      bytes = bytes.subspan(taken);
      if (input_.size() == history_ + most) Compress();
    }
  }

  void Stage(Bytes content_trailer, bool last) override {
    std::string trailer;
    if (started_) {
      Compress();
      if (!content_trailer.empty()) {
        trailer = AsText(DeflateBlock({}, content_trailer, level_).bytes());
      }
      trailer.append("\3\0", 2);  // An empty, final block.
      const uint32_t checksum = ChecksumWith(content_trailer);
      AppendFixed(trailer, gzip_ ? checksum : __builtin_bswap32(checksum));
      if (gzip_) AppendFixed(trailer, static_cast<uint32_t>(size_ + content_trailer.size()));
    }
    if (last) input_ = Buffer();
    // Readers go on into a second gzip member, but TensorFlow stops after one zlib stream.
    // Content with a trailer stays one member too, since Python's tarfile streams only the first.
    if (gzip_ && content_trailer.empty()) {
      out_->Write(AsBytes(std::exchange(trailer, {})));
      started_ = false;
    }
    out_->Stage(AsBytes(trailer), last);
  }

  void Publish(const std::string& path) override { out_->Publish(path); }
  void Expect(const File* existing) override { out_->Expect(existing); }
  void Confirm() const override { out_->Confirm(); }

 private:
  void Start() {
    using namespace std::string_view_literals;
    out_->Write(AsBytes(gzip_ ? "\x1f\x8b\x08\0\0\0\0\0\0\xff"sv : "\x78\x9c"sv));
    checksum_ = gzip_ ? 0 : 1;
    size_ = history_ = 0;
    input_.Resize(0);
    started_ = true;
  }

  /// The checksum of all that has been compressed, followed by `more`.
  uint32_t ChecksumWith(Bytes more) const {
    if (more.empty()) return checksum_;  // Given a null pointer, zlib would start anew.
    return gzip_ ? Crc32(more, checksum_) : adler32_z(checksum_, more.data(), more.size());
  }

  void Compress() {
    const Bytes all = input_.bytes();
    const Bytes fresh = all.subspan(history_);
    if (fresh.empty()) return;
    std::vector<Buffer> blocks(CeilDiv(fresh.size(), kBlockSize));
    ParallelFor(blocks.size(), threads_, [&](size_t i) {
      const size_t start = history_ + i * kBlockSize;
      blocks[i] =
          DeflateBlock(all.first(start).last(std::min(start, kWindowSize)),
                       all.subspan(start, std::min(kBlockSize, all.size() - start)), level_);
    });
    for (const Buffer& block : blocks) out_->Write(block.bytes());
    checksum_ = ChecksumWith(fresh);
    size_ += fresh.size();
    history_ = std::min(all.size(), kWindowSize);
    std::memmove(input_.data(), all.last(history_).data(), history_);
    input_.Resize(history_);
  }

  std::unique_ptr<Output> out_;
  bool gzip_;
  int level_;
  int threads_ = std::min(AvailableCores(), 64);
  bool started_ = false;
  Buffer input_;  // `history_` bytes that are compressed already, then fresh ones.
  size_t history_ = 0;
  uint32_t checksum_ = 0;
  uint64_t size_ = 0;
};

class MemoryOutput final : public Output {
 public:
  explicit MemoryOutput(Buffer& bytes) : bytes_(bytes) {}
  void Write(Bytes bytes) override { bytes_.Append(bytes); }
  void Stage(Bytes /*trailer*/, bool /*last*/) override {}
  void Publish(const std::string& /*path*/) override {}

 private:
  Buffer& bytes_;
};

}  // namespace

std::unique_ptr<Output> DeflateOutput(std::unique_ptr<Output> out, bool gzip, int level) {
  if (level < 0 || level > 9) WrongCall("the compression level must be 0 to 9, not {}", level);
  return std::make_unique<CompressedOutput>(std::move(out), gzip, level);
}

Buffer GzipMember(Bytes bytes, int level) {
  Buffer member;
  const auto out = Compressed(std::make_unique<MemoryOutput>(member), Wrapping::kGzip, level);
  out->Write(bytes);
  out->Stage({}, true);
  return member;
}

}  // namespace recordmill
