#include "formats/tokens/headers.h"

#include "base/parse_number.h"
#include "base/wire.h"

namespace recordmill::tokens {
namespace {

constexpr std::string_view kNumpyMagic = "\x93NUMPY";
constexpr uint64_t kLlmcHeaderSize = 1024;

[[noreturn]] void Unsupported(const std::string& cause) {
  throw BadData(Kind::kUnsupported, cause);
}

std::optional<Header> ReadLlmcHeader(Bytes head) {
  constexpr uint32_t kGpt2 = 20240520;
  constexpr uint32_t kLlama3 = 20240801;
  constexpr uint32_t kEvaluation = 20240522;
  if (head.size() < 3 * sizeof(uint32_t)) return std::nullopt;
  ByteReader in(head);
  const auto magic = in.Fixed<uint32_t>();
  const auto version = in.Fixed<uint32_t>();
  if (magic == kEvaluation) Unsupported("this is llm.c's multiple-choice data, not a token stream");
  if (magic != kGpt2 && magic != kLlama3) return std::nullopt;
  const bool gpt2 = magic == kGpt2;
  if (version != (gpt2 ? 1 : 7)) Corrupt("llm.c's header has the unknown version {}", version);
  return Header{.family = "llm.c",
                .size = kLlmcHeaderSize,
                .type = gpt2 ? arrow::uint16() : arrow::uint32(),
                .tokens = in.Fixed<uint32_t>(),
                .leading_separator = gpt2 ? 50256 : 128000};
}

/// In the text of a Python dict: what lies between `open` and `close`, after the key.
std::string_view ValueOf(std::string_view dict, std::string_view key, char open, char close) {
  const size_t name = dict.find(fmt::format("'{}'", key));
  const size_t begin = name == dict.npos ? name : dict.find(open, name + key.size() + 2);
  const size_t end = begin == dict.npos ? begin : dict.find(close, begin + 1);
  if (end == dict.npos) Corrupt("its NumPy header has no '{}'", key);
  return dict.substr(begin + 1, end - begin - 1);
}

TypePtr NumpyType(std::string_view code) {
  TypePtr type;
  if (code.size() == 3 && (code[0] == '<' || code[0] == '|') &&
      (code[1] == 'u' || code[1] == 'i')) {
    type = IntegerTypeNamed(fmt::format("{}int{}", code[1] == 'u' ? "u" : "", (code[2] - '0') * 8));
  }
  if (!type) {
    Unsupported(fmt::format("this NumPy array holds '{}', not little-endian integers", code));
  }
  return type;
}

std::vector<uint64_t> NumpyShape(std::string_view tuple) {
  std::vector<uint64_t> shape;
  for (size_t at = 0; (at = tuple.find_first_not_of(", L", at)) != tuple.npos;) {
    const size_t end = std::min(tuple.find_first_of(", L", at), tuple.size());
    const auto size = ParseNumber<uint64_t>(tuple.substr(at, end - at));
    if (!size) Corrupt("its NumPy header has the shape ({})", tuple);
    shape.push_back(*size);
    at = end;
  }
  return shape;
}

Header ReadNumpyHeader(Bytes head) {
  ByteReader in(head.subspan(kNumpyMagic.size()));
  const bool first_version = in.Take(2)[0] == 1;
  const std::string_view dict =
      AsText(in.Take(first_version ? in.Fixed<uint16_t>() : in.Fixed<uint32_t>()));
  Header header{.family = "npy",
                .size = head.size() - in.left(),
                .type = NumpyType(ValueOf(dict, "descr", '\'', '\''))};
  const std::vector<uint64_t> shape = NumpyShape(ValueOf(dict, "shape", '(', ')'));
  if (shape.empty() || shape.size() > 2) {
    Unsupported(fmt::format("this NumPy array has {} axes; tokens have one or two", shape.size()));
  }
  header.tokens = shape[0];
  if (shape.size() == 1) return header;

  if (ValueOf(dict, "fortran_order", ':', ',').ends_with("True")) {
    Unsupported("this NumPy array lies column by column; save numpy.ascontiguousarray() of it");
  }
  if (__builtin_mul_overflow(shape[0], shape[1], &header.tokens)) {
    Corrupt("its NumPy header has the shape ({}, {})", shape[0], shape[1]);
  }
  // Rows of nothing take no bytes, so the file's size would not bound their number.
  header.rows = header.tokens == 0 ? 0 : shape[0];
  return header;
}

}  // namespace

std::optional<Header> ReadHeader(Bytes head) {
  return AsText(head).starts_with(kNumpyMagic) ? ReadNumpyHeader(head) : ReadLlmcHeader(head);
}

TypePtr IntegerTypeNamed(std::string_view name) {
  for (const TypePtr& type : arrow::IntTypes()) {
    if (type->name() == name) return type;
  }
  return nullptr;
}

}  // namespace recordmill::tokens
