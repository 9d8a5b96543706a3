#include "formats/ctf/sample_parser.h"

#include "formats/ctf/numbers.h"

namespace recordmill::ctf {
namespace {

template <typename T>
class SampleParser {
 public:
  SampleParser(const char* at, const Syntax& syntax, StreamBuilder& out)
      : at_(at), prefix_(syntax.prefix), strict_(syntax.strict), out_(out) {}

  const char* at() const { return at_; }

  std::optional<Flaw> Dense() {
    while (NextItem()) {
      if (const Parsed parsed = Value(); parsed != Parsed::kFine) return BadValue(parsed);
    }
    if (out_.pads() && out_.value_count() > spec().dimension) {
      return Flaw{Kind::kSchema, fmt::format("too many dense values: '{}' has {}, not {}",
                                             spec().name, out_.value_count(), spec().dimension)};
    }
    return std::nullopt;
  }

  std::optional<Flaw> Sparse() {
    // An inferred dimension covers every sound sample, so past it the real flaw is still to come.
    const char* outside = nullptr;
    while (NextItem()) {
      uint64_t index = 0;
      bool overflow = false;
      for (; IsDigit(*at_); ++at_) {
        overflow |= __builtin_mul_overflow(index, 10, &index);
        overflow |= __builtin_add_overflow(index, *at_ - '0', &index);
      }
      if (at_ == item_) return Bad("bad sparse index");
      if (overflow || index >= spec().dimension) {
        if (overflow || !spec().inferred) return IndexOutOfRange(item_);
        outside = item_;
      }
      if (*at_ != ':') return Bad("missing colon");
      ++at_;
      if (const Parsed parsed = Value(); parsed != Parsed::kFine) return BadValue(parsed);
      out_.indices().Push(index);
    }
    if (outside != nullptr) return IndexOutOfRange(outside);
    return std::nullopt;
  }

 private:
  const StreamSpec& spec() const { return out_.spec(); }

  // CNTK's `char` is signed, so bytes above 127 are control characters to it.
  bool EndsItem(char c) const {
    return EndsWord(c) || c == prefix_ || (strict_ && static_cast<uint8_t>(c) > 127);
  }

  bool NextItem() {
    while (IsBlank(*at_)) ++at_;
    item_ = at_;
    return !EndsItem(*at_);
  }

  Parsed Value() {
    T value = 0;
    const Parsed parsed = ParseNumber(at_, value);
    out_.values().Push(value);
    // CNTK reads "1-2" as two values, and one that is too large as infinity.
    if (!strict_) return EndsItem(*at_) ? parsed : Parsed::kMalformed;
    return parsed == Parsed::kOutOfRange && std::is_floating_point_v<T> ? Parsed::kFine : parsed;
  }

  [[gnu::cold]] Flaw Bad(std::string_view what) const {
    // Under CNTK's rules an item may start right after a number; show that too.
    const char* word = item_;
    while (!EndsWord(word[-1]) && word[-1] != prefix_ && item_ - word < 20) --word;
    std::string hint;
    if (*at_ == ',' && IsDigit(at_[-1])) {
      hint = "; write a decimal point, not a decimal comma, and blanks between values";
    } else if (*at_ == ':' && spec().layout != StreamSpec::kSparse) {
      hint = "; a stream of index:value pairs is declared with sparse=True";
    }
    if (UnicodeSpaceSize(WordAt(at_, prefix_)) > 0) hint = fmt::format("; it {}", kFalseBlankHint);
    return {Kind::kCorrupt, fmt::format("{} in stream '{}': '{}'{}", what, spec().name,
                                        WordAt(word, prefix_), hint)};
  }

  [[gnu::cold]] Flaw BadValue(Parsed parsed) const {
    if (parsed == Parsed::kMalformed) return Bad("bad number");
    return {Kind::kSchema,
            fmt::format("'{}' in stream '{}' does not fit {}{}", WordAt(item_, prefix_),
                        spec().name, TypeName(spec().element),
                        std::is_same_v<T, float> ? "; read it as float64" : "")};
  }

  [[gnu::cold]] Flaw IndexOutOfRange(const char* item) const {
    return {Kind::kSchema,
            fmt::format("sparse index out of range: '{}' in stream '{}' of dimension {}",
                        WordAt(item, prefix_), spec().name, spec().dimension)};
  }

  const char* at_;
  const char* item_ = nullptr;
  char prefix_;
  bool strict_;
  StreamBuilder& out_;
};

template <typename T>
std::optional<Flaw> ParseAs(const char*& at, const Syntax& syntax, StreamBuilder& out) {
  SampleParser<T> parser(at, syntax, out);
  std::optional<Flaw> flaw =
      out.spec().layout == StreamSpec::kSparse ? parser.Sparse() : parser.Dense();
  at = parser.at();
  return flaw;
}

}  // namespace

std::optional<Flaw> ParseSample(const char*& at, const Syntax& syntax, StreamBuilder& out) {
  switch (out.spec().element->id()) {
    case arrow::Type::FLOAT:
      return ParseAs<float>(at, syntax, out);
    case arrow::Type::DOUBLE:
      return ParseAs<double>(at, syntax, out);
    case arrow::Type::UINT64:
      return ParseAs<uint64_t>(at, syntax, out);
    default:
      return ParseAs<int64_t>(at, syntax, out);
  }
}

std::string_view WordAt(const char* word, char prefix) {
  size_t size = 1;
  if (*word == '\n') return {};
  while (size < 40 && !EndsWord(word[size]) && word[size] != prefix) ++size;
  return {word, size};
}

}  // namespace recordmill::ctf
