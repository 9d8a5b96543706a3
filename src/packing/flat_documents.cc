// Implements FlatDocuments() of documents.h.

#include <numeric>

#include "contracts/flat_lists.h"
#include "packing/documents.h"

namespace recordmill::packing {
namespace {

class Flat final : public Documents {
 public:
  Flat(std::shared_ptr<const FlatLists> lists, int width, bool remote)
      : lists_(std::move(lists)), width_(width), widest_gap_((remote ? kMiB : 2 * kKiB) / width) {}

  DocumentRange Range(int64_t begin, int64_t end) const override {
    std::vector<int64_t> rows(end - begin);
    std::iota(rows.begin(), rows.end(), begin);
    DocumentRange range{begin};
    range.lengths.reserve(rows.size());
    range.addresses.reserve(rows.size());
    for (const auto& [first, count] : lists_->Find(rows)) {
      range.lengths.push_back(count);
      range.addresses.push_back(first);
    }
    return range;
  }

  Tokens Read(const DocumentRange& range, std::span<const Piece> pieces,
              std::optional<int64_t> /*next*/) const override {
    std::vector<std::pair<uint64_t, size_t>> by_address(pieces.size());
    for (size_t i = 0; i < pieces.size(); ++i) {
      by_address[i] = {range.addresses[pieces[i].document - range.first] + pieces[i].offset, i};
    }
    if (!std::ranges::is_sorted(by_address)) std::ranges::sort(by_address);

    // Pieces that lie close together are one read. The reads lie end to end in memory.
    std::vector<FlatLists::Extent> reads;
    std::vector<uint64_t> places(pieces.size());
    uint64_t before = 0;  // The tokens of all reads but the last.
    for (const auto& [address, piece] : by_address) {
      if (reads.empty() || address > reads.back().first + reads.back().count + widest_gap_) {
        if (!reads.empty()) before += reads.back().count;
        reads.push_back({address, 0});
      }
      FlatLists::Extent& read = reads.back();
      read.count = std::max(read.count, address - read.first + range.StoredIn(pieces[piece]));
      places[piece] = before + address - read.first;
    }
    auto memory = std::make_shared<Buffer>();
    memory->Reserve((before + (reads.empty() ? 0 : reads.back().count)) * width_);
    for (const auto& [first, count] : reads) {
      lists_->Read(first, {memory->Extend(count * width_), count * width_});
    }

    Tokens tokens;
    tokens.starts.reserve(places.size());
    for (const uint64_t place : places) tokens.starts.push_back(memory->data() + place * width_);
    tokens.memory.push_back(std::move(memory));
    return tokens;
  }

 private:
  std::shared_ptr<const FlatLists> lists_;
  uint64_t width_;
  uint64_t widest_gap_;  // In tokens: reading so many costs less than another call.
};

}  // namespace

std::shared_ptr<const Documents> FlatDocuments(std::shared_ptr<const FlatLists> lists, int width,
                                               bool remote) {
  return std::make_shared<Flat>(std::move(lists), width, remote);
}

}  // namespace recordmill::packing
