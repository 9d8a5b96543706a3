#include "formats/ctf/sequence_parser.h"

#include <algorithm>
#include <unordered_map>

#include "base/limits.h"
#include "formats/ctf/sample_parser.h"

namespace recordmill::ctf {
namespace {

constexpr std::string_view kLoneCr =
    "a line ends in a lone CR; save the file with LF or CRLF line ends";

// Errors carry the byte at which CNTK notices them, and are counted as it counts them.
class SequenceParser {
 public:
  SequenceParser(const ParseSettings& settings, std::span<const StreamSpec* const> streams)
      : settings_(settings),
        syntax_(settings.syntax),
        builders_(streams.begin(), streams.end()),
        seen_on_(streams.size()),
        sized_for_(streams.size()) {
    for (size_t i = 0; i < streams.size(); ++i) by_name_[streams[i]->name] = i;
  }

  void Parse(const Row& row, size_t place) {
    Begin(row, place);
    for (; at_ != end_; ++line_) ParseLine();
    if (syntax_.strict) CheckLength();
    for (StreamBuilder& builder : builders_) {
      CheckCount(builder);
      builder.EndSequence();
    }
    for (const Damage& error : errors_) settings_.budget->Tolerate(error);
  }

  std::vector<ArrayPtr> Finish() {
    std::vector<ArrayPtr> arrays;
    for (StreamBuilder& builder : builders_) arrays.push_back(builder.Finish());
    return arrays;
  }

 private:
  void Begin(const Row& row, size_t place) {
    row_ = &row;
    place_ = place;
    line_ = row.note + 1;
    main_lines_ = 0;
    errors_.clear();
    // A closing newline spares every loop a test for the end.
    std::string_view text = AsText(row.payload);
    added_newline_ = nullptr;
    if (!text.ends_with('\n')) {
      text = ended_.assign(text).append("\n");
      added_newline_ = &text.back();
    }
    begin_ = text.data();
    at_ = begin_;
    end_ = begin_ + text.size();
  }

  void ParseLine() {
    const char* const line = at_;
    const char* const limit = added_newline_ != nullptr && !syntax_.strict ? added_newline_ : end_;
    const LineStart start = ReadLineStart({at_, limit}, syntax_);
    at_ += start.size;
    ++serial_;
    bool any_field = false, any_sample = false;
    while (*at_ != '\n') {
      if (*at_ == syntax_.prefix) {
        any_field = true;
        any_sample |= ParseField();
      } else if (IsBlank(*at_) || IsIgnored()) {
        ++at_;
      } else {
        StrayText(line);
        any_field = true;
      }
    }
    const bool ended = at_++ != added_newline_;
    if (syntax_.strict ? ended && !any_sample : !any_field && !start.key.empty()) {
      LineError(Kind::kCorrupt, "line without a usable sample");
    }
  }

  bool IsIgnored() const {
    if (syntax_.strict) return static_cast<int8_t>(*at_) < ' ';
    // A lone CR was meant as a line's end, so nothing may follow it.
    return IsSpace(*at_) && (*at_ != '\r' || IsSpace(at_[1]));
  }

  void StrayText(const char* line) {
    std::string cause;
    if (*at_ == '\r') {
      cause = kLoneCr;
      ++at_;
    } else if (UnicodeSpaceSize({at_, end_}) > 0) {
      cause = fmt::format("it {}", kFalseBlankHint);
    } else {
      const bool indented = at_ != line && std::all_of(line, at_, IsBlank) && IsDigit(*at_);
      cause = fmt::format("text outside any field: '{}'", WordAt(at_, syntax_.prefix));
      if (indented) cause += "; a key starts in the first column";
      if (*at_ == '#') cause += fmt::format("; a comment starts with '{}#'", syntax_.prefix);
    }
    // Zeros are what a failing disk leaves, in the place of any number of lines.
    const char* const zeros = std::find_if(at_, end_, [](char c) { return c != 0; });
    LineError(Kind::kCorrupt, zeros == at_ ? cause : "text outside any field: zero bytes",
              zeros - at_);
    SkipField();
  }

  void SkipField() {
    while (*at_ != '\n' && *at_ != syntax_.prefix) ++at_;
  }

