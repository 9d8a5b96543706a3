#include "formats/tokens/dolma.h"

#include "base/buffer.h"
#include "base/parse_number.h"
#include "base/wire.h"
#include "codecs/decompressor.h"

namespace recordmill::tokens {
namespace {

/// Takes the text of the list in parts of any size.
class LineParser {
 public:
  void Add(std::string_view text) {
    for (const char letter : text) {
      // A document's id may hold a line break, inside quotes.
      if (letter == '"') quoted_ = !quoted_;
      if (letter == '\n' && !quoted_) {
        EndLine();
      } else if (letter != '\r' && start_.size() < kLongestStart) {
        start_.push_back(letter);
      }
    }
  }

  std::string Finish() {
    EndLine();
    return std::move(lengths_);
  }
  uint64_t documents() const { return documents_; }

 private:
  static constexpr size_t kLongestStart = 48;  // Two numbers of 20 digits, and their commas.

  void EndLine() {
    if (start_.empty()) return;
    const std::string_view line = start_;
    const size_t comma = std::min(line.find(','), line.size() - 1);
    const std::string_view rest = line.substr(comma + 1);
    const auto begin = ParseNumber<uint64_t>(line.substr(0, comma));
    const auto end = ParseNumber<uint64_t>(rest.substr(0, rest.find(',')));
    if (!begin || !end) Corrupt("the line does not start with two token numbers: {}", line);
    if (*begin != end_ || *end < *begin) {
      Corrupt("the document is said to span tokens {} to {}, but the one before it ends at {}",
              *begin, *end, end_);
    }
    AppendVarint(lengths_, *end - *begin);
    end_ = *end;
    ++documents_;
    start_.clear();
  }

  std::string start_;  // Of the current line.
  bool quoted_ = false;
  std::string lengths_;
  uint64_t end_ = 0;  // Of the last document.
  uint64_t documents_ = 0;
};

}  // namespace

std::string ReadDolmaLengths(const std::shared_ptr<const File>& file) {
  const auto input = MakeDecompressor(FileInput(file, 0, file->size()), Compression::kGzip);
  Buffer text(256 * kKiB);
  LineParser parser;
  try {
    while (const size_t size = *input->Read({text.data(), text.size()})) {
      CheckInterrupt();
      parser.Add(AsText(text.bytes().first(size)));
    }
    return parser.Finish();
  } catch (const BadData& bad) {
    throw Error(bad.kind(), {.file = file->path(), .record = parser.documents()}, bad.what());
  }
}

}  // namespace recordmill::tokens
