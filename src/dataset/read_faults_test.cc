#include <arrow/record_batch.h>

#include <atomic>
#include <numeric>

#include "base/fail.h"
#include "base/skip_log.h"
#include "columns/types.h"
#include "dataset/open.h"
#include "dataset/verify.h"
#include "layouts/find_layout.h"
#include "recordmill/loader.h"
#include "recordmill/writer.h"
#include "testing/fixtures.h"

namespace recordmill {
namespace {

constexpr int64_t kRows = 60;

/// Fails the read at which a shared count runs out.
class FailingFile final : public File {
 public:
  FailingFile(std::shared_ptr<const File> file, std::atomic<int>& reads_left)
      : File(file->info()), file_(std::move(file)), reads_left_(reads_left) {}

  void ReadAt(uint64_t offset, std::span<uint8_t> out) const override {
    if (reads_left_-- == 0) Fail(Kind::kIo, {path(), offset}, "the disk is gone");
    file_->ReadAt(offset, out);
  }
  bool MayHaveChanged() const override { return false; }

 private:
  std::shared_ptr<const File> file_;
  std::atomic<int>& reads_left_;
};

class ReadFaults : public ::testing::TestWithParam<const char*> {
 protected:
  ReadFaults() {
    Buffer ids;
    for (int64_t id = 0; id < kRows; ++id) ids.Push(id);
    Writer writer(folder_.path() + "/" + GetParam(), {.shard_size = kRows / 4});
    writer.WriteBatch(MakeBatch(arrow::schema({arrow::field("id", arrow::int64(), false)}), kRows,
                                {NumberArray(arrow::int64(), std::move(ids))}));
    writer.Close();
    options_.features = {{"id", {.dtype = arrow::int64(), .shape = std::vector<int64_t>()}}};
  }

  /// Calls `read` with the Nth read failing, for every N that it reaches.
  void FailEachRead(const std::function<void(const Layout&)>& read) {
    for (int sound_reads = 0;; ++sound_reads) {
      std::atomic<int> left = sound_reads;
      Layout layout = FindLayout({folder_.path()}, options_);
      for (Shard& shard : layout.shards)
        shard.file = std::make_shared<FailingFile>(shard.file, left);
      const std::optional<Error> error = ErrorOf([&] { read(layout); });
      if (left >= 0) {
        EXPECT_FALSE(error);
        EXPECT_GE(sound_reads, 8);
        return;
      }
      ASSERT_TRUE(error) << "read " << sound_reads;
      EXPECT_EQ(error->kind(), Kind::kIo) << error->what();
      EXPECT_TRUE(error->where().file.starts_with(folder_.path()));
    }
  }

  TempFolder folder_;
  OpenOptions options_{.on_error = OnError::kSkip, .cache_index = false};
};

TEST_P(ReadFaults, AFailedReadEndsAnEpochAndItsStateResumesIt) {
  const LoaderOptions how{.batch_size = 7, .shuffle = true, .threads = 3};
  FailEachRead([&](const Layout& layout) {
    const Dataset data(OpenLayout(layout, options_, MakeSkipLog(options_)));
    std::vector<int64_t> ids;
    const auto drain = [&](Loader& loader) {
      Epoch epoch = loader.Begin();
      while (const auto batch = epoch.Next()) {
        const auto* values = batch->column_data(0)->GetValues<int64_t>(1);
        ids.insert(ids.end(), values, values + batch->num_rows());
      }
    };
    Loader loader(data, how);
    const std::optional<Error> error = ErrorOf([&] { drain(loader); });
    if (error) {
      Loader resumed(data, how);
      resumed.LoadState(loader.SaveState());
      drain(resumed);
    }
    std::vector<int64_t> all(kRows);
    std::iota(all.begin(), all.end(), 0);
    std::ranges::sort(ids);
    EXPECT_EQ(ids, all);
    EXPECT_TRUE(data.skipped().empty());
    if (error) throw Error(*error);
  });
}

TEST_P(ReadFaults, AFailedReadIsNeitherDamageNorAPass) {
  FailEachRead([&](const Layout& layout) {
    const Verified found = VerifyLayout(layout, options_);
    EXPECT_EQ(found.records, kRows);
    EXPECT_TRUE(found.damage.empty());
  });
}

INSTANTIATE_TEST_SUITE_P(Formats, ReadFaults,
                         ::testing::Values("a.tfrecord", "a.tfrecord.gz", "a.ctf", "a.parquet"));

}  // namespace
}  // namespace recordmill
