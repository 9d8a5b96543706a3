#include "formats/ctf/stream_table.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/fail.h"
#include "base/limits.h"
#include "formats/ctf/sample_parser.h"

namespace recordmill::ctf {
namespace {

// From here on a value rounds to infinity as a float32.
constexpr double kPastFloat = 0x1.ffffffp127;

// Takes any sample that some inferred stream could.
const StreamSpec& WidestSpec(bool sparse) {
  static const StreamSpec dense{.layout = StreamSpec::kFlat, .element = arrow::float64()};
  static const StreamSpec pairs{
      .layout = StreamSpec::kSparse, .element = arrow::float64(), .dimension = INT64_MAX};
  return sparse ? pairs : dense;
}

uint64_t DigitBytes(uint64_t number) {
  uint64_t digits = 0;
  for (int shift = 0; number > 0; shift += 8, number /= 10) digits |= number % 10 << shift;
  return digits;
}

}  // namespace

std::vector<StreamFigures> StreamTable::Figures() const {
  std::vector<StreamFigures> all;
  for (const Stream& stream : streams_) all.push_back(stream.figures);
  return all;
}

bool StreamTable::IsSparse(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() && found->second->figures.sparse();
}

std::optional<LineCounts> StreamTable::CountSparse(std::string_view text) {
  if (streams_.size() > SparseCounter::kMostStreams) return std::nullopt;
  if (pause_left_ > 0) {
    --pause_left_;
    return std::nullopt;
  }
  if (!counter_is_current_) {
    std::vector<StreamFigures*> all;
    for (Stream& stream : streams_) all.push_back(&stream.figures);
    counter_is_current_ = counter_.SetStreams(std::move(all));
  }
  if (counter_is_current_) {
    if (const std::optional<LineCounts> lines = counter_.Count(text)) {
      pause_ = 0;
      return lines;
    }
  }
  constexpr uint32_t kLongestPause = 255;
  pause_left_ = pause_;
  pause_ = std::min(2 * pause_ + 1, kLongestPause);
  return std::nullopt;
}

StreamTable::Stream* StreamTable::Find(const char* name, Stream* before) {
  const char* end = name;
  size_t hash = 0;
  for (; end != text_.data() + text_.size() && !EndsWord(*end) && *end != syntax_.prefix; ++end) {
    hash = 31 * hash + *end;
  }
  if (end == name) return &nameless_;
  const std::string_view word(name, end);
  Stream*& stream = recent_[hash % recent_.size()];
  if (stream == nullptr || stream->figures.name != word) stream = FindOrAdd(word);
  // Past the text's end there is no byte to go by.
  if (end != text_.data() + text_.size()) stream->start = WordPattern(name, word.size() + 1);
  return before->next = stream;
}

StreamTable::Stream* StreamTable::FindOrAdd(std::string_view name) {
  if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
  if (HasFalseBlank(name)) Corrupt("the field '{}' {}", name.substr(0, 40), kFalseBlankHint);
  kMaxColumns.Check("a stream count", streams_.size() + 1);
  Stream& stream =
      streams_.emplace_back(Stream{.figures = {std::string(name)}, .next = &nameless_});
  return by_name_[stream.figures.name] = &stream;
}

bool StreamTable::IsPastIndices(const char* colon, const Stream& stream) const {
  const char* begin = colon;
  while (begin != text_.data() && IsDigit(begin[-1])) --begin;
  // One that is too large stays 0 here, and is the parser's to report.
  uint64_t index = 0;
  std::from_chars(begin, colon, index);
  return index >= stream.figures.past_indices;
}

bool StreamTable::IsPastFloat(const char* mark) const {
  const char* begin = mark;
  while (begin != text_.data() && (IsDigit(begin[-1]) || begin[-1] == '.')) --begin;
  double value = 0;
  std::from_chars(begin, text_.data() + text_.size(), value);
  return value >= kPastFloat;
}

bool StreamTable::ComesTwice(const char* before, const Stream& stream) const {
  return !syntax_.strict && std::find(before, stream.last_name, '\n') == stream.last_name;
}

void StreamTable::Widen(bool sparse, Stream& stream) const {
  if (&stream == &nameless_) return;
  const char* const name = stream.last_name;
  const char* const end = std::find_if(name, text_.data() + text_.size(),
                                       [&](char c) { return c == '\n' || c == syntax_.prefix; });
  const std::string field = std::string(name - 1, end) + '\n';
  StreamFigures& figures = stream.figures;
  const char* at = &field[1 + figures.name.size()];
  StreamBuilder sample(&WidestSpec(sparse));
  if (ParseSample(at, syntax_, sample)) return;

  const uint64_t count = sample.value_count();
  for (const double value : std::span(sample.values().as<double>(), count)) {
    figures.past_float |= std::isfinite(value) && std::abs(value) >= kPastFloat;
  }
  if (!sparse) figures.most_items = std::max(figures.most_items, count);
  for (const uint64_t index : std::span(sample.indices().as<uint64_t>(), sparse ? count : 0)) {
    figures.past_indices = std::max(figures.past_indices, index + 1);
  }
  stream.past_digits = DigitBytes(std::min<uint64_t>(figures.past_indices, 10'000'000));
}

}  // namespace recordmill::ctf
