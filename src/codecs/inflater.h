#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "base/buffer.h"
#include "base/fail.h"
#include "codecs/decompressor.h"

struct inflate_state;

namespace recordmill {

bool IsGzipHeader(Bytes bytes);
bool IsZlibHeader(Bytes bytes);

/// Inflates gzip or zlib members laid end to end, and checks their trailers. After it has thrown
/// BadData it goes on with the next gzip member that it can find.
class Inflater final : public Decompressor {
 public:
  Inflater(std::unique_ptr<Input> input, Compression compression, bool keep_points = false);
  /// `input` starts at byte from.bit / 8. The first member's trailer cannot be checked.
  Inflater(std::unique_ptr<Input> input, Compression compression, const RestartPoint& from);
  ~Inflater() override;

  std::optional<size_t> Read(std::span<uint8_t> out) override;
  void Wait() override { input_->Wait(); }
  void Release(uint64_t offset) override;

  /// Points lie about 128 KiB apart, or a deflate block where that is more.
  const RestartPoint& PointBefore(uint64_t offset) override;
  uint64_t consumed() const override { return std::max(position(), abandoned_at_); }

 private:
  enum class Stage { kHeader, kBody, kBroken, kTrailer, kSearch, kEnd };

  Bytes unread() const { return stored_.bytes().subspan(at_); }
  uint64_t position() const { return base_ + at_; }
  bool Refill();
  // Each of these returns false for want of input.
  bool ReadHeader();
  bool ReadTrailer();
  bool FindMember();
  size_t Inflate(std::span<uint8_t> out);
  size_t DrainBroken(std::span<uint8_t> out);
  void StartBlock(int first_bit, Bytes window);
  void Account(Bytes output);
  [[noreturn]] void Abandon(Kind kind, std::string_view cause);

  std::unique_ptr<Input> input_;
  Compression compression_;
  std::unique_ptr<inflate_state> state_;
  Stage stage_ = Stage::kHeader;

  Buffer stored_;      // Compressed bytes: some already used, then those from at_ on.
  uint64_t base_ = 0;  // Where stored_ starts in the file.
  size_t at_ = 0;
  uint64_t abandoned_at_ = 0;  // The furthest position that a search has gone back from.
  bool input_ended_ = false;

  uint64_t produced_ = 0;
  uint64_t member_start_ = 0;  // In the file.
  uint64_t member_size_ = 0;   // Inflated.
  std::optional<uint32_t> checksum_;
  std::optional<RestartPoint> resume_;

  bool keep_points_ = false;
  bool stopping_at_block_end_ = false;
  std::string window_;
  std::deque<RestartPoint> points_;
};

/// A bare deflate stream, quickly made, and its inverse, which throws BadData.
std::string DeflateQuickly(Bytes bytes);
std::string InflateExactly(Bytes deflated, size_t size);

/// Appends all that `compressed` holds. Throws BadData, past the largest record too.
void InflateAll(Bytes compressed, Compression compression, Buffer& out);

}  // namespace recordmill
