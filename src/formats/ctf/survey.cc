#include "formats/ctf/survey.h"

#include <algorithm>
#include <cassert>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "formats/ctf/stream_table.h"

namespace recordmill::ctf {
namespace {

// Shows each block to visit(its start, the block, the ends of fields, the starts of data fields).
template <typename Lanes, typename Visit>
LineCounts WalkLines(std::string_view text, char prefix, Visit&& visit) {
  LineCounts counts;
  uint64_t carry = 0;
  for (size_t at = 0; at < text.size(); at += 64) {
    const Block<Lanes> block(&text[at]);
    uint64_t ends = block.Equal('\n');
    const uint64_t prefixes = block.Equal(prefix);
    uint64_t stops = ends | prefixes;
    uint64_t fields = prefixes & ~Block<Lanes>(&text[at] + 1).Equal(kCommentMark);
    if (const size_t left = text.size() - at; left <= 64) {
      ends &= LowBits(left);
      stops |= ~LowBits(left);
      fields &= LowBits(left - 1);
    }
    counts.ended += std::popcount(ends);
    counts.with_fields += std::popcount(AddCarrying(~ends, fields, carry) & ends);
    visit(&text[at], block, stops, fields);
  }
  counts.with_fields += carry;
  return counts;
}

template <typename Lanes>
LineCounts Walk(std::string_view text, char prefix, StreamTable* table) {
  if (table == nullptr) return WalkLines<Lanes>(text, prefix, [](auto&&...) {});
  StreamTable::Walker walker(*table, text);
  const LineCounts counts = WalkLines<Lanes>(text, prefix, walker);
  walker.EndField();
  return counts;
}

RECORDMILL_CTF_VECTOR LineCounts WalkVector(std::string_view text, char prefix,
                                            StreamTable* table) {
  return Walk<VectorLanes>(text, prefix, table);
}

class SequenceSurvey final : public Survey {
 public:
  SequenceSurvey(Syntax syntax, bool streams, bool vector)
      : syntax_(std::move(syntax)), table_(syntax_), streams_(streams), vector_(vector) {}

  Tally Add(Bytes payload, uint64_t /*offset*/, int64_t /*record*/) override {
    const std::string_view text = AsText(payload);
    const uint64_t line = line_;
    try {
      return AddSequence(text);
    } catch (const BadData& bad) {
      AddFiller(payload);
      throw BadData(bad.kind(), fmt::format("line {}: {}", line + 1, bad.what()));
    }
  }

  void AddFiller(Bytes filler) override { line_ += std::ranges::count(filler, '\n'); }

  std::string Findings() const override {
    ctf::Findings found = found_;
    found.streams = table_.Figures();
    return found.Encode();
  }

  uint64_t Revision() const override {
    uint64_t hash = 0;
    const auto add = [&](auto... numbers) { ((hash = HashCombine(hash, numbers)), ...); };
    add(started_, found_.symbolic, found_.binary_keys, found_.unsigned_keys);
    for (const StreamFigures& stream : table_.Figures()) {
      add(stream.sparse(), stream.dimension(), stream.past_float, stream.sequences == sequences_,
          stream.samples == stream.sequences);
    }
    return hash;
  }

 private:
  Tally AddSequence(std::string_view text) {
    if (!started_) Start(text);
    if (streams_ && !syntax_.strict && text.back() != '\n') RefuseCutLine(text);
    if (found_.keyed) AddKey(ReadLineStart(text, syntax_));
    const bool has_main = !syntax_.main_stream.empty();
    uint64_t samples = has_main ? LinesNaming(text, syntax_.main_stream, syntax_.prefix) : 0;
    const bool is_row = !has_main || samples > 0;

    const LineCounts lines = CountLines(text, streams_ && is_row ? &table_ : nullptr);
    if (!has_main)
      samples = syntax_.strict ? lines.ended + (text.back() != '\n') : lines.with_fields;
    found_.samples += samples;
    sequences_ += is_row;
    line_ += lines.ended;
    return {is_row, static_cast<uint32_t>(samples), line_ - lines.ended};
  }

