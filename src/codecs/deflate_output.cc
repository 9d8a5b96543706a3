#include "codecs/deflate_output.h"

#define ZLIB_CONST
#include <zlib.h>

#include <vector>

#include "base/buffer.h"
#include "base/checksum.h"
#include "base/fail.h"
#include "base/threads.h"
#include "codecs/deflate_decoder.h"

namespace recordmill {
namespace {

constexpr size_t kBlockSize = 512 * kKiB;

/// Compresses `block` into deflate data that ends on a byte boundary and is not marked as final, so
/// that such pieces can be joined. `history` is the content just before it.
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

/// Writes one deflate stream, whose blocks are compressed in parallel. Each block may refer to the
/// end of the one before it, so little compression is lost.
class DeflateOutput final : public Output {
 public:
  DeflateOutput(std::unique_ptr<Output> out, bool gzip, int level)
      : out_(std::move(out)), gzip_(gzip), level_(level) {
    if (level < 0 || level > 9) WrongCall("the compression level must be 0 to 9, not {}", level);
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
    // Readers go on into a second gzip member, but TensorFlow stops after one zlib stream. So
    // a gzip member ends here, while a zlib stream gets a trailer that later bytes replace.
    // Content with a trailer stays one member too, since Python's tarfile streams only the first.
    if (gzip_ && content_trailer.empty()) {
      out_->Write(AsBytes(trailer));
      trailer.clear();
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
    size_ = 0;
    history_ = 0;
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
          DeflateBlock(all.first(start).last(std::min(start, kDeflateHistory)),
                       all.subspan(start, std::min(kBlockSize, all.size() - start)), level_);
    });
    for (const Buffer& block : blocks) out_->Write(block.bytes());
    checksum_ = ChecksumWith(fresh);
    size_ += fresh.size();
    history_ = std::min(all.size(), kDeflateHistory);
    std::memmove(input_.data(), all.last(history_).data(), history_);
    input_.Resize(history_);
  }

  std::unique_ptr<Output> out_;
  bool gzip_;
  int level_;
  int threads_ = std::min(AvailableCores(), 64);
  bool started_ = false;  // Whether a member has its header and not yet its trailer.
  Buffer input_;          // `history_` bytes that are compressed already, then fresh ones.
  size_t history_ = 0;
  uint32_t checksum_ = 0;  // This and the size cover what the member has compressed so far.
  uint64_t size_ = 0;
};

}  // namespace

std::unique_ptr<Output> GzipOutput(std::unique_ptr<Output> out, int level) {
  return std::make_unique<DeflateOutput>(std::move(out), true, level);
}

std::unique_ptr<Output> ZlibOutput(std::unique_ptr<Output> out, int level) {
  return std::make_unique<DeflateOutput>(std::move(out), false, level);
}

}  // namespace recordmill
