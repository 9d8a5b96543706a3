#include "codecs/inflater.h"

#include <isa-l/igzip_lib.h>

#include "base/checksum.h"
#include "base/limits.h"

namespace recordmill {
namespace {

constexpr size_t kWindowSize = 32 * kKiB;
constexpr size_t kPointSpacing = 128 * kKiB;
constexpr size_t kReadSize = 256 * kKiB;
// Broken data can be inflated for a while before it is noticed, even past its member's end, so the
// search for the next member starts this far back.
constexpr size_t kKeptBehind = 64 * kKiB;
constexpr size_t kLongestHeader = kMiB;

constexpr std::string_view kGzipMagic = "\x1f\x8b\x08";

/// Nullopt if the header is not all there.
std::optional<size_t> GzipHeaderSize(Bytes bytes) {
  constexpr int kHeaderCrc = 2, kExtra = 4, kName = 8, kComment = 16;
  const int flags = bytes[3];
  size_t size = 10;
  if ((flags & kExtra) != 0) {
    if (bytes.size() < size + 2) return std::nullopt;
    size += 2 + Load<uint16_t>(&bytes[size]);
  }
  for (const int text : {kName, kComment}) {
    if ((flags & text) == 0) continue;
    size = AsText(bytes).find('\0', size) + 1;
    if (size == 0) return std::nullopt;
  }
  if ((flags & kHeaderCrc) != 0) size += 2;
  return size <= bytes.size() ? std::optional(size) : std::nullopt;
}

}  // namespace

bool IsGzipHeader(Bytes bytes) {
  return AsText(bytes).starts_with(kGzipMagic) && (bytes.size() < 4 || (bytes[3] & 0xE0) == 0);
}

bool IsZlibHeader(Bytes bytes) {
  return bytes.size() >= 2 && (bytes[0] & 0x8F) == 8 && (bytes[1] & 0x20) == 0 &&
         (bytes[0] * 256 + bytes[1]) % 31 == 0;
}

Inflater::Inflater(std::unique_ptr<Input> input, Compression compression, bool keep_points)
    : input_(std::move(input)),
      compression_(compression),
      state_(std::make_unique_for_overwrite<inflate_state>()),
      keep_points_(keep_points) {}

Inflater::Inflater(std::unique_ptr<Input> input, Compression compression, const RestartPoint& from)
    : Inflater(std::move(input), compression) {
  base_ = member_start_ = from.bit / 8;
  produced_ = from.offset;
  resume_ = from;
}

Inflater::~Inflater() = default;

std::optional<size_t> Inflater::Read(std::span<uint8_t> out) {
  while (true) {
    bool fed = true;
    switch (stage_) {
      case Stage::kHeader:
        fed = ReadHeader();
        break;
      case Stage::kBody:
        if (const size_t size = Inflate(out); size > 0) return size;
        fed = stage_ != Stage::kBody || !unread().empty();
        break;
      case Stage::kBroken:
        return DrainBroken(out);
      case Stage::kTrailer:
        fed = ReadTrailer();
        break;
      case Stage::kSearch:
        fed = FindMember();
        break;
      case Stage::kEnd:
        return 0;
    }
    if (fed) continue;
    if (!input_ended_) {
      if (!Refill()) return std::nullopt;
    } else if (stage_ == Stage::kSearch || (stage_ == Stage::kHeader && unread().empty())) {
      stage_ = Stage::kEnd;
    } else {
      Abandon(Kind::kTruncated, "stream stops before its end: the file is cut short or unfinished");
    }
  }
}

bool Inflater::Refill() {
  CheckInterrupt();
  if (at_ > 2 * kKeptBehind) {
    const size_t dropped = at_ - kKeptBehind;
    std::memmove(stored_.data(), stored_.data() + dropped, stored_.size() - dropped);
    stored_.Resize(stored_.size() - dropped);
    base_ += dropped;
    at_ -= dropped;
  }
  const size_t wanted = std::clamp<uint64_t>(input_->Remaining().value_or(kReadSize), 1, kReadSize);
  const std::optional<size_t> got = input_->Read({stored_.Room(wanted), wanted});
  stored_.Advance(got.value_or(0));
  input_ended_ = got == 0;
  return got.has_value();
}

bool Inflater::ReadHeader() {
  // On broken data ISA-L can hand out bytes of this buffer that it never wrote. Left as they are,
  // those could be whole records of the member before.
  std::memset(state_->tmp_out_buffer, 0, sizeof(state_->tmp_out_buffer));
  if (resume_) {
    if (unread().empty()) return false;
    StartBlock(static_cast<int>(resume_->bit % 8), AsBytes(resume_->window));
    resume_.reset();
    return true;
  }
  // Tape archives and some copies pad a file's end with zeros.
  while (position() > 0 && !unread().empty() && unread()[0] == 0) ++at_;
  const bool gzip = compression_ == Compression::kGzip;
  member_start_ = position();
  if (unread().size() < (gzip ? 4U : 2U)) return false;
  if (!(gzip ? IsGzipHeader(unread()) : IsZlibHeader(unread()))) {
    Abandon(Kind::kCorrupt, "stream has no header where a member should start");
  }
  const std::optional<size_t> size = gzip ? GzipHeaderSize(unread()) : 2;
  if (!size && unread().size() > kLongestHeader) Abandon(Kind::kCorrupt, "header has no end");
  if (!size) return false;
  at_ += *size;
  checksum_ = gzip ? 0 : 1;
  member_size_ = 0;
  window_.clear();
  StartBlock(0, {});
  return true;
}

void Inflater::StartBlock(int first_bit, Bytes window) {
  if (keep_points_) points_.push_back({position() * 8 + first_bit, produced_, window_});
  isal_inflate_init(state_.get());
  if (!window.empty()) {
    isal_inflate_set_dict(state_.get(), const_cast<uint8_t*>(window.data()), window.size());
  }
  if (first_bit != 0) {
    state_->read_in = stored_.data()[at_++] >> first_bit;
    state_->read_in_length = 8 - first_bit;
  }
  stopping_at_block_end_ = false;
  stage_ = Stage::kBody;
}

size_t Inflater::Inflate(std::span<uint8_t> out) {
  inflate_state& state = *state_;
  size_t most = kGiB;
  if (keep_points_) {
    most = kPointSpacing;
    // ISA-L cannot be asked to stop between blocks, but it stops after one that it takes for the
    // last. A test holds these stops against zlib's.
    const bool in_block =
        state.block_state == ISAL_BLOCK_CODED || state.block_state == ISAL_BLOCK_TYPE0;
    if (in_block && state.bfinal == 0 && produced_ - points_.back().offset >= kPointSpacing / 2) {
      state.bfinal = 1;
      stopping_at_block_end_ = true;
    }
  }
  state.next_in = stored_.data() + at_;
  state.avail_in = unread().size();
  state.next_out = out.data();
  state.avail_out = std::min(out.size(), most);
  const int status = isal_inflate(&state);
  const size_t size = std::max<ptrdiff_t>(state.next_out - out.data(), 0);
  at_ = std::min<size_t>(state.next_in - stored_.data(), stored_.size());
  Account(out.first(size));

  if (status < 0) {
    stage_ = Stage::kBroken;
  } else if (state.block_state == ISAL_BLOCK_FINISH) {
    const uint64_t bit = at_ * 8 - state.read_in_length;
    if (stopping_at_block_end_) {
      at_ = bit / 8;
      StartBlock(static_cast<int>(bit % 8), AsBytes(window_));
      if (size == 0) return Inflate(out);
    } else {
      at_ = CeilDiv<uint64_t>(bit, 8);
      stage_ = Stage::kTrailer;
    }
  }
  return size;
}

/// Hands out what ISA-L had inflated before it met the fault, and only then reports it.
size_t Inflater::DrainBroken(std::span<uint8_t> out) {
  const int32_t held = state_->tmp_out_valid - state_->tmp_out_processed;
  if (held <= 0) Abandon(Kind::kCorrupt, "stream holds broken deflate data");
  out = out.first(std::min<size_t>(out.size(), held));
  std::copy_n(state_->tmp_out_buffer + state_->tmp_out_processed, out.size(), out.data());
  state_->tmp_out_processed += static_cast<int32_t>(out.size());
  Account(out);
  return out.size();
}

void Inflater::Account(Bytes output) {
  produced_ += output.size();
  member_size_ += output.size();
  if (checksum_) {
    checksum_ = compression_ == Compression::kGzip
                    ? Crc32(output, *checksum_)
                    : isal_adler32(*checksum_, output.data(), output.size());
  }
  if (!keep_points_) return;
  output = output.last(std::min(output.size(), kWindowSize));
  window_.erase(0, window_.size() - std::min(window_.size(), kWindowSize - output.size()));
  window_ += AsText(output);
}

bool Inflater::ReadTrailer() {
  const bool gzip = compression_ == Compression::kGzip;
  const size_t size = gzip ? 8 : 4;
  if (unread().size() < size) return false;
  const auto stated = Load<uint32_t>(unread().data());
  const bool sound =
      gzip ? stated == checksum_ && Load<uint32_t>(&unread()[4]) == uint32_t(member_size_)
           : __builtin_bswap32(stated) == checksum_;
  if (checksum_ && !sound) Abandon(Kind::kCorrupt, "member's checksum or size does not match");
  at_ += size;
  stage_ = Stage::kHeader;
  return true;
}

void Inflater::Abandon(Kind kind, std::string_view cause) {
  const uint64_t noticed = position();
  abandoned_at_ = consumed();
  at_ = std::min<uint64_t>(std::max(member_start_ + 1, base_) - base_, stored_.size());
  resume_.reset();
  // Two bytes are too weak a mark to find a zlib stream by.
  stage_ = compression_ == Compression::kGzip ? Stage::kSearch : Stage::kEnd;
  throw BadData(kind, fmt::format("the {} {} (near byte {} of the file)",
                                  CompressionName(compression_), cause, noticed));
}

bool Inflater::FindMember() {
  const std::string_view text = AsText(unread());
  size_t at = text.find(kGzipMagic);
  while (at != std::string_view::npos && !IsGzipHeader(unread().subspan(at))) {
    at = text.find(kGzipMagic, at + 1);
  }
  if (at == std::string_view::npos) {
    at_ += text.size() - std::min(text.size(), kGzipMagic.size() - 1);
    return false;
  }
  at_ += at;
  stage_ = Stage::kHeader;
  return true;
}

void Inflater::Release(uint64_t offset) {
  while (points_.size() > 1 && points_[1].offset <= offset) points_.pop_front();
}

const RestartPoint& Inflater::PointBefore(uint64_t offset) {
  Release(offset);
  return points_.front();
}

std::string DeflateQuickly(Bytes bytes) {
  std::string out(bytes.size() + bytes.size() / 1000 + 64, '\0');
  const auto stream = std::make_unique_for_overwrite<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->level = 1;
  stream->end_of_stream = 1;
  stream->next_in = const_cast<uint8_t*>(bytes.data());
  stream->avail_in = bytes.size();
  stream->next_out = reinterpret_cast<uint8_t*>(out.data());
  stream->avail_out = out.size();
  if (isal_deflate_stateless(stream.get()) != COMP_OK) Fail(Kind::kIo, {}, "cannot deflate");
  out.resize(stream->total_out);
  return out;
}

std::string InflateExactly(Bytes deflated, size_t size) {
  std::string out(size, '\0');
  const auto state = std::make_unique_for_overwrite<inflate_state>();
  isal_inflate_init(state.get());
  state->next_in = const_cast<uint8_t*>(deflated.data());
  state->avail_in = deflated.size();
  state->next_out = reinterpret_cast<uint8_t*>(out.data());
  state->avail_out = size;
  if (isal_inflate_stateless(state.get()) != ISAL_DECOMP_OK || state->avail_out != 0) {
    Corrupt("broken deflate data");
  }
  return out;
}

void InflateAll(Bytes compressed, Compression compression, Buffer& out) {
  Inflater inflater(PrefixedInput(std::string(AsText(compressed))), compression);
  const uint64_t limit = kMaxRecordBytes.value();
  for (uint64_t total = 0; total <= limit;) {
    const size_t step = std::clamp<uint64_t>(total, 4 * kKiB, 4 * kMiB);
    const size_t got = *inflater.Read({out.Room(step), step});
    if (got == 0) return;
    out.Advance(got);
    total += got;
    CheckInterrupt();
  }
  kMaxRecordBytes.Refuse("an inflated size", limit + 1);
}

}  // namespace recordmill
