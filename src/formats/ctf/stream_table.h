#pragma once

#include <array>
#include <deque>
#include <unordered_map>
#include <utility>

#include "formats/ctf/findings.h"
#include "formats/ctf/lanes.h"
#include "formats/ctf/sparse_counter.h"
#include "formats/ctf/syntax.h"

namespace recordmill::ctf {

/// Gathers StreamFigures from fields: it counts gaps and colons, and compares indices as digits.
/// Only a field that would widen its stream is parsed, so that a bad one changes nothing.
class StreamTable {
 public:
  class Walker;

  explicit StreamTable(Syntax syntax) : syntax_(std::move(syntax)), counter_(syntax_.prefix) {
    nameless_.next = &nameless_;
  }
  StreamTable(const StreamTable&) = delete;
  StreamTable& operator=(const StreamTable&) = delete;

  std::vector<StreamFigures> Figures() const;
  /// Judges by the fields so far. Returns false for a name that has not appeared.
  bool IsSparse(std::string_view name) const;

  /// Tries the SparseCounter on a sequence. If this returns nullopt, a Walker must take the
  /// sequence. Call it only if UseAvx2().
  std::optional<LineCounts> CountSparse(std::string_view text);

 private:
  struct Stream {
    StreamFigures figures{};
    Stream* next = nullptr;  // The stream of the field that last came after one of this.
    WordPattern start{};
    uint64_t last_sequence = 0;
    const char* last_name = nullptr;  // Of its latest field in that sequence.
    uint64_t past_digits = 0;         // figures.past_indices, up to 10^7, with one digit per byte.
  };

  [[gnu::noinline]] Stream* Find(const char* name, Stream* before);
  Stream* FindOrAdd(std::string_view name);
  [[gnu::noinline]] bool IsPastIndices(const char* colon, const Stream& stream) const;
  [[gnu::noinline]] bool IsPastFloat(const char* mark) const;
  /// Whether its latest field is an error for sharing a line with the one named at `before`.
  [[gnu::noinline]] bool ComesTwice(const char* before, const Stream& stream) const;
  /// Parses the stream's latest field, and raises its figures to cover it.
  [[gnu::noinline]] void Widen(bool sparse, Stream& stream) const;

  Syntax syntax_;
  std::string_view text_;
  uint64_t sequence_ = 0;
  std::deque<Stream> streams_;
  Stream nameless_;  // Takes what belongs to no stream, and stands before each sequence.
  std::unordered_map<std::string_view, Stream*> by_name_;
  std::array<Stream*, 256> recent_{};

  SparseCounter counter_;
  bool counter_is_current_ = false;  // No Walker has run since it was given the streams.
  // Each refusal in a row doubles the number of sequences that go straight to a Walker, so that a
  // file that does not suit the counter pays next to nothing for the attempts.
  uint32_t pause_ = 0;
  uint32_t pause_left_ = 0;
};

/// Takes the blocks of one sequence in turn. Throws BadData past the limit on columns.
class StreamTable::Walker {
 public:
  /// kPadding readable bytes follow `text`.
  Walker(StreamTable& table, std::string_view text) : table_(table), stream_(&table.nameless_) {
    table.text_ = text;
    table.counter_is_current_ = false;
    ++table.sequence_;
  }

  template <typename Lanes>
  void operator()(const char* at, const Block<Lanes>& block, uint64_t stops, uint64_t fields) {
    // Each mask has one bit per byte. `fields` marks the prefixes that start a field, and `stops`
    // the bytes that end one. `inside` covers the fields, and `items` marks where each value
    // starts.
    const uint64_t names = fields << 1 | field_before_;
    field_before_ = fields >> 63;
    const uint64_t inside = ~AddCarrying(~stops, names, carry_) & ~stops;
    const uint64_t gaps = block.AtMost(' ');
    const uint64_t items = (gaps << 1 | gap_before_) & ~gaps & inside;
    gap_before_ = gaps >> 63;
    // The bytes that need a closer look: starts of fields, colons, and exponents that may be large.
    uint64_t events = fields | (block.Equal(':') & inside);
    if (const uint64_t marks = block.EqualLetter('e') & inside) {
      events |= marks & ((block.AtMost('9') & ~gaps) << 1 | 1) & ~HarmlessExponents<Lanes>(at);
    }
    for (; events != 0; events &= events - 1) {
      const uint64_t before = (events - 1) & ~events;
      const char* const event = at + std::countr_zero(events);
      if ((fields & events & -events) != 0) {
        const uint64_t seen = std::popcount(items & before);
        items_ += seen;
        EndField();
        items_ = -seen;
        BeginField(event + 1);
      } else if (event >= name_end_) {
        if (*event == ':') {
          AddIndex(event);
        } else {
          AddExponent(event);
        }
      }
    }
    items_ += std::popcount(items);
  }

  /// The caller must also call this after the last block.
  void EndField() {
    StreamFigures& figures = stream_->figures;
    figures.items += items_;
    figures.colons += colons_;
    if (widens_ || (colons_ == 0 && items_ > figures.most_items)) [[unlikely]] {
      table_.Widen(colons_ > 0, *stream_);
      widens_ = false;
    }
    colons_ = 0;
  }

 private:
  void BeginField(const char* name) {
    // A match that reaches past the text would rest on the bytes that happen to follow it.
    const char* const end = table_.text_.data() + table_.text_.size();
    Stream* const guess = stream_->next;
    const bool same = guess->start.Starts(name) && name + guess->figures.name.size() < end;
    stream_ = same ? guess : table_.Find(name, stream_);
    StreamFigures& figures = stream_->figures;
    name_end_ = name + figures.name.size();
    const char* const before = std::exchange(stream_->last_name, name);
    if (std::exchange(stream_->last_sequence, table_.sequence_) != table_.sequence_) {
      ++figures.sequences;
    } else if (figures.samples == figures.sequences && table_.ComesTwice(before, *stream_)) {
      // Twice on a line is an error, which must not turn single samples into lists of them.
      stream_ = &table_.nameless_;
      return;
    }
    ++figures.samples;
  }

  void AddExponent(const char* mark) {
    widens_ |= !stream_->figures.past_float && table_.IsPastFloat(mark);
  }

  void AddIndex(const char* colon) {
    constexpr uint64_t kEach = 0x0101010101010101;
    ++colons_;
    if (colon - table_.text_.data() >= 8) {
      const uint64_t digits = __builtin_bswap64(Load<uint64_t>(colon - 8)) ^ ('0' * kEach);
      const uint64_t others = ((digits + (0x80 - 10) * kEach) | digits) & (0x80 * kEach);
      if (others != 0) {
        const uint64_t index = digits & ((others - 1) ^ others) >> 8;
        if (index >= stream_->past_digits) [[unlikely]]
          widens_ = true;
        return;
      }
    }
    widens_ |= table_.IsPastIndices(colon, *stream_);
  }

  StreamTable& table_;
  Stream* stream_;
  // The current field.
  const char* name_end_ = nullptr;
  uint64_t items_ = 0;  // Counted from the start of the block.
  uint64_t colons_ = 0;
  bool widens_ = false;
  // Carried over from one block to the next.
  uint64_t carry_ = 0;
  uint64_t field_before_ = 0;
  uint64_t gap_before_ = 0;
};

}  // namespace recordmill::ctf
