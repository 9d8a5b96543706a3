// The contracts of a container, tried with one that the registry does not have.

#include "source/record_source.h"

#include <arrow/record_batch.h>
#include <gmock/gmock.h>

#include "base/skip_log.h"
#include "formats/tfrecord/framing.h"
#include "index/indexer.h"
#include "index/locate.h"
#include "payloads/registry.h"
#include "source/gather.h"
#include "testing/fixtures.h"

namespace recordmill {
namespace {

using ::testing::ElementsAre;

/// What a folder's metadata would say of a shard: where its frames lie, and where it ends.
struct Listed final : ShardContext {
  std::string Version() const override { return std::to_string(end); }

  std::vector<StoredFrame> frames;
  uint64_t end = 0;
};

class ListedFraming final : public Framing {
 public:
  explicit ListedFraming(uint64_t end) : end_(end) {}

  Extent Measure(Bytes bytes, uint64_t offset, bool final) override {
    return frames_.Measure(bytes, offset, final);
  }
  void Unpack(Bytes frame, uint64_t offset, Payloads& out) const override {
    frames_.Unpack(frame, offset, out);
  }
  size_t FindFrame(Bytes bytes, uint64_t offset) const override {
    return frames_.FindFrame(bytes, offset);
  }
  void CheckEnd(uint64_t offset) const override {
    if (offset < end_) throw BadData(Kind::kTruncated, "more was promised");
  }

 private:
  TfRecordFraming frames_;
  uint64_t end_;
};

class ListedLocator final : public Locator {
 public:
  explicit ListedLocator(std::span<const StoredFrame> frames) : rest_(frames) {}

  std::optional<StoredFrame> NextFrame() override {
    if (rest_.empty()) return std::nullopt;
    const StoredFrame frame = rest_.front();
    rest_ = rest_.subspan(1);
    return frame;
  }

 private:
  std::span<const StoredFrame> rest_;
};

class ListedFormat final : public RecordFormat {
 public:
  ListedFormat() : RecordFormat({.name = "listed", .payloads = {"json"}, .checksums = true}) {}

  Match Detect(Bytes, bool) const override { return Match::kYes; }
  std::unique_ptr<Framing> MakeFraming(const Shard& shard, const OpenOptions&) const override {
    return std::make_unique<ListedFraming>(shard.ContextAs<Listed>()->end);
  }
  std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions& options) const override {
    return MakeGeneralPayload(options);
  }
  std::unique_ptr<Locator> MakeLocator(const Shard& shard, const OpenOptions&) const override {
    return std::make_unique<ListedLocator>(shard.ContextAs<Listed>()->frames);
  }
  uint64_t ChunkBytes(const OpenOptions&, bool) const override { return 100; }
};

class RecordSourceTest : public ::testing::Test {
 protected:
  RecordSourceTest() {
    for (int i = 0; i < 20; ++i) {
      const uint64_t offset = content_.size();
      TfRecordFraming::Append(AsBytes(fmt::format(R"({{"n": {}}})", i * i)), content_);
      listed_->frames.push_back({offset, content_.size() - offset});
    }
    listed_->end = content_.size();
  }

  Shard WriteShard() const {
    const std::string path = folder_.Write("shard", content_);
    return {.path = path, .file = OpenIfPresent(path, {}), .context = listed_};
  }
  SourcePtr Open(const Shard& shard, const std::string& payload) const {
    const OpenOptions options{.payload = payload, .index = folder_.path() + "/cache"};
    return OpenRecordSource({&format_, {shard}}, ChoosePayload(format_, options), options,
                            std::make_shared<SkipLog>(OnError::kRaise, std::nullopt));
  }
  std::optional<ShardIndex> Locate(const Shard& shard) const {
    return LocateFrames(shard, {format_, *raw_, options_, true, raw_->NeedsSurvey()});
  }
  static std::shared_ptr<arrow::RecordBatch> ReadChunk(const Source& source, int64_t chunk) {
    return ReadRows(source, PicksOf(source.chunks(), chunk)).batch;
  }