  // For a comment or a stream that is not wanted, either of which could hide a wanted sample.
  void SkipUnreadField(const char* name) {
    const bool false_blank = *name != kCommentMark && HasFalseBlank({name, at_});
    if (false_blank && !syntax_.strict) {
      LineError(Kind::kCorrupt,
                fmt::format("the field '{}' {}", WordAt(name, syntax_.prefix), kFalseBlankHint));
    }
    SkipField();
    if (syntax_.strict || *at_ == '\n') return;
    // Another field follows. If a CR came between, that field was meant for the next line.
    const size_t cr = std::string_view(name, at_).rfind('\r');
    if (cr != std::string_view::npos && !IsSpace(name[cr + 1])) LineError(Kind::kCorrupt, kLoneCr);
  }

  // Whether it gave a sample.
  bool ParseField() {
    const char* const name = ++at_;
    while (!EndsWord(*at_) && *at_ != syntax_.prefix &&
           !(syntax_.strict && static_cast<int8_t>(*at_) < 0)) {
      ++at_;
    }
    if (at_ == name) LineError(Kind::kCorrupt, "missing stream name");
    const size_t stream = at_ == name || *name == kCommentMark ? kNone : Find({name, at_});
    if (stream == kNone) {
      SkipUnreadField(name);
      return false;
    }

    StreamBuilder& builder = builders_[stream];
    if (std::exchange(seen_on_[stream], serial_) != serial_) {
      if (syntax_.strict) main_lines_ += builder.spec().name == syntax_.main_stream;
    } else if (!syntax_.strict) {
      LineError(Kind::kCorrupt,
                fmt::format("stream '{}' comes twice on the line", builder.spec().name));
      if (builder.spec().layout == StreamSpec::kOneSample) {
        SkipField();
        return false;
      }
    }
    std::optional<Flaw> flaw = ParseSample(at_, syntax_, builder);
    if (!flaw && at_ == added_newline_) flaw = CutShort(builder);
    if (flaw) {
      LineError(flaw->kind, flaw->cause);
      builder.DropSample();
      SkipField();
      return false;
    }
    if (builder.pads() && builder.value_count() < builder.spec().dimension) NotePadding(stream);
    builder.KeepSample();
    return true;
  }

  size_t Find(std::string_view name) {
    // Lines mostly name their streams in one order.
    if (++last_found_ >= builders_.size()) last_found_ = 0;
    if (!builders_.empty() && builders_[last_found_].spec().name == name) return last_found_;
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) return kNone;
    return last_found_ = found->second;
  }

  // For a sample that runs into the end of a file with no final newline.
  std::optional<Flaw> CutShort(const StreamBuilder& builder) const {
    const StreamSpec& spec = builder.spec();
    const bool may_be_empty = spec.layout == StreamSpec::kSparse && spec.dimension > 0;
    if (builder.value_count() > 0 || (may_be_empty && !syntax_.strict)) return std::nullopt;
    return Flaw{Kind::kTruncated, fmt::format("the file ends before a value of '{}'", spec.name)};
  }

  // Told before the memory is taken. Nearly always the sequence's size alone settles it.
  bool FitsOncePadded(const StreamSpec& spec) const {
    const uint64_t most_samples = max_bytes_ / (spec.dimension * spec.element->byte_width());
    return row_->payload.size() <= most_samples ||
           LinesNaming(AsText(row_->payload), spec.name, syntax_.prefix) <= most_samples;
  }

  void NotePadding(size_t stream) {
    const StreamBuilder& builder = builders_[stream];
    const StreamSpec& spec = builder.spec();
    const bool first = std::exchange(sized_for_[stream], row_) != row_;
    if ((first && !FitsOncePadded(spec)) || builder.sequence_bytes() > max_bytes_) {
      Lose(Kind::kLimit, fmt::format("is larger than {} allows once '{}' is padded",
                                     kMaxRecordBytes.variable, spec.name));
    }
    if (spec.padded->exchange(true)) return;
    Warn(Printable(fmt::format(
        "{}: line {}: stream '{}' has {} of its {} values; such samples are padded with zeros",
        settings_.paths[row_->shard], line_, spec.name, builder.value_count(), spec.dimension)));
  }

