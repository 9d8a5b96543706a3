#include "codecs/lz4.h"

#include <arrow/util/compression.h>
#include <gtest/gtest.h>

#include <random>

#include "base/buffer.h"
#include "base/status.h"

namespace recordmill {
namespace {

/// Literals, runs, and repeats at every short distance.
std::string Compressible(std::mt19937& random) {
  std::string text(1, 'a');
  for (int piece = static_cast<int>(random() % 12); piece > 0; --piece) {
    const size_t distance = 1 + random() % std::min<size_t>(text.size(), 40);
    const bool repeat = random() % 2 == 0;
    for (size_t size = random() % (piece == 3 ? 600 : 24); size > 0; --size) {
      text += repeat ? text[text.size() - distance] : static_cast<char>(random());
    }
  }
  return text;
}

TEST(Lz4, DecodesWhatTheReferenceEncoderWritesAndNoPartOfIt) {
  const auto codec = Unwrap(arrow::util::Codec::Create(arrow::Compression::LZ4));
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const std::string text = Compressible(random);
    Buffer block(codec->MaxCompressedLen(std::ssize(text), nullptr));
    block.Resize(Unwrap(codec->Compress(std::ssize(text), AsBytes(text).data(),
                                        static_cast<int64_t>(block.size()), block.data())));
    ASSERT_TRUE(Lz4SizesAgree(block.size(), text.size()));
    Buffer out(text.size());
    const std::span room(out.data(), out.size());
    ASSERT_TRUE(DecodeLz4(block.bytes(), room));
    ASSERT_EQ(AsText(out.bytes()), text);
    const Bytes cut = block.bytes().first(random() % block.size());
    ASSERT_FALSE(DecodeLz4(cut, room));
    ASSERT_EQ(FindLz4End(cut, text.size()), std::nullopt);
    ASSERT_FALSE(DecodeLz4(block.bytes(), room.first(room.size() - 1)));

    const size_t end = block.size();
    block.Append(AsBytes("the next record"));
    ASSERT_EQ(FindLz4End(block.bytes(), text.size()), end);
    ASSERT_FALSE(DecodeLz4(block.bytes(), room));
  }
}

}  // namespace
}  // namespace recordmill
