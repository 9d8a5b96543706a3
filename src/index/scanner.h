#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/fail.h"
#include "contracts/framing.h"
#include "io/input.h"

namespace recordmill {

/// Walks one file's frames from its start, verifying each. This is the one place that tells the
/// end from a cut tail from damage, and that finds the next frame after damage, in linear time.
class Scanner {
 public:
  enum class Event {
    kFrame,   ///< See bytes(), offset() and payloads().
    kFiller,  ///< See bytes().
    kDamage,  ///< See damage().
    kWait,    ///< The input has nothing yet; a partial frame is kept.
    kEnd,
  };

  /// Without `search`, the first damage is reported at once, its size unknown, and ends the scan.
  /// `input` and `framing` outlive the scanner.
  Scanner(std::string path, Input& input, Framing& framing, bool search);

  /// Searches after what looks like a cut tail in any case. For a caller that lets a cut pass,
  /// which must not take a damaged length for one.
  void DoubtCuts() { doubt_cuts_ = true; }

  /// Says, before the first Next(), that the input starts at this frame of the file.
  void StartAt(uint64_t offset) { offset_ = offset; }

  /// What the accessors give lasts until the next call.
  Event Next();

  /// After kWait: the size of the partial frame that is kept.
  size_t pending() const { return unread().size() - settled_size_; }
  /// After kWait: lets Next() try that frame as the last, since a frame of text may have no end
  /// mark but the start of the next. Only at the end of a line, for half a line may be half a
  /// number. Should the frame go on after all, a later Next() throws kChanged.
  void Settle() { settling_ = !in_damage_ && pending() > 0 && unread().back() == '\n'; }

  Bytes bytes() const { return unread().first(frame_size_); }
  uint64_t offset() const { return offset_; }
  const std::vector<Bytes>& payloads() const { return payloads_.items(); }
  /// Its record number is left to the caller, who counts rows.
  const Damage& damage() const { return damage_; }

 private:
  Bytes unread() const { return buffer_.bytes().subspan(at_); }
  /// Whether no byte can be joined to those unread.
  bool dry() const { return ended_ || break_.has_value(); }
  void Consume(size_t size);
  /// Reads until `wanted` bytes are unread or the input is dry. False if nothing new came yet.
  bool Fill(uint64_t wanted);
  /// Each step gives an event, or nullopt to be called again.
  std::optional<Event> TryFrame();
  std::optional<Event> AskForMore(uint64_t size);
  std::optional<Event> HandleDryInput();
  std::optional<Event> HandleBadFrame(const BadData& cause, uint64_t size);
  void PassSettledFrame(uint64_t size, bool still_settling);
  bool StartsFrame(Bytes bytes, uint64_t offset);
  void BeginDamage(const BadData& cause);
  Event EndDamage(bool frame_follows);

  std::string path_;
  Input& input_;
  Framing& framing_;
  bool search_;
  bool doubt_cuts_ = false;
  uint64_t largest_frame_;

  Buffer buffer_;
  size_t at_ = 0;
  uint64_t offset_ = 0;  // Of unread().
  size_t frame_size_ = 0;
  Payloads payloads_;
  bool ended_ = false;
  bool gave_up_ = false;
  bool settling_ = false;
  size_t settled_size_ = 0;  // Of a frame that was given early, and is kept until its end is sure.
  std::optional<BadData> break_;  // What the input threw after the bytes in the buffer.

  bool in_damage_ = false;
  Damage damage_;
  uint64_t member_start_ = 0;  // Where the input went on after it last threw.
  Buffer damaged_bytes_;       // The range's bytes, while it is short.
  uint64_t wasted_ = 0;        // Bytes of frames that were tried in a search and refused.
};

}  // namespace recordmill