  void CheckLength() {
    const bool has_main = !syntax_.main_stream.empty();
    const uint64_t lines = has_main ? main_lines_ : line_ - row_->note - 1;
    uint64_t samples = 0;
    for (const StreamBuilder& builder : builders_) {
      if (has_main && builder.spec().name != syntax_.main_stream) continue;
      samples = std::max(samples, builder.samples());
    }
    if (samples == lines) return;
    AddError(Kind::kCorrupt,
             fmt::format("the sequence at line {} has {} samples than lines: {} and {}",
                         row_->note + 1, samples < lines ? "fewer" : "more", samples, lines));
  }

  void CheckCount(const StreamBuilder& builder) const {
    const StreamSpec& spec = builder.spec();
    if (builder.samples() == 0 && spec.required) {
      Lose(Kind::kSchema, fmt::format("has no sample of '{}'", spec.name));
    }
    if (builder.samples() > 1 && spec.layout == StreamSpec::kOneSample) {
      Lose(Kind::kSchema,
           fmt::format("has {} samples of '{}', not one; declare its shape as (None, {})",
                       builder.samples(), spec.name, spec.dimension));
    }
  }

  Location Place(uint64_t offset) const {
    return {settings_.paths[row_->shard], row_->offset + offset, row_->record};
  }

  // No budget covers this. A sequence that is left out is one error, whatever led to it.
  [[noreturn]] void Lose(Kind kind, std::string_view what) const {
    Damage damage{kind, Place(0), row_->payload.size(), 1,
                  fmt::format("the sequence at line {} {}", row_->note + 1, what)};
    if (!errors_.empty()) {
      damage.kind = errors_[0].kind;
      if (!errors_[0].records_lost) damage.records_lost.reset();
      damage.cause = fmt::format("{}; so {}", errors_[0].cause, damage.cause);
    }
    throw BadRow(place_, damage);
  }

  [[gnu::cold]] void LineError(Kind kind, std::string_view cause, uint64_t zeros = 0) {
    AddError(kind, fmt::format("line {}: {}", line_, cause), zeros);
  }

  void AddError(Kind kind, std::string cause, uint64_t zeros = 0) {
    // CNTK places some errors just past their sequence. Recovery would blame the next one for
    // those.
    const bool inspecting = settings_.budget != nullptr && settings_.budget->inspecting();
    const uint64_t offset = std::min<uint64_t>(at_ - begin_, row_->payload.size() - inspecting);
    Damage error{kind, Place(offset), zeros, 0, std::move(cause)};
    if (zeros > 0) error.records_lost.reset();
    if (settings_.budget == nullptr) throw BadRow(place_, error);
    // Held back only to name the cause, should the sequence be lost; a flood goes straight on.
    constexpr size_t kMostHeld = 1000;
    if (errors_.size() == kMostHeld) {
      for (const Damage& held : std::exchange(errors_, {})) settings_.budget->Tolerate(held);
    }
    errors_.push_back(std::move(error));
  }

  static constexpr size_t kNone = SIZE_MAX;

  const ParseSettings& settings_;
  const Syntax& syntax_;
  uint64_t max_bytes_ = kMaxRecordBytes.value();
  std::vector<StreamBuilder> builders_;
  std::unordered_map<std::string_view, size_t> by_name_;
  size_t last_found_ = 0;
  uint64_t serial_ = 0;                // Counts the lines of the batch.
  std::vector<uint64_t> seen_on_;      // By stream: the serial of the last line that named it.
  std::vector<const Row*> sized_for_;  // By stream: the last sequence in which it was padded.

  // Of the sequence at hand.
  const Row* row_ = nullptr;
  size_t place_ = 0;
  std::string ended_;
  const char* begin_ = nullptr;
  const char* at_ = nullptr;
  const char* end_ = nullptr;
  const char* added_newline_ = nullptr;
  uint64_t line_ = 0;  // From 1.
  uint64_t main_lines_ = 0;
  std::vector<Damage> errors_;
};

}  // namespace

std::vector<ArrayPtr> ParseSequences(const ParseSettings& settings,
                                     std::span<const StreamSpec* const> streams,
                                     std::span<const Row> rows) {
  SequenceParser parser(settings, streams);
  for (size_t place = 0; place < rows.size(); ++place) parser.Parse(rows[place], place);
  return parser.Finish();
}

}  // namespace recordmill::ctf
