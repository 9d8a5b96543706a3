#include "formats/jsonl/framing.h"

#include "base/fail.h"
#include "base/limits.h"
#include "columns/json.h"
#include "formats/jsonl/detect.h"
#include "payloads/json/text.h"

namespace recordmill::json {
namespace {

constexpr Extent kNeedsMore{Extent::kIncomplete, 0};
constexpr size_t kNone = std::string_view::npos;

class LineFraming final : public Framing {
 public:
  Extent Measure(Bytes bytes, uint64_t offset, bool final) override {
    const std::string_view text = AsText(bytes);
    if (offset != offset_) MoveTo(offset);
    if (offset == 0) {
      if (text.size() < 4 && !final && !text.ends_with('\n')) return kNeedsMore;
      // An Error, since skipping such a file line by line would help nobody.
      if (IsWideText(text)) {
        Fail(Kind::kUnsupported, {}, "the text is UTF-16 or UTF-32; save it as UTF-8");
      }
    }
    const Extent extent = in_array() ? MeasureInArray(text) : MeasureLine(text, final);
    const uint64_t size = extent.status == Extent::kIncomplete ? text.size() : extent.size;
    if (size > longest_ + kLineEndSize) {
      refused_line_ = !in_array();
      kMaxLineBytes.Refuse(in_array() ? "an item's size" : fmt::format("line {}: a size", line_),
                           size);
    }
    if (extent.status != Extent::kIncomplete) next_ = offset + extent.size;
    last_was_frame_ = extent.status == Extent::kFrame;
    return extent;
  }

  void Unpack(Bytes frame, uint64_t /*offset*/, Payloads& out) const override {
    out.Add(AsBytes(TrimEnd(SkipLead(AsText(frame)))));
  }

  // It stops at the line break and not after it, which at the end of `bytes` would mean "none".
  size_t FindFrame(Bytes bytes, uint64_t /*offset*/) const override {
    return in_array() ? bytes.size() : std::min(AsText(bytes).find('\n'), bytes.size());
  }

  std::optional<uint64_t> CountLost(Bytes range, uint64_t /*offset*/,
                                    bool /*measured*/) const override {
    const bool one_line = refused_line_ && AsText(range).find('\n') == kNone;
    return one_line ? std::optional<uint64_t>(1) : std::nullopt;
  }

  // An array with items missing would need other commas and perhaps an end, so it becomes lines.
  Bytes Standalone(Bytes frame, Buffer& scratch) const override {
    if (!array_begin_) return frame;
    if (!last_was_frame_) return {};
    std::string line;
    AppendOnOneLine(AsText(frame), line);
    scratch = Buffer::CopyOf(AsBytes(line + '\n'));
    return scratch.bytes();
  }

 private:
  static constexpr size_t kLineEndSize = 2;

  bool in_array() const { return array_begin_ && offset_ < array_end_; }

  void MoveTo(uint64_t offset) {
    if (offset == next_) {
      ++line_;
      refused_line_ = false;
    } else {
      // A section starts here, or the scanner has passed over damage.
      may_open_array_ = false;
      lost_in_array_ = in_array();
    }
    offset_ = offset;
    searched_ = 0;
  }

  Extent MeasureLine(std::string_view text, bool final) {
    const size_t end = text.find('\n', std::min(searched_, text.size()));
    searched_ = std::min(end, text.size());
    const std::string_view line = SkipLead(text.substr(0, end));
    if (may_open_array_ && line.starts_with('[')) {
      const std::string_view inside = SkipLead(line.substr(1));
      if (inside.empty() && end == kNone && !final) return kNeedsMore;
      if (inside.empty() || inside[0] == '{' || inside[0] == ']') {
        array_begin_ = offset_ + (line.data() - text.data());
        may_open_array_ = false;
        return MeasureInArray(text);
      }
    }
    if (end == kNone && !final) return kNeedsMore;
    may_open_array_ = may_open_array_ && line.empty();
    if (end == kNone && line.starts_with('{') && !ValueSize(line)) {
      refused_line_ = true;
      throw BadData(Kind::kTruncated,
                    fmt::format("line {}: the file is cut short inside this object", line_));
    }
    return {line.empty() ? Extent::kFiller : Extent::kFrame, end == kNone ? text.size() : end + 1};
  }

  /// Nothing is whole before a byte after it is seen, so that a file which lacks the closing
  /// bracket always ends in an incomplete frame.
  Extent MeasureInArray(std::string_view text) {
    if (lost_in_array_) Corrupt("after damage, an array's items cannot be told from their parts");
    const size_t opening = offset_ <= *array_begin_ ? *array_begin_ - offset_ + 1 : 0;
    const size_t next = text.find_first_not_of(", \t\r\n", opening);
    if (next == kNone) return kNeedsMore;
    if (text[next] == ']') {
      array_end_ = offset_ + next + 1;
      return {Extent::kFiller, next + 1};
    }
    if (next > 0) return {Extent::kFiller, next};
    const std::optional<size_t> size = ValueSize(text);
    return size && *size < text.size() ? Extent{Extent::kFrame, *size} : kNeedsMore;
  }

  const uint64_t longest_ = std::min(kMaxLineBytes.value(), 2 * kGiB);  // simdjson's is 4 GiB.
  uint64_t offset_ = 0;                                                 // Of the last call.
  uint64_t next_ = 0;    // Where the last whole frame or filler ended.
  size_t searched_ = 0;  // So many bytes from offset_ on hold no line break.
  uint64_t line_ = 1;    // At offset_; true only where there is no array before it.
  bool last_was_frame_ = false;
  bool refused_line_ = false;  // Whether the damage that is being passed is a line refused here.

  bool may_open_array_ = true;           // Only blank lines have come so far.
  std::optional<uint64_t> array_begin_;  // Of the opening bracket.
  uint64_t array_end_ = UINT64_MAX;      // Past the closing one. What follows is read as lines.
  bool lost_in_array_ = false;
};

}  // namespace

std::unique_ptr<Framing> MakeLineFraming() { return std::make_unique<LineFraming>(); }

}  // namespace recordmill::json
