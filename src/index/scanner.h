#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/fail.h"
#include "contracts/framing.h"
#include "io/input.h"

namespace recordmill {

/// Walks one shard's frames from its start, and verifies each. This is the one place that tells a
/// clean end from a cut tail from damage, and that finds the next frame after damage. It takes
/// linear time on any input. One thread at a time.
///
/// The events kFrame, kFiller and kDamage report ranges that follow each other without a gap.
class Scanner {
 public:
  enum class Event {
    kFrame,   ///< A sound frame. See bytes(), offset() and payloads().
    kFiller,  ///< Bytes that hold no payload. See bytes() and offset().
    kDamage,  ///< A range that holds no sound frame. See damage().
    kWait,    ///< The input has no more bytes yet. A partial frame is kept for the next call.
    kEnd,
  };

  /// With `search`, the scanner looks for the next sound frame after damage. Without it, the first
  /// damage is reported at once, with an unknown size, and ends the scan. `input` and `framing`
  /// must outlive the scanner.
  Scanner(std::string path, Input& input, Framing& framing, bool search);

  /// Searches after what looks like a cut tail, even without `search`. A caller that tolerates cut
  /// tails needs this, or it would take a damaged length for one and drop the frames after it.
  void SearchAfterCuts() { search_after_cuts_ = true; }
  /// Says that the input starts at this offset of the shard. Call it before the first Next().
  void StartAt(uint64_t offset) { offset_ = offset; }

  /// What the accessors below return is valid until the next call.
  Event Next();

  /// After kWait: the size of the partial frame that is kept.
  size_t pending() const { return unread().size() - early_size_; }
  /// After kWait: lets the next call deliver that frame early, as if the file ended with it. In a
  /// text format a frame may have no end mark other than the start of the next frame. If the frame
  /// goes on after all, a later call throws kChanged.
  void AllowEarlyFrame();

  Bytes bytes() const { return unread().first(frame_size_); }
  uint64_t offset() const { return offset_; }
  const std::vector<Bytes>& payloads() const { return payloads_.items(); }
  /// Its record number is left unset, since only the caller counts rows.
  const Damage& damage() const { return damage_; }

 private:
  enum class State {
    kNew,        // Next() has not been called.
    kReading,    // unread() starts where a frame should.
    kSearching,  // unread() starts inside the damaged range that damage_ describes.
    kStopped,    // Every further event is kEnd.
  };
  /// An event for the caller, or kContinue if the scanner has only moved on and must look again.
  using Step = std::optional<Event>;
  static constexpr std::nullopt_t kContinue = std::nullopt;

  Bytes unread() const { return buffer_.bytes().subspan(unread_start_); }
  bool searching() const { return state_ == State::kSearching; }
  /// Whether no further byte can be joined to unread().
  bool input_exhausted() const { return input_ended_ || input_fault_.has_value(); }
  void Consume(size_t size);
  /// Reads until `wanted` bytes are unread or the input is exhausted. Returns false if the input
  /// has had nothing new.
  bool Fill(uint64_t wanted);

  Step Begin();
  Step TryFrame();
  Step AskForMore(uint64_t size);
  Step HandleEnd();
  Step HandleInputFault();
  /// `measured_size` is 0 unless Measure() accepted the frame and Unpack() refused it.
  Step HandleBadFrame(const BadData& cause, uint64_t measured_size);
  /// Gives up the position at which a search has tried a frame.
  Step SkipByte();
  /// Charges a frame that a search wants to try to the search's budget, if that can bear it.
  bool ChargeSearch(uint64_t size);
  /// Passes over the frame that was delivered early, now that it is known to have `size` bytes.
  void ConfirmEarlyFrame(uint64_t size);
  bool StartsFrame(Bytes bytes, uint64_t offset);
  void BeginDamage(const BadData& cause);
  Event EndDamage(bool frame_follows);

  const std::string path_;
  Input& input_;
  Framing& framing_;
  const uint64_t max_frame_size_;
  bool search_;
  bool search_after_cuts_ = false;
  State state_ = State::kNew;

  // Invariant: unread_start_ <= buffer_.size(), and offset_ is where unread() starts in the shard.
  Buffer buffer_;
  size_t unread_start_ = 0;
  uint64_t offset_ = 0;
  bool input_ended_ = false;
  // What the input threw after it gave the bytes in the buffer: a fault in compressed data.
  std::optional<BadData> input_fault_;
  // Where the input went on after its last fault, which is the start of a gzip member or zstd
  // frame.
  uint64_t member_start_ = 0;

  // The frame of the last event. It stays at the front of unread() until the next call.
  // Invariant: frame_size_ <= unread().size().
  size_t frame_size_ = 0;
  Payloads payloads_;

  // Whether the next frame may be delivered early.
  bool early_allowed_ = false;
  // The size of a frame that was delivered early, or 0. It stays at the front of unread() until
  // later bytes show where it really ends. Invariant: early_size_ <= unread().size().
  size_t early_size_ = 0;

  Damage damage_;
  // Whether damage_ reaches up to offset_. The framing is then not asked about the shard's end.
  bool follows_damage_ = false;
  // The bytes of the damaged range, for Framing::CountLost(). A long range is not kept in full.
  Buffer damaged_bytes_;
  // The total size of the frames that searches have tried.
  uint64_t searched_bytes_ = 0;
};

}  // namespace recordmill
