#include "codecs/inflater.h"

#include <isa-l/igzip_lib.h>

#include "base/checksum.h"

namespace recordmill {
namespace {

constexpr size_t kPointSpacing = 128 * kKiB;
// Broken data can be inflated for a while before it is noticed, even past its member's end, so the
// search for the next member starts this far back.
constexpr size_t kKeptBehind = 64 * kKiB;
constexpr size_t kLongestHeader = kMiB;

constexpr std::string_view kGzipMagic = "\x1f\x8b\x08";

/// Returns nullopt if the header is not all there. The layout is that of RFC 1952, section 2.3.
std::optional<size_t> GzipHeaderSize(Bytes bytes) {
  enum Flag { kHeaderCrc = 2, kExtra = 4, kName = 8, kComment = 16 };
  const int flags = bytes[3];
  size_t size = 10;
  if ((flags & kExtra) != 0) {
    if (bytes.size() < size + 2) return std::nullopt;
    size += 2 + Load<uint16_t>(&bytes[size]);
  }
  for (const Flag text : {kName, kComment}) {
    if ((flags & text) == 0) continue;
    const size_t terminator = AsText(bytes).find('\0', size);
    if (terminator == std::string_view::npos) return std::nullopt;
    size = terminator + 1;
  }
  if ((flags & kHeaderCrc) != 0) size += 2;
  return size <= bytes.size() ? std::optional(size) : std::nullopt;
}

}  // namespace

bool IsGzipHeader(Bytes bytes) {
  constexpr int kReservedFlags = 0xE0;
  if (!AsText(bytes).starts_with(kGzipMagic)) return false;
  return bytes.size() < 4 || (bytes[3] & kReservedFlags) == 0;
}

// See RFC 1950, section 2.2.
bool IsZlibHeader(Bytes bytes) {
  if (bytes.size() < 2) return false;
  const bool is_deflate = (bytes[0] & 0x8F) == 8;
  const bool needs_dictionary = (bytes[1] & 0x20) != 0;
  return is_deflate && !needs_dictionary && (bytes[0] * 256 + bytes[1]) % 31 == 0;
}

std::unique_ptr<Decompressor> GzipInput(std::unique_ptr<Input> input, const RestartPoint* from,
                                        bool keep_points) {
  return std::make_unique<Inflater>(std::move(input), Compression::kGzip, from, keep_points);
}

std::unique_ptr<Decompressor> ZlibInput(std::unique_ptr<Input> input, const RestartPoint* from,
                                        bool keep_points) {
  return std::make_unique<Inflater>(std::move(input), Compression::kZlib, from, keep_points);
}

Inflater::Inflater(std::unique_ptr<Input> input, Compression compression, const RestartPoint* from,
                   bool keep_points, std::unique_ptr<DeflateDecoder> decoder)
    : BufferedDecompressor(std::move(input), from, kKeptBehind),
      compression_(compression),
      keep_points_(keep_points),
      decoder_(std::move(decoder)),
      member_start_(position()) {
  if (from != nullptr) resume_at_ = *from;
}

std::optional<size_t> Inflater::Read(std::span<uint8_t> out) {
  while (true) {
    bool has_input = true;
    switch (stage_) {
      case Stage::kHeader:
        has_input = ReadHeader();
        break;
      case Stage::kBody:
        if (const size_t size = Inflate(out); size > 0) return size;
        has_input = stage_ != Stage::kBody || !unread().empty();
        break;
      case Stage::kTrailer:
        has_input = ReadTrailer();
        break;
      case Stage::kSearch:
        has_input = FindMember();
        break;
      case Stage::kEnd:
        return 0;
    }
    if (has_input) continue;
    if (!input_ended()) {
      if (!Refill()) return std::nullopt;
    } else if (stage_ == Stage::kSearch || (stage_ == Stage::kHeader && unread().empty())) {
      stage_ = Stage::kEnd;
    } else {
      Abandon(Kind::kTruncated, kCutShort);
    }
  }
}

bool Inflater::ReadHeader() {
  if (resume_at_) {
    if (unread().empty()) return false;
    StartBlock(static_cast<int>(resume_at_->file_bit_ % 8), AsBytes(resume_at_->history_));
    resume_at_.reset();
    return true;
  }
  SkipPadding();
  member_start_ = position();
  if (unread().size() < (is_gzip() ? 4U : 2U)) return false;
  if (!CodecOf(compression_).is_header(unread())) {
    Abandon(Kind::kCorrupt, "stream has no header where a member should start");
  }
  const std::optional<size_t> size = is_gzip() ? GzipHeaderSize(unread()) : 2;
  if (!size && unread().size() > kLongestHeader) Abandon(Kind::kCorrupt, "header has no end");
  if (!size) return false;
  Skip(*size);
  checksum_ = is_gzip() ? 0 : 1;  // The CRC-32 and the Adler-32 of no bytes.
  member_size_ = 0;
  history_.clear();
  decoder_->ForgetOutput();
  StartBlock(0, {});
  return true;
}

void Inflater::StartBlock(int first_bit, Bytes history) {
  if (keep_points_) {
    RestartPoint& point = points_.emplace_back(position(), produced_);
    point.file_bit_ += first_bit;
    point.history_ = AsText(history);
  }
  if (first_bit == 0) {
    decoder_->Start(history, 0, 0);
  } else {
    decoder_->Start(history, unread()[0] >> first_bit, 8 - first_bit);
    Skip(1);
  }
  stage_ = Stage::kBody;
}

size_t Inflater::Inflate(std::span<uint8_t> out) {
  using Stop = DeflateDecoder::Stop;
  // A point can be asked for only between two calls, so the calls must not be too long.
  if (keep_points_) out = out.first(std::min(out.size(), kPointSpacing));
  const bool point_is_due =
      keep_points_ && produced_ - points_.back().offset() >= kPointSpacing / 2;
  const DeflateDecoder::Step step = decoder_->Decode(unread(), out, point_is_due);
  Skip(step.read);
  NoteOutput(out.first(step.written));

  if (step.stop == Stop::kBroken) Abandon(Kind::kCorrupt, "stream holds broken deflate data");
  const uint64_t end_bit = position() * 8 - step.unused_bits;
  if (step.stop == Stop::kStreamEnd) {
    Seek(CeilDiv<uint64_t>(end_bit, 8));
    stage_ = Stage::kTrailer;
  } else if (step.stop == Stop::kBlockEnd) {
    Seek(end_bit / 8);
    StartBlock(static_cast<int>(end_bit % 8), AsBytes(history_));
    // The bits that the decoder has just been given may yield output without any more input.
    if (step.written == 0) return Inflate(out);
  }
  return step.written;
}

void Inflater::NoteOutput(Bytes output) {
  produced_ += output.size();
  member_size_ += output.size();
  if (checksum_) {
    checksum_ = is_gzip() ? Crc32(output, *checksum_)
                          : isal_adler32(*checksum_, output.data(), output.size());
  }
  if (!keep_points_) return;
  const Bytes added = output.last(std::min(output.size(), kDeflateHistory));
  const size_t kept = std::min(history_.size(), kDeflateHistory - added.size());
  history_.erase(0, history_.size() - kept);
  history_ += AsText(added);
}

bool Inflater::ReadTrailer() {
  // gzip ends in a CRC-32 and the size modulo 2^32. zlib ends in a big-endian Adler-32.
  const size_t size = is_gzip() ? 8 : 4;
  if (unread().size() < size) return false;
  const auto stated = Load<uint32_t>(unread().data());
  const bool sound =
      is_gzip() ? stated == checksum_ && Load<uint32_t>(&unread()[4]) == uint32_t(member_size_)
                : __builtin_bswap32(stated) == checksum_;
  if (checksum_ && !sound) Abandon(Kind::kCorrupt, "member's checksum or size does not match");
  Skip(size);
  stage_ = Stage::kHeader;
  return true;
}

void Inflater::Abandon(Kind kind, std::string_view cause) {
  const BadData fault = Fault(compression_, kind, cause);
  SeekToSearch(member_start_ + 1);
  resume_at_.reset();
  // Two bytes are too weak a mark to find a zlib stream by.
  stage_ = is_gzip() ? Stage::kSearch : Stage::kEnd;
  throw BadData(fault);
}

bool Inflater::FindMember() {
  while (SkipTo(kGzipMagic)) {
    if (IsGzipHeader(unread())) {
      stage_ = Stage::kHeader;
      return true;
    }
    Skip(1);
  }
  return false;
}

}  // namespace recordmill