  // Also adds the fields to `table`, if there is one.
  LineCounts CountLines(std::string_view text, StreamTable* table) const {
    const bool starts_with_field =
        text.size() > 1 && text[0] == syntax_.prefix && text[1] != kCommentMark;
    if (table == nullptr && !found_.keyed && starts_with_field) {
      // Without keys a sequence is one line, so the rest of it has nothing to add.
      assert(text.find('\n') >= text.size() - 1);
      return {.ended = text.back() == '\n', .with_fields = 1};
    }
    if (!vector_) return Walk<PortableLanes>(text, syntax_.prefix, table);
    if (table != nullptr) {
      if (const std::optional<LineCounts> lines = table->CountSparse(text)) return *lines;
    }
    return WalkVector(text, syntax_.prefix, table);
  }

  void Start(std::string_view text) {
    const bool keyed = !syntax_.skip_ids && text[0] != syntax_.prefix;
    if (keyed && ReadLineStart(text, syntax_).key.empty()) {
      Corrupt("the first line must start with a key or with '{}', not with '{}'{}", syntax_.prefix,
              text.substr(0, std::min<size_t>(text.find_first_of("\r\n"), 40)),
              syntax_.keys == KeyStyle::kNumeric ? "; keys='symbolic' allows any key" : "");
    }
    if (!keyed && syntax_.strict && syntax_.keys == KeyStyle::kSymbolic) {
      Corrupt("symbolic keys need a key on the first line");
    }
    started_ = true;
    found_.keyed = keyed;
    found_.first_line = line_;
  }

  // A file that stops where a value is due was cut there. Its last word may be half a name, and its
  // last sequence lacks streams, so that sequence must have no say in the schema.
  void RefuseCutLine(std::string_view text) const {
    std::string_view line = text.substr(text.rfind('\n') + 1);
    while (!line.empty() && IsBlank(line.back())) line.remove_suffix(1);
    const size_t field = line.rfind(syntax_.prefix);
    if (field == line.npos) {
      const bool key_alone = found_.keyed && !line.empty() && IsBlank(text.back()) &&
                             std::ranges::all_of(line, IsDigit);
      if (key_alone) throw BadData(Kind::kTruncated, "the file ends after a key");
      return;
    }
    const std::string_view name = line.substr(field + 1);
    // A sparse sample may be empty. The table has not seen this sequence yet, so a name that came
    // earlier in it is left to the parser.
    if (std::ranges::any_of(name, EndsWord) || name.starts_with(kCommentMark) ||
        table_.IsSparse(name) || (!name.empty() && LinesNaming(text, name, syntax_.prefix) > 1)) {
      return;
    }
    throw BadData(Kind::kTruncated,
                  fmt::format("the file ends before a value of '{}'", name.substr(0, 40)));
  }

  void AddKey(const LineStart& start) {
    if (!start.numeric || found_.symbolic) {
      // A key that is declared as text may be anything. One that is only taken for text may not.
      if (syntax_.keys == KeyStyle::kTell && HasFalseBlank(start.key)) {
        Corrupt("the key '{}' {}", start.key.substr(0, 40), kFalseBlankHint);
      }
      found_.symbolic = true;
      found_.binary_keys |= !IsUtf8(start.key);
      return;
    }
    // Only keys past the range of int64 change the column's type.
    constexpr size_t kSafeDigits = 18;
    if (start.key.size() <= kSafeDigits) return;
    const std::optional<uint64_t> key = ParseNumber<uint64_t>(start.key);
    if (!key) {
      Corrupt("the key {} does not fit 64 bits; keys='symbolic' reads it as text",
              start.key.substr(0, 40));
    }
    found_.unsigned_keys |= *key > INT64_MAX;
  }

  Syntax syntax_;
  StreamTable table_;
  bool streams_;
  bool vector_;
  bool started_ = false;
  uint64_t line_ = 0;
  uint64_t sequences_ = 0;
  ctf::Findings found_;
};

}  // namespace

std::unique_ptr<Survey> MakeSequenceSurvey(Syntax syntax, bool streams, bool vector) {
  return std::make_unique<SequenceSurvey>(std::move(syntax), streams, vector);
}

}  // namespace recordmill::ctf
