#include "index/scanner.h"

#include "base/limits.h"

namespace recordmill {
namespace {

// Small enough that checksums and the survey find the bytes in the CPU's cache.
constexpr size_t kReadSize = 256 * kKiB;
constexpr size_t kPage = 4 * kKiB;
constexpr size_t kLongestKeptDamage = 4 * kMiB;
// Enough of the next frame to judge its header.
constexpr size_t kPeekSize = 64;

}  // namespace

Scanner::Scanner(std::string path, Input& input, Framing& framing, bool search)
    : path_(std::move(path)),
      input_(input),
      framing_(framing),
      search_(search),
      largest_frame_(kMaxRecordBytes.value()) {}

Scanner::Event Scanner::Next() {
  if (const size_t size = std::exchange(frame_size_, 0); settled_size_ == 0) Consume(size);
  while (!gave_up_) {
    // After broken deflate data the next member is the likeliest start, and true offsets are lost.
    if (in_damage_ && !unread().empty() && offset_ > member_start_) {
      Consume(framing_.FindFrame(unread(), offset_ - member_start_));
    }
    const std::optional<Event> event = unread().empty() ? AskForMore(1) : TryFrame();
    if (event) return *event;
  }
  return Event::kEnd;
}

void Scanner::Consume(size_t size) {
  if (in_damage_ && damaged_bytes_.size() + size <= kLongestKeptDamage) {
    damaged_bytes_.Append(unread().first(size));
  }
  at_ += size;
  offset_ += size;
}

bool Scanner::Fill(uint64_t wanted) {
  input_.Release(offset_);
  const size_t had = unread().size();
  const uint64_t ahead = std::min<uint64_t>(input_.Remaining().value_or(kReadSize) + 1, kReadSize);
  if (at_ + wanted + ahead > buffer_.capacity()) {
    // The kernel copies far faster to the start of a page, so the kept bytes end at one.
    const size_t lead = (kPage - had % kPage) % kPage;
    if (lead + wanted + ahead > buffer_.capacity()) buffer_.Reserve(kPage + wanted + ahead);
    std::memmove(buffer_.data() + lead, unread().data(), had);
    buffer_.Resize(lead + had);
    at_ = lead;
  }
  while (unread().size() < wanted && !dry()) {
    CheckInterrupt();
    try {
      const std::optional<size_t> got = input_.Read({buffer_.Room(ahead), ahead});
      if (!got) return unread().size() > had;
      buffer_.Advance(*got);
      ended_ = *got == 0;
    } catch (const BadData& cause) {
      break_ = cause;
    }
  }
  return true;
}

std::optional<Scanner::Event> Scanner::TryFrame() {
  uint64_t measured = 0;
  try {
    const bool early = std::exchange(settling_, false);
    const Extent extent = framing_.Measure(unread(), offset_, ended_ || early);
    const bool whole = extent.status != Extent::kIncomplete;
    if (whole && settled_size_ > 0) return PassSettledFrame(extent.size, early), std::nullopt;
    const uint64_t size = whole ? extent.size : std::max<uint64_t>(extent.size, unread().size());
    const std::optional<uint64_t> remaining = whole || ended_ ? 0 : input_.Remaining();
    const bool past_end = !whole && (ended_ || (remaining && size > unread().size() + *remaining));
    if (in_damage_) {
      // Garbage can be full of plausible headers with long lengths. Checking them all would take
      // quadratic time, so they get a budget that grows with the distance covered.
      const bool affordable = size <= kPage || wasted_ <= 8 * offset_ + 64 * kMiB;
      if (past_end || size > largest_frame_ || !affordable) return Consume(1), std::nullopt;
      wasted_ += size;
    }
    if (past_end) {
      const uint64_t left = unread().size() + *remaining;
      throw BadData(Kind::kTruncated,
                    extent.size > left
                        ? fmt::format("the file is cut short: this record needs {} bytes, and {} "
                                      "are left",
                                      extent.size, left)
                        : fmt::format("the file is cut short, {} bytes into this record", left));
    }
    if (size > largest_frame_) kMaxRecordBytes.Refuse("a record size", size);
    // Growing by half keeps the repeated measuring of a frame of unknown size linear.
    if (!whole)
      return AskForMore(extent.size > unread().size() ? extent.size : size + size / 2 + 1);

    measured = size;
    payloads_.Clear();
    if (extent.status == Extent::kFrame) framing_.Unpack(unread().first(size), offset_, payloads_);
    if (in_damage_) return EndDamage(true);
    frame_size_ = size;
    if (early && size == unread().size()) settled_size_ = size;
    return extent.status == Extent::kFrame ? Event::kFrame : Event::kFiller;
  } catch (const BadData& cause) {
    return HandleBadFrame(cause, measured);
  } catch (const Error& error) {
    if (!error.where().file.empty()) throw;
    throw Error(error.kind(), {path_, offset_}, error.detail());
  }
}

void Scanner::PassSettledFrame(uint64_t size, bool still_settling) {
  if (size != settled_size_) {
    Fail(Kind::kChanged, {path_, offset_},
         "this record went on after the idle timeout at which it was delivered");
  }
  Consume(std::exchange(settled_size_, 0));
  settling_ = still_settling;
}

std::optional<Scanner::Event> Scanner::AskForMore(uint64_t size) {
  if (dry()) return HandleDryInput();
  return Fill(size) ? std::nullopt : std::optional(Event::kWait);
}

std::optional<Scanner::Event> Scanner::HandleDryInput() {
  if (!break_) return in_damage_ ? EndDamage(false) : Event::kEnd;
  // A search goes on through what is buffered: whole frames may lie past a false start.
  if (in_damage_ && !unread().empty()) return Consume(1), std::nullopt;
  if (!in_damage_) BeginDamage(*break_);
  break_.reset();
  Consume(unread().size());
  member_start_ = offset_;
  return search_ ? std::nullopt : std::optional(EndDamage(false));
}

std::optional<Scanner::Event> Scanner::HandleBadFrame(const BadData& cause, uint64_t size) {
  if (in_damage_) return Consume(1), std::nullopt;
  search_ |= doubt_cuts_ && cause.kind() == Kind::kTruncated;
  if (size > 0 && search_) {
    if (unread().size() < size + kPeekSize && !dry()) Fill(size + kPeekSize);
    // The length may be the damaged part, so it is believed only if a frame follows.
    if (unread().size() == size || StartsFrame(unread().subspan(size), offset_ + size)) {
      BeginDamage(cause);
      in_damage_ = false;
      damage_.size = frame_size_ = size;
      damage_.records_lost = framing_.CountLost(bytes(), true);
      return Event::kDamage;
    }
  }
  BeginDamage(cause);
  if (!search_) return EndDamage(false);
  return Consume(1), std::nullopt;
}

bool Scanner::StartsFrame(Bytes bytes, uint64_t offset) {
  try {
    framing_.Measure(bytes, offset, ended_);
    return true;
  } catch (const BadData&) {
    return false;
  }
}

void Scanner::BeginDamage(const BadData& cause) {
  in_damage_ = true;
  damage_ = {cause.kind(), {path_, offset_}, 0, std::nullopt, cause.what()};
  damaged_bytes_.Resize(0);
}

Scanner::Event Scanner::EndDamage(bool frame_follows) {
  in_damage_ = false;
  gave_up_ = !search_;
  damage_.size = offset_ - *damage_.where.byte_offset;
  if (frame_follows && damage_.kind == Kind::kTruncated) {
    damage_.kind = Kind::kCorrupt;
    damage_.cause = "this record seems to run past the end of the file, yet sound ones follow it";
  }
  if (search_ && damage_.size == damaged_bytes_.size()) {
    damage_.records_lost = framing_.CountLost(damaged_bytes_.bytes(), false);
  }
  return Event::kDamage;
}

}  // namespace recordmill
