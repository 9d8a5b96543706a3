#include "index/scanner.h"

#include <cassert>

#include "base/limits.h"

namespace recordmill {
namespace {

// Small enough that checksums and the survey find the bytes in the CPU's cache.
constexpr size_t kReadSize = 256 * kKiB;
constexpr size_t kPageSize = 4 * kKiB;
constexpr size_t kLongestKeptDamage = 4 * kMiB;
// Enough of the next frame to judge its header.
constexpr size_t kPeekSize = 64;

/// `needed` is the size that the frame claims, or 0 if that is not known.
[[noreturn]] void ThrowCutShort(uint64_t needed, uint64_t left) {
  const std::string cause =
      needed > left
          ? fmt::format("the file is cut short: this record needs {} bytes, and {} are left",
                        needed, left)
          : fmt::format("the file is cut short, {} bytes into this record", left);
  throw BadData(Kind::kTruncated, cause);
}

}  // namespace

Scanner::Scanner(std::string path, Input& input, Framing& framing, bool search)
    : path_(std::move(path)),
      input_(input),
      framing_(framing),
      max_frame_size_(kMaxRecordBytes.value()),
      search_(search) {}

Scanner::Event Scanner::Next() {
  if (state_ == State::kNew) {
    if (const Step step = Begin()) return *step;
  }
  if (early_size_ == 0) Consume(frame_size_);
  frame_size_ = 0;
  while (state_ != State::kStopped) {
    // After a fault in compressed data the true offsets are lost. The start of the next member is
    // the likeliest place for a frame, so it is tried as it is, and later offsets count from it.
    if (searching() && !unread().empty() && offset_ > member_start_) {
      Consume(framing_.FindFrame(unread(), offset_ - member_start_));
    }
    const Step step = unread().empty() ? AskForMore(1) : TryFrame();
    if (step) return *step;
  }
  return Event::kEnd;
}

Scanner::Step Scanner::Begin() {
  state_ = State::kReading;
  try {
    framing_.BeginScan();
    return kContinue;
  } catch (const BadData& cause) {
    BeginDamage(cause);
    state_ = State::kStopped;
    damage_.size = input_.Remaining().value_or(0);
    damage_.records_lost = framing_.CountLost({}, offset_, false);
    return Event::kDamage;
  }
}

void Scanner::AllowEarlyFrame() {
  // Half a line may end in half a number, so only whole lines are delivered early.
  early_allowed_ = !searching() && pending() > 0 && unread().back() == '\n';
}

void Scanner::Consume(size_t size) {
  assert(size <= unread().size());
  if (searching() && damaged_bytes_.size() + size <= kLongestKeptDamage) {
    damaged_bytes_.Append(unread().first(size));
  }
  unread_start_ += size;
  offset_ += size;
}

bool Scanner::Fill(uint64_t wanted) {
  input_.Release(offset_);
  const size_t had = unread().size();
  // One byte more than remains, so that there is room for the read that finds the end.
  const uint64_t step = std::min<uint64_t>(input_.Remaining().value_or(kReadSize) + 1, kReadSize);
  if (unread_start_ + wanted + step > buffer_.capacity()) {
    // The kernel copies far faster to the start of a page, so the kept bytes end at one.
    const size_t lead = (kPageSize - had % kPageSize) % kPageSize;
    if (lead + wanted + step > buffer_.capacity()) buffer_.Reserve(kPageSize + wanted + step);
    std::memmove(buffer_.data() + lead, unread().data(), had);
    buffer_.Resize(lead + had);
    unread_start_ = lead;
  }
  while (unread().size() < wanted && !input_exhausted()) {
    CheckInterrupt();
    try {
      const std::optional<size_t> got = input_.Read({buffer_.Room(step), step});
      if (!got) return unread().size() > had;
      buffer_.Advance(*got);
      input_ended_ = *got == 0;
    } catch (const BadData& cause) {
      input_fault_ = cause;
    }
  }
  return true;
}

Scanner::Step Scanner::TryFrame() {
  const bool early = early_allowed_;
  early_allowed_ = false;
  uint64_t measured_size = 0;
  try {
    const Extent extent = framing_.Measure(unread(), offset_, input_ended_ || early);
    const uint64_t have = unread().size();
    const bool whole = extent.status != Extent::kIncomplete;
    assert(!whole || extent.size <= have);
    if (whole && early_size_ > 0) {
      ConfirmEarlyFrame(extent.size);
      early_allowed_ = early;  // The permission was meant for the frame after that one.
      return kContinue;
    }

    // For a frame that is not whole, this is the least that its size can be.
    const uint64_t size = whole ? extent.size : std::max(extent.size, have);
    const std::optional<uint64_t> to_come = whole || input_ended_ ? 0 : input_.Remaining();
    const bool past_end = !whole && (input_ended_ || (to_come && size > have + *to_come));
    const bool too_large = size > max_frame_size_;
    if (searching() && (past_end || too_large || !ChargeSearch(size))) return SkipByte();
    if (past_end) ThrowCutShort(extent.size, have + *to_come);
    if (too_large) kMaxRecordBytes.Refuse("a record size", size);
    if (!whole) {
      // Growing by half keeps the repeated measuring of a frame of unknown size linear.
      return AskForMore(extent.size > have ? extent.size : size + size / 2 + 1);
    }

    measured_size = size;
    payloads_.Clear();
    if (extent.status == Extent::kFrame) framing_.Unpack(unread().first(size), offset_, payloads_);
    // The damage comes first. The next call finds this frame again, and delivers it.
    if (searching()) return EndDamage(true);
    frame_size_ = size;
    follows_damage_ = false;
    if (early && size == have) early_size_ = size;
    return extent.status == Extent::kFrame ? Event::kFrame : Event::kFiller;
  } catch (const BadData& cause) {
    return HandleBadFrame(cause, measured_size);
  } catch (const Error& error) {
    // A framing does not know the path, so its refusals get their place here.
    if (!error.where().file.empty()) throw;
    throw Error(error.kind(), {path_, offset_}, error.detail());
  }
}

bool Scanner::ChargeSearch(uint64_t size) {
  // Garbage can be full of plausible headers with long lengths. Checking them all would take
  // quadratic time, so they get a budget that grows with the distance covered.
  const uint64_t budget = 8 * offset_ + 64 * kMiB;
  if (size > kPageSize && searched_bytes_ > budget) return false;
  searched_bytes_ += size;
  return true;
}

Scanner::Step Scanner::SkipByte() {
  assert(searching());
  Consume(1);
  return kContinue;
}

void Scanner::ConfirmEarlyFrame(uint64_t size) {
  if (size != early_size_) {
    Fail(Kind::kChanged, {path_, offset_},
         "this record went on after the idle timeout at which it was delivered");
  }
  Consume(early_size_);
  early_size_ = 0;
}

Scanner::Step Scanner::AskForMore(uint64_t size) {
  if (input_fault_) return HandleInputFault();
  if (input_ended_) return HandleEnd();
  if (!Fill(size)) return Event::kWait;
  return kContinue;
}

Scanner::Step Scanner::HandleEnd() {
  if (searching()) return EndDamage(false);
  Event event = Event::kEnd;
  try {
    if (!follows_damage_) framing_.CheckEnd(offset_);
  } catch (const BadData& cause) {
    BeginDamage(cause);
    event = Event::kDamage;
  }
  state_ = State::kStopped;
  return event;
}

Scanner::Step Scanner::HandleInputFault() {
  // A search goes on through what is buffered, since whole frames may lie past a false start.
  if (searching() && !unread().empty()) return SkipByte();
  if (!searching()) BeginDamage(*input_fault_);
  input_fault_.reset();
  Consume(unread().size());
  member_start_ = offset_;
  if (!search_) return EndDamage(false);
  return kContinue;
}

Scanner::Step Scanner::HandleBadFrame(const BadData& cause, uint64_t measured_size) {
  if (searching()) return SkipByte();
  if (search_after_cuts_ && cause.kind() == Kind::kTruncated) search_ = true;
  if (measured_size > 0 && search_) {
    // The length may be the damaged part, so it is believed only if a frame or the end follows.
    const uint64_t wanted = measured_size + kPeekSize;
    if (unread().size() < wanted && !input_exhausted()) Fill(wanted);
    const Bytes after = unread().subspan(measured_size);
    if (after.empty() || StartsFrame(after, offset_ + measured_size)) {
      BeginDamage(cause);
      state_ = State::kReading;  // The range is this one frame, so there is nothing to search for.
      frame_size_ = measured_size;
      damage_.size = measured_size;
      damage_.records_lost = framing_.CountLost(bytes(), offset_, true);
      return Event::kDamage;
    }
  }
  BeginDamage(cause);
  if (!search_) return EndDamage(false);
  return SkipByte();
}

bool Scanner::StartsFrame(Bytes bytes, uint64_t offset) {
  try {
    framing_.Measure(bytes, offset, input_ended_);
    return true;
  } catch (const BadData&) {
    return false;
  }
}

void Scanner::BeginDamage(const BadData& cause) {
  assert(state_ == State::kReading);
  state_ = State::kSearching;
  follows_damage_ = true;
  damage_ = {cause.kind(), {path_, offset_}, 0, std::nullopt, cause.what()};
  damaged_bytes_.Resize(0);
}

Scanner::Event Scanner::EndDamage(bool frame_follows) {
  assert(searching());
  state_ = search_ ? State::kReading : State::kStopped;
  damage_.size = offset_ - *damage_.where.byte_offset;
  if (frame_follows && damage_.kind == Kind::kTruncated) {
    damage_.kind = Kind::kCorrupt;
    damage_.cause = "this record seems to run past the end of the file, yet sound ones follow it";
  }
  const bool kept_in_full = damage_.size == damaged_bytes_.size();
  if (search_ && kept_in_full) {
    damage_.records_lost =
        framing_.CountLost(damaged_bytes_.bytes(), *damage_.where.byte_offset, false);
  }
  return Event::kDamage;
}

}  // namespace recordmill
