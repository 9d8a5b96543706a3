#include "formats/tokens/megatron.h"

#include <numeric>

#include "base/wire.h"

// After the header come an int32 length for each sequence, in tokens; an int64 offset for each, in
// bytes; and the int64 number of each document's first sequence, followed by the count of all.

namespace recordmill::tokens {
namespace {

constexpr std::string_view kMagic("MMIDIDX\0\0", 9);
constexpr std::string_view kOlderMagic("TNTIDX\0\0", 8);
constexpr uint64_t kHeaderSize = 34;
constexpr uint64_t kBytesPerSequence = sizeof(int32_t) + sizeof(int64_t);

TypePtr TypeOfCode(int code) {
  const TypePtr types[] = {nullptr,        arrow::uint8(), arrow::int8(),
                           arrow::int16(), arrow::int32(), arrow::int64(),
                           nullptr,        nullptr,        arrow::uint16()};
  if (code >= std::ssize(types) || !types[code]) {
    Corrupt("its type code, {}, stands for no type of integers", code);
  }
  return types[code];
}

class Documents final : public DocumentIndex {
 public:
  Documents(std::shared_ptr<const File> file, int64_t sequences, int64_t entries, int width)
      : file_(std::move(file)), sequences_(sequences), entries_(entries), width_(width) {}

  int64_t size() const override { return marks_documents() ? entries_ - 1 : sequences_; }

  std::vector<uint64_t> Bounds(int64_t begin, int64_t end) const override {
    const std::vector<int64_t> firsts = FirstSequences(begin, end);
    // The sequence before the first says where that must start.
    const int64_t from = std::max<int64_t>(firsts.front() - 1, 0);
    const auto lengths = Read<int32_t>(kHeaderSize, from, firsts.back());
    const auto offsets =
        Read<uint64_t>(kHeaderSize + sequences_ * sizeof(int32_t), from, firsts.back());
    uint64_t token = 0;
    if (firsts.front() > 0) token = offsets[0] / width_ + lengths[0];

    std::vector<uint64_t> bounds{token};
    for (size_t document = 0; document + 1 < firsts.size(); ++document) {
      for (int64_t sequence = firsts[document]; sequence < firsts[document + 1]; ++sequence) {
        const int32_t length = lengths[sequence - from];
        const uint64_t offset = offsets[sequence - from];
        if (length < 0 || offset != token * width_) {
          throw BadRow(document, Kind::kCorrupt,
                       fmt::format("sequence {} is said to have {} tokens at byte {}, but the one "
                                   "before it ends at byte {}",
                                   sequence, length, static_cast<int64_t>(offset), token * width_));
        }
        token += length;
      }
      bounds.push_back(token);
    }
    return bounds;
  }

 private:
  /// A writer that never ends a document leaves only the first 0. Each sequence then counts as one.
  bool marks_documents() const { return entries_ > 1; }

  template <typename T>
  std::vector<T> Read(uint64_t array, int64_t begin, int64_t end) const {
    std::vector<T> values(end - begin);
    file_->ReadAt(array + begin * sizeof(T),
                  {reinterpret_cast<uint8_t*>(values.data()), values.size() * sizeof(T)});
    return values;
  }

  /// Of documents `begin` to `end`, both included. They ascend, and none is past the last.
  std::vector<int64_t> FirstSequences(int64_t begin, int64_t end) const {
    if (!marks_documents()) {
      std::vector<int64_t> firsts(end - begin + 1);
      std::iota(firsts.begin(), firsts.end(), begin);
      return firsts;
    }
    auto firsts = Read<int64_t>(kHeaderSize + sequences_ * kBytesPerSequence, begin, end + 1);
    for (size_t i = 0; i < firsts.size(); ++i) {
      if (firsts[i] >= (i == 0 ? 0 : firsts[i - 1]) && firsts[i] <= sequences_) continue;
      throw BadRow(i == 0 ? 0 : i - 1, Kind::kCorrupt,
                   fmt::format("a document is said to end at sequence {} of {}, out of order",
                               firsts[i], sequences_));
    }
    return firsts;
  }

  std::shared_ptr<const File> file_;
  int64_t sequences_;
  int64_t entries_;  // Of the list of documents.
  int width_;
};

}  // namespace

bool IsMegatronIndex(std::string_view head) {
  return head.starts_with(kMagic) || head.starts_with(kOlderMagic);
}

MegatronIndex OpenMegatronIndex(std::shared_ptr<const File> file) {
  const std::string head = ReadHead(*file, kHeaderSize);
  if (head.starts_with(kOlderMagic)) {
    throw BadData(Kind::kUnsupported,
                  "this is Megatron's older kind of index (TNTIDX); preprocess the data again with "
                  "--dataset-impl mmap");
  }
  if (!head.starts_with(kMagic)) Corrupt("it does not start with MMIDIDX, as Megatron's do");
  if (head.size() < kHeaderSize) throw BadData(Kind::kTruncated, "it ends inside its header");
  ByteReader in(AsBytes(head).subspan(kMagic.size()));
  if (const auto version = in.Fixed<uint64_t>(); version != 1) {
    throw BadData(Kind::kUnsupported, fmt::format("it has version {}; only 1 is read", version));
  }
  TypePtr type = TypeOfCode(in.Fixed<uint8_t>());
  const auto sequences = in.Fixed<uint64_t>();
  const auto entries = in.Fixed<uint64_t>();

  const uint64_t size = file->size();
  const uint64_t needed = kHeaderSize + sequences * kBytesPerSequence + entries * sizeof(int64_t);
  // The first two tests rule out an overflow in the third.
  const bool is_short = sequences > size || entries > size || needed > size;
  // Multimodal data has one more byte for each sequence.
  if (is_short || (size != needed && size != needed + sequences)) {
    throw BadData(is_short ? Kind::kTruncated : Kind::kCorrupt,
                  fmt::format("its {} bytes do not match the {} sequences and {} document bounds "
                              "that its header counts",
                              size, sequences, entries));
  }
  const int width = type->byte_width();
  return {std::move(type), std::make_unique<Documents>(std::move(file), sequences, entries, width)};
}

}  // namespace recordmill::tokens
