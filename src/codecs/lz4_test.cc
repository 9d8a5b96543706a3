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
    ASSERT_EQ(DecodeLz4(block.bytes(), room), block.size());
    ASSERT_EQ(AsText(out.bytes()), text);
    ASSERT_EQ(DecodeLz4(block.bytes().first(random() % block.size()), room), std::nullopt);
    ASSERT_EQ(DecodeLz4(block.bytes(), room.first(room.size() - 1)), std::nullopt);
  }
}

TEST(Lz4, RefusesAMatchFromBeforeTheStart) {
  Buffer out(6);
  for (const uint8_t distance : {0, 1, 2}) {
    const Buffer block = Buffer::CopyOf(std::vector<uint8_t>{0x10, 'a', distance, 0, 0x10, 'b'});
    EXPECT_EQ(DecodeLz4(block.bytes(), {out.data(), out.size()}).has_value(), distance == 1);
  }
}

}  // namespace
}  // namespace recordmill
