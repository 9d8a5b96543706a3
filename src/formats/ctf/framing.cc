#include "formats/ctf/framing.h"

#include <algorithm>

#include "base/fail.h"
#include "base/limits.h"
#include "formats/ctf/lanes.h"

namespace recordmill::ctf {
namespace {

constexpr Extent kNeedsMore{Extent::kIncomplete, 0};

// The first newline from `at` on whose next line starts with neither the pattern nor `keyless`.
template <typename Lanes>
size_t FindOtherStart(std::string_view text, size_t at, WordPattern pattern, char keyless) {
  for (; at < text.size(); at += 64) {
    uint64_t ends = Block<Lanes>(&text[at]).Equal('\n') & LowBits(text.size() - at);
    for (; ends != 0; ends &= ends - 1) {
      const size_t end = at + std::countr_zero(ends);
      const char* line = text.data() + end + 1;
      if (!pattern.Starts(line) && *line != keyless) return end;
    }
  }
  return text.size();
}

RECORDMILL_CTF_VECTOR size_t FindOtherStartVector(std::string_view text, size_t at,
                                                  const WordPattern& pattern, char keyless) {
  return FindOtherStart<VectorLanes>(text, at, pattern, keyless);
}

std::string_view WithoutZeros(std::string_view digits) {
  while (digits.starts_with('0')) digits.remove_prefix(1);
  return digits;
}

class SequenceFraming final : public Framing {
 public:
  SequenceFraming(Syntax syntax, bool vector) : syntax_(std::move(syntax)), vector_(vector) {}

  Extent Measure(Bytes bytes, uint64_t offset, bool final) override {
    const std::string_view text = AsText(bytes);
    if (offset != searched_offset_) searched_ = 0;
    searched_offset_ = offset;
    if (mode_ == Mode::kKeyed) return MeasureKeyed(text, final);
    return mode_ == Mode::kLines ? MeasureLine(text, final) : MeasureStart(text, offset, final);
  }

  void Unpack(Bytes frame, uint64_t /*offset*/, Payloads& out) const override { out.Add(frame); }

  // Only a limit or the encoding stops the framing, and no later line would be any better.
  size_t FindFrame(Bytes bytes, uint64_t /*offset*/) const override { return bytes.size(); }

 private:
  enum class Mode { kUnknown, kLines, kKeyed };

  // Up to the first line with data, which fixes the mode.
  Extent MeasureStart(std::string_view text, uint64_t offset, bool final) {
    if (offset == 0) {
      if (text.size() < 4 && !final) return kNeedsMore;
      if (IsWideText(text)) {
        throw BadData(Kind::kUnsupported, "the text is UTF-16 or UTF-32; save it as UTF-8");
      }
      if (text.starts_with(kByteOrderMark)) return {Extent::kFiller, kByteOrderMark.size()};
    }
    const size_t space = std::ranges::find_if_not(text, IsSpace) - text.begin();
    if (space > 0) return {Extent::kFiller, space};

    const Extent line = MeasureLine(text, final);
    if (line.status != Extent::kFrame) return line;
    if (syntax_.skip_ids || text[0] == syntax_.prefix) {
      mode_ = Mode::kLines;
    } else if (!ReadLineStart(text.substr(0, line.size), syntax_).key.empty()) {
      mode_ = Mode::kKeyed;
      return MeasureKeyed(text, final);
    }
    return line;
  }

  Extent MeasureLine(std::string_view text, bool final) {
    const size_t end = text.find('\n', searched_);
    const std::string_view line = end == text.npos ? text : text.substr(0, end + 1);
    CheckSize(line);
    if (end == text.npos && !final) {
      searched_ = text.size();
      return kNeedsMore;
    }
    return {syntax_.strict || !HasNoData(line) ? Extent::kFrame : Extent::kFiller, line.size()};
  }

  bool HasNoData(std::string_view line) const {
    if (line[0] == syntax_.prefix && line.size() > 1 && line[1] != kCommentMark) return false;
    if (syntax_.skip_ids && line.find(syntax_.prefix) != line.npos) {
      line.remove_prefix(ReadLineStart(line, syntax_).size);
    }
    return IsIdle(line, syntax_.prefix);
  }

  Extent MeasureKeyed(std::string_view text, bool final) {
    const LineStart first = ReadLineStart(text, syntax_);
    symbolic_ |= !first.open && !first.numeric;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows it.
    const WordPattern pattern(text.data(), first.size + 1);
    // To CNTK's symbolic keys the prefix is a letter like any other.
    const char keyless = syntax_.strict && symbolic_ ? ' ' : syntax_.prefix;
    for (size_t at = searched_;; ++at) {
      at = vector_ ? FindOtherStartVector(text, at, pattern, keyless)
                   : FindOtherStart<PortableLanes>(text, at, pattern, keyless);
      const LineStart next =
          at < text.size() ? ReadLineStart(text.substr(at + 1), syntax_) : LineStart{.open = true};
      if (next.open) {
        if (final) return Frame(text);
        // The last lines may have been compared with what lies past the end.
        searched_ = std::min(at, text.size() - std::min(text.size(), WordPattern::kMostBytes + 1));
        CheckOpenSize(text);
        return kNeedsMore;
      }
      if (!next.key.empty() && !SameKey(first, next)) return Frame(text.substr(0, at + 1));
    }
  }

  bool SameKey(const LineStart& a, const LineStart& b) const {
    if (symbolic_ || !b.numeric) return a.key == b.key;
    return WithoutZeros(a.key) == WithoutZeros(b.key);
  }

  Extent Frame(std::string_view sequence) const {
    CheckSize(sequence);
    return {Extent::kFrame, sequence.size()};
  }

  void CheckSize(std::string_view text) const {
    if (text.size() > max_bytes_) kMaxRecordBytes.Refuse("a sequence size", text.size());
    while (text.size() > max_line_) {
      const size_t end = text.rfind('\n', max_line_);
      if (end == text.npos) {
        kMaxLineBytes.Refuse("a line length", std::min(text.find('\n'), text.size()));
      }
      text.remove_prefix(end + 1);
    }
  }

  // For a sequence that is still arriving: its earlier lines are checked once it is whole.
  void CheckOpenSize(std::string_view text) const {
    if (text.size() > max_bytes_) kMaxRecordBytes.Refuse("a sequence size", text.size());
    if (text.size() > max_line_ && text.find('\n', text.size() - max_line_ - 1) == text.npos) {
      CheckSize(text);
    }
  }

  Syntax syntax_;
  bool vector_;
  uint64_t max_bytes_ = kMaxRecordBytes.value();
  uint64_t max_line_ = kMaxLineBytes.value();
  Mode mode_ = Mode::kUnknown;
  bool symbolic_ = false;  // From the first key that is no number on, "007" is not "7".
  // How much of an unfinished frame holds no end of it.
  uint64_t searched_offset_ = 0;
  size_t searched_ = 0;
};

}  // namespace

std::unique_ptr<Framing> MakeSequenceFraming(Syntax syntax, bool vector) {
  return std::make_unique<SequenceFraming>(std::move(syntax), vector);
}

}  // namespace recordmill::ctf
