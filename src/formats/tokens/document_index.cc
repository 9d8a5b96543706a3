#include "formats/tokens/document_index.h"

#include "base/varint_list.h"

namespace recordmill::tokens {
namespace {

class Even final : public DocumentIndex {
 public:
  Even(int64_t documents, uint64_t length) : documents_(documents), length_(length) {}

  int64_t size() const override { return documents_; }
  std::vector<uint64_t> Bounds(int64_t begin, int64_t end) const override {
    std::vector<uint64_t> bounds;
    for (int64_t document = begin; document <= end; ++document) {
      bounds.push_back(document * length_);
    }
    return bounds;
  }

 private:
  int64_t documents_;
  uint64_t length_;
};

class Ends final : public DocumentIndex {
 public:
  explicit Ends(std::shared_ptr<const File> file) : file_(std::move(file)) {}

  int64_t size() const override { return static_cast<int64_t>(file_->size() / sizeof(uint64_t)); }
  std::vector<uint64_t> Bounds(int64_t begin, int64_t end) const override {
    std::vector<uint64_t> bounds(end - begin + 1);
    // The file leaves out the 0 at which the first document starts.
    const std::span stored = std::span(bounds).subspan(begin == 0 ? 1 : 0);
    file_->ReadAt(std::max<int64_t>(begin - 1, 0) * sizeof(uint64_t),
                  {reinterpret_cast<uint8_t*>(stored.data()), stored.size_bytes()});
    return bounds;
  }

 private:
  std::shared_ptr<const File> file_;
};

class Listed final : public DocumentIndex {
 public:
  explicit Listed(std::string lengths) : lengths_(std::move(lengths)) {}

  int64_t size() const override { return lengths_.size(); }
  std::vector<uint64_t> Bounds(int64_t begin, int64_t end) const override {
    std::vector<uint64_t> bounds{lengths_.Sum(begin)};
    for (const uint64_t length : lengths_.Values(begin, end)) {
      bounds.push_back(bounds.back() + length);
    }
    return bounds;
  }

 private:
  VarintList lengths_;
};

}  // namespace

std::unique_ptr<DocumentIndex> EvenIndex(int64_t documents, uint64_t length) {
  return std::make_unique<Even>(documents, length);
}

std::unique_ptr<DocumentIndex> EndsIndex(std::shared_ptr<const File> file) {
  return std::make_unique<Ends>(std::move(file));
}

std::unique_ptr<DocumentIndex> ListedIndex(std::string lengths) {
  return std::make_unique<Listed>(std::move(lengths));
}

}  // namespace recordmill::tokens
