#include "formats/tokens/headers.h"

#include "base/wire.h"
#include "payloads/array/npy.h"

namespace recordmill::tokens {
namespace {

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

Header ReadNumpyHeader(Bytes head) {
  const arrays::NpyHeader npy = arrays::ReadNpyHeader(head);
  const arrays::ArrayView& array = npy.array;
  if (!array.type || !arrow::is_integer(array.type->id()) || array.big_endian) {
    Unsupported(fmt::format("this NumPy array holds '{}', not little-endian integers", npy.descr));
  }
  const std::vector<int64_t>& shape = array.shape;
  if (shape.empty() || shape.size() > 2) {
    Unsupported(fmt::format("this NumPy array has {} axes; tokens have one or two", shape.size()));
  }
  Header header{.family = "npy", .size = npy.size, .type = array.type};
  header.tokens = shape[0];
  if (shape.size() == 1) return header;

  if (array.column_major) {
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
  return AsText(head).starts_with(arrays::kNpyMagic) ? ReadNumpyHeader(head) : ReadLlmcHeader(head);
}

TypePtr IntegerTypeNamed(std::string_view name) {
  for (const TypePtr& type : arrow::IntTypes()) {
    if (type->name() == name) return type;
  }
  return nullptr;
}

}  // namespace recordmill::tokens
