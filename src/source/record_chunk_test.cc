#include "source/record_chunk.h"

#include <gmock/gmock.h>

#include "formats/tfrecord/framing.h"
#include "testing/fixtures.h"

namespace recordmill {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Loads what an index might say of a file of 100 bytes.
void LoadAsIndexed(const ChunkExtent& extent, int64_t rows) {
  const TempFolder folder;
  const TfRecordFraming framing;
  const std::string map = ChunkMapBuilder().Finish(extent);
  const RecordNumbers numbers{ShardIndex()};
  const RecordChunk chunk({.file = OpenIfPresent(folder.Write("a", std::string(100, 'x')), {}),
                           .compression = extent.restart ? Compression::kGzip : Compression::kNone,
                           .framing = framing,
                           .map = AsBytes(map),
                           .rows = rows,
                           .numbers = numbers},
                          std::nullopt);
}

TEST(RecordChunk, SizesThatTheFileCannotHoldAreRefused) {
  const auto too_large = ThrowsMessage<BadData>(HasSubstr("larger than its file"));
  EXPECT_THAT([] { LoadAsIndexed({.size = 101}, 1); }, too_large);
  EXPECT_THAT([] { LoadAsIndexed({.size = 4 * kGiB, .restart = RestartPoint()}, 1); }, too_large);
  EXPECT_THAT([] { LoadAsIndexed({.size = 100}, int64_t{1} << 33); },
              ThrowsMessage<BadData>(HasSubstr("more rows than bytes")));
}

}  // namespace
}  // namespace recordmill