  const TempFolder folder_;
  const ListedFormat format_;
  const OpenOptions options_{.payload = "raw"};
  const std::unique_ptr<PayloadFormat> raw_ = ChoosePayload(format_, options_);
  std::string content_;
  std::shared_ptr<Listed> listed_ = std::make_shared<Listed>();
};

TEST_F(RecordSourceTest, AGeneralPayloadWorksInAnyContainer) {
  const auto batch = ReadChunk(*Open(WriteShard(), "json"), 0);
  ASSERT_THAT(batch->schema()->field_names(), ElementsAre("n"));
  const auto* values = batch->column_data(0)->GetValues<int64_t>(1);
  EXPECT_THAT(std::vector(values, values + batch->num_rows()), ElementsAre(0, 1, 4, 9));
}

TEST_F(RecordSourceTest, StoredOffsetsGiveTheChunksOfAScan) {
  const Shard shard = WriteShard();
  const std::optional<ShardIndex> located = Locate(shard);
  const ShardIndex scanned = ScanShard(shard, {format_, *raw_, options_}, false);
  ASSERT_TRUE(located);
  ASSERT_EQ(located->chunks.size(), scanned.chunks.size());
  for (size_t i = 0; i < scanned.chunks.size(); ++i) {
    EXPECT_EQ(located->chunks[i].rows, scanned.chunks[i].rows);
    EXPECT_EQ(located->chunks[i].bytes, scanned.chunks[i].bytes);
  }
}

TEST_F(RecordSourceTest, WrongOffsetsLeadToAScan) {
  const Shard shard = WriteShard();
  const StoredFrame last = listed_->frames.back();
  for (const StoredFrame& wrong :
       std::vector<StoredFrame>{{last.offset - 1, last.size},
                                {last.offset, last.size + 1},
                                {UINT64_MAX, 2},
                                {last.offset, last.size, 0},
                                {last.offset, last.size, UINT64_MAX},
                                {last.offset, last.size, 1, UINT64_MAX}}) {
    listed_->frames.back() = wrong;
    EXPECT_FALSE(Locate(shard));
    EXPECT_EQ(Open(shard, "raw")->num_rows(), 20);
  }
}

TEST_F(RecordSourceTest, ALocatedShardIsVerifiedAsItIsRead) {
  content_[listed_->frames[1].offset + TfRecordFraming::kHeaderSize] ^= 1;
  const SourcePtr source = Open(WriteShard(), "raw");
  EXPECT_FALSE(source->vouched());
  EXPECT_GT(ReadChunk(*source, 1)->num_rows(), 0);
  const auto error = ErrorOf([&] { ReadChunk(*source, 0); });
  ASSERT_TRUE(error);
  EXPECT_EQ(error->where().record, 1);
}

TEST_F(RecordSourceTest, ALocatedShardThatWasReplacedIsRefused) {
  const SourcePtr source = Open(WriteShard(), "raw");
  folder_.Write("shard", content_ + content_);
  const auto error = ErrorOf([&] { ReadChunk(*source, 0); });
  ASSERT_TRUE(error);
  EXPECT_EQ(error->kind(), Kind::kChanged);
}

TEST_F(RecordSourceTest, AFramingCanMissWhatShouldFollowTheEnd) {
  const Shard shard = WriteShard();
  EXPECT_EQ(Open(shard, "json")->num_rows(), 20);
  // The file is the same, so only the context's version keeps the cached index from being used.
  ++listed_->end;
  const auto error = ErrorOf([&] { Open(shard, "json"); });
  ASSERT_TRUE(error);
  EXPECT_EQ(error->kind(), Kind::kTruncated);
  EXPECT_EQ(error->where().byte_offset, content_.size());
}

}  // namespace
}  // namespace recordmill
