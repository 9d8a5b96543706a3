#include "index/pieces.h"

#include "index/indexer.h"
#include "index/scanner.h"

namespace recordmill {
namespace {

class Piece final : public File {
 public:
  Piece(std::shared_ptr<const File> whole, uint64_t begin, uint64_t end)
      : File({.path = whole->path(), .size = end - begin}),
        whole_(std::move(whole)),
        begin_(begin) {}

  void ReadAt(uint64_t offset, std::span<uint8_t> out) const override {
    whole_->ReadAt(begin_ + offset, out);
  }
  bool MayHaveChanged() const override { return whole_->MayHaveChanged(); }
  bool WasReplaced() const override { return whole_->WasReplaced(); }
  bool remote() const override { return whole_->remote(); }

 private:
  std::shared_ptr<const File> whole_;
  uint64_t begin_;
};

/// Where the first sound frame starts that lies wholly in [begin, end).
std::optional<uint64_t> FirstFrame(const std::shared_ptr<const File>& file, Framing& framing,
                                   uint64_t begin, uint64_t end) {
  const auto input = FileInput(file, begin, end);
  Scanner scanner(file->path(), *input, framing, true);
  for (auto event = scanner.Next(); event != Scanner::Event::kEnd; event = scanner.Next()) {
    if (event == Scanner::Event::kFrame) return begin + scanner.offset();
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::shared_ptr<const File>> CutIntoPieces(const Shard& shard,
                                                       const RecordFormat& format,
                                                       const OpenOptions& options, uint64_t size) {
  const std::shared_ptr<const File>& file = shard.file;
  const uint64_t count = (file->size() + size / 2) / size;
  if (count < 2 || OpenUncompressed(file, format, false).decompressor != nullptr) return {file};
  const uint64_t step = file->size() / count;
  const auto framing = format.MakeFraming(shard, options);
  std::vector<std::shared_ptr<const File>> pieces;
  uint64_t begin = 0;
  for (uint64_t i = 1; i < count; ++i) {
    // The search is on one core, so it gives up where frames are not small beside a piece.
    const auto cut = FirstFrame(file, *framing, i * step, i * step + step / 4);
    if (!cut) break;
    pieces.push_back(std::make_shared<Piece>(file, begin, *cut));
    begin = *cut;
  }
  pieces.push_back(std::make_shared<Piece>(file, begin, file->size()));
  return pieces;
}

}  // namespace recordmill
