#include "codecs/buffered_decompressor.h"

#include <cassert>

namespace recordmill {

BufferedDecompressor::BufferedDecompressor(std::unique_ptr<Input> input, const RestartPoint* from,
                                           size_t kept_behind)
    : produced_(from != nullptr ? from->offset() : 0),
      input_(std::move(input)),
      kept_behind_(kept_behind),
      buffer_start_(from != nullptr ? from->file_offset() : 0) {}

void BufferedDecompressor::Release(uint64_t offset) {
  while (points_.size() > 1 && points_[1].offset() <= offset) points_.pop_front();
}

const RestartPoint& BufferedDecompressor::PointBefore(uint64_t offset) {
  Release(offset);
  assert(!points_.empty());
  return points_.front();
}

bool BufferedDecompressor::Refill() {
  constexpr size_t kReadSize = 256 * kKiB;
  CheckInterrupt();
  if (used_ > 2 * kept_behind_) {
    const size_t dropped = used_ - kept_behind_;
    std::memmove(buffer_.data(), buffer_.data() + dropped, buffer_.size() - dropped);
    buffer_.Resize(buffer_.size() - dropped);
    buffer_start_ += dropped;
    used_ -= dropped;
  }
  const size_t wanted = std::clamp<uint64_t>(input_->Remaining().value_or(kReadSize), 1, kReadSize);
  const std::optional<size_t> got = input_->Read({buffer_.Room(wanted), wanted});
  buffer_.Advance(got.value_or(0));
  input_ended_ = got == 0;
  return got.has_value();
}

void BufferedDecompressor::Skip(size_t size) {
  assert(size <= unread().size());
  used_ += size;
}

void BufferedDecompressor::Seek(uint64_t offset) {
  used_ = std::clamp(offset, buffer_start_, buffer_start_ + buffer_.size()) - buffer_start_;
}

void BufferedDecompressor::SeekToSearch(uint64_t offset) {
  furthest_before_search_ = consumed();
  Seek(offset);
}

void BufferedDecompressor::SkipPadding() {
  // A file that starts with zeros is not padded, but damaged.
  while (position() > 0 && !unread().empty() && unread()[0] == 0) ++used_;
}

bool BufferedDecompressor::SkipTo(std::string_view magic) {
  const std::string_view text = AsText(unread());
  const size_t found = text.find(magic);
  if (found == std::string_view::npos) {
    // The last bytes may be the beginning of the magic.
    Skip(text.size() - std::min(text.size(), magic.size() - 1));
    return false;
  }
  Skip(found);
  return true;
}

BadData BufferedDecompressor::Fault(Compression compression, Kind kind,
                                    std::string_view cause) const {
  return {kind, fmt::format("the {} {} (near byte {} of the file)", CompressionName(compression),
                            cause, position())};
}

}  // namespace recordmill
