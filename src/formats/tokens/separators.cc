#include "formats/tokens/separators.h"

#include "base/wire.h"

namespace recordmill::tokens {
namespace {

template <typename Token>
std::string Scan(const TokenFile& file, uint64_t tokens) {
  constexpr uint64_t kTokensAtOnce = kMiB / sizeof(Token);
  const auto id = static_cast<Token>(file.separator->id);
  const uint64_t past_separator = file.separator->leading ? 0 : 1;
  std::string lengths;
  uint64_t start = 0;  // Of the current document.
  const auto end_at = [&](uint64_t end) {
    if (end > start) AppendVarint(lengths, end - start);
    start = end;
  };

  Buffer buffer;
  bool found = false;
  for (uint64_t first = 0; first < tokens; first += kTokensAtOnce) {
    CheckInterrupt();
    const uint64_t count = std::min(kTokensAtOnce, tokens - first);
    buffer.Resize(count * sizeof(Token));
    file.data->ReadAt(file.ByteOf(first), {buffer.data(), buffer.size()});
    const Token* const begin = buffer.as<Token>();
    const Token* const end = begin + count;
    for (const Token* at = std::find(begin, end, id); at != end; at = std::find(at + 1, end, id)) {
      found = true;
      end_at(first + (at - begin) + past_separator);
    }
  }
  end_at(file.tokens);  // In a cut file that is past the end, which shows the document as cut.
  if (!found && tokens > 0) {
    Warn(fmt::format("{}: the separator {} never occurs in it, so it is one document",
                     file.data->path(), file.separator->id));
  }
  return lengths;
}

}  // namespace

std::string ScanForSeparators(const TokenFile& file, uint64_t tokens) {
  switch (file.type->byte_width()) {
    case 1:
      return Scan<uint8_t>(file, tokens);
    case 2:
      return Scan<uint16_t>(file, tokens);
    case 4:
      return Scan<uint32_t>(file, tokens);
    default:
      return Scan<uint64_t>(file, tokens);
  }
}

}  // namespace recordmill::tokens
