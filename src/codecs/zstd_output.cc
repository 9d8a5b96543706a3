#include "codecs/zstd_output.h"

#include <zstd.h>

#include <vector>

#include "base/buffer.h"
#include "base/fail.h"
#include "base/threads.h"

namespace recordmill {
namespace {

constexpr size_t kFrameSize = kMiB;

Buffer CompressFrame(Bytes content, int level) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                   ZSTD_freeCCtx);
  if (!context) Fail(Kind::kLimit, {}, "out of memory");
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  Buffer frame(ZSTD_compressBound(content.size()));
  const size_t size =
      ZSTD_compress2(context.get(), frame.data(), frame.size(), content.data(), content.size());
  if (ZSTD_isError(size) != 0) {
    Fail(Kind::kIo, {}, "zstd could not compress a frame: {}", ZSTD_getErrorName(size));
  }
  frame.Resize(size);
  return frame;
}

class ZstdFrames final : public Output {
 public:
  ZstdFrames(std::unique_ptr<Output> out, int level) : out_(std::move(out)), level_(level) {}

  void Write(Bytes bytes) override {
    const size_t most = 2 * kFrameSize * threads_;
    while (!bytes.empty()) {
      const Bytes taken = bytes.first(std::min(bytes.size(), most - pending_.size()));
      pending_.Append(taken);
      bytes = bytes.subspan(taken.size());
      if (pending_.size() == most) Compress();
    }
  }

  void Stage(Bytes trailer, bool last) override {
    // A file with no content still needs one frame to be zstd.
    if (pending_.size() > 0 || !has_frame_) Compress();
    if (last) pending_ = Buffer();
    const Buffer trailer_frame = trailer.empty() ? Buffer() : CompressFrame(trailer, level_);
    out_->Stage(trailer_frame.bytes(), last);
  }

  void Expect(const File* existing) override { out_->Expect(existing); }
  void Publish(const std::string& path) override { out_->Publish(path); }
  void Confirm() const override { out_->Confirm(); }

 private:
  void Compress() {
    const Bytes all = pending_.bytes();
    std::vector<Buffer> frames(std::max<size_t>(CeilDiv(all.size(), kFrameSize), 1));
    ParallelFor(frames.size(), threads_, [&](size_t i) {
      const Bytes rest = all.subspan(i * kFrameSize);
      frames[i] = CompressFrame(rest.first(std::min(rest.size(), kFrameSize)), level_);
    });
    for (const Buffer& frame : frames) out_->Write(frame.bytes());
    pending_.Resize(0);
    has_frame_ = true;
  }

  std::unique_ptr<Output> out_;
  int level_;
  int threads_ = std::min(AvailableCores(), 64);
  Buffer pending_;
  bool has_frame_ = false;
};

}  // namespace

std::unique_ptr<Output> ZstdOutput(std::unique_ptr<Output> out, int level) {
  return std::make_unique<ZstdFrames>(std::move(out), level);
}

}  // namespace recordmill
