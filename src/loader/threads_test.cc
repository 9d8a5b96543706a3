// These tests matter most under TSan, where they are what makes threads meet.

#include <arrow/record_batch.h>

#include <numeric>
#include <thread>

#include "columns/types.h"
#include "recordmill/loader.h"
#include "recordmill/verify.h"
#include "recordmill/writer.h"
#include "testing/fixtures.h"

namespace recordmill {
namespace {

constexpr int64_t kRows = 600;
using Ids = std::vector<int64_t>;

void AppendIds(const arrow::RecordBatch& batch, Ids& ids) {
  const auto* values =
      batch.column_data(batch.schema()->GetFieldIndex("id"))->GetValues<int64_t>(1);
  ids.insert(ids.end(), values, values + batch.num_rows());
}

Ids EpochOf(const Dataset& data, const LoaderOptions& options) {
  Ids ids;
  Loader loader(data, options);
  for (Epoch epoch = loader.Begin(); const auto batch = epoch.Next();) AppendIds(*batch, ids);
  return ids;
}

Ids Sorted(Ids ids) {
  std::ranges::sort(ids);
  return ids;
}

class Threads : public ::testing::TestWithParam<const char*> {
 protected:
  /// Twelve shards, and so at least twelve chunks.
  Threads() : all_(kRows) {
    std::iota(all_.begin(), all_.end(), 0);
    Buffer ids;
    BytesBuilder texts;
    for (const int64_t id : all_) {
      ids.Push(id);
      texts.Add(AsBytes(std::string(1000 + id, 'x')));
    }
    Writer writer(folder_.path() + "/" + GetParam(), {.shard_size = kRows / 12});
    writer.WriteBatch(MakeBatch(
        arrow::schema({arrow::field("id", arrow::int64(), false),
                       arrow::field("text", arrow::large_binary(), false)}),
        kRows, {NumberArray(arrow::int64(), std::move(ids)), texts.Finish(arrow::large_binary())}));
    writer.Close();
  }

  TempFolder folder_;
  Ids all_;
};

TEST_P(Threads, NeverChangeTheOrder) {
  const Dataset data = Open(folder_.path());
  EXPECT_EQ(EpochOf(data, {.batch_size = 16, .threads = 5}), all_);
  LoaderOptions shuffled{.batch_size = 16, .shuffle = true, .window = 200 * kKiB, .threads = 1};
  const Ids alone = EpochOf(data, shuffled);
  EXPECT_EQ(Sorted(alone), all_);
  shuffled.threads = 5;
  EXPECT_EQ(EpochOf(data, shuffled), alone);
}

TEST_P(Threads, AddUpTheStatsOfALoaderAndOfItsCopiesOnOtherRanks) {
  const Loader loader(Open(folder_.path()), {.batch_size = 16, .threads = 4});
  Ids ids;
  for (int64_t rank = 0; rank < 3; ++rank) {
    Loader share = loader.OnRank(rank, 3);
    EXPECT_EQ(share.StepsLeft(), CeilDiv<int64_t>(kRows / 3, 16));
    for (Epoch epoch = share.Begin(); const auto batch = epoch.Next();) AppendIds(*batch, ids);
  }
  EXPECT_EQ(ids, all_);
  const LoaderStats stats = loader.stats();
  EXPECT_EQ(stats.rows, kRows);
  EXPECT_EQ(stats.bytes, kRows * (8 + 1000) + kRows * (kRows - 1) / 2);
  EXPECT_GT(stats.wait_seconds, 0);
  EXPECT_GT(stats.read_seconds, 0);
  EXPECT_GT(stats.decode_seconds, 0);
}

TEST_P(Threads, APassCanBeLeftAtAnyStep) {
  const Dataset data = Open(folder_.path());
  const LoaderOptions options{
      .batch_size = 50, .shuffle = true, .window = 200 * kKiB, .threads = 4};
  Loader loader(data, options);
  Ids ids;
  while (loader.epoch() == 0) {
    loader.LoadState(loader.SaveState());
    AppendIds(*loader.Begin().Next(), ids);
  }
  EXPECT_EQ(ids, EpochOf(data, options));
}

TEST_P(Threads, ShareADataSetAndItsViews) {
  const Dataset data = Open(folder_.path());
  const Ids backwards(all_.rbegin(), all_.rend());
  const Dataset views[] = {data, data.Slice(0, kRows), data.Subset(backwards),
                           data.Select({"id"}).Join(data, {.on = "id"})};
  const auto read = [&](uint64_t seed) {
    for (const Dataset& view : views) {
      Ids taken;
      AppendIds(*view.Take(backwards), taken);
      EXPECT_EQ(Sorted(taken), all_);
      EXPECT_EQ(Sorted(EpochOf(view, {.batch_size = 64, .shuffle = true, .seed = seed})), all_);
    }
    EXPECT_EQ(Verify({folder_.path()}).records, kRows);
  };
  const std::jthread readers[] = {std::jthread(read, 1), std::jthread(read, 2)};
  read(3);
}

TEST_P(Threads, ShareALoader) {
  Loader loader(Open(folder_.path()), {.batch_size = 4, .shuffle = true, .threads = 2});
  const std::jthread watcher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_EQ(loader.size(), kRows / 4);
      EXPECT_TRUE(loader.SaveState().starts_with(R"({"version":2,"epoch":)"));
    }
  });
  for (int64_t number = 0; number < 3; ++number) {
    EXPECT_EQ(loader.epoch(), number);
    Ids ids;
    for (Epoch epoch = loader.Begin(); const auto batch = epoch.Next();) AppendIds(*batch, ids);
    EXPECT_EQ(Sorted(ids), all_);
  }
}

TEST_P(Threads, DoNotReadTheEnvironmentWhileTheCallerChangesIt) {
  Loader loader(Open(folder_.path()), {.batch_size = 4, .threads = 4});
  Ids ids;
  const auto name = [](size_t number) { return "RECORDMILL_TEST_" + std::to_string(number); };
  for (Epoch epoch = loader.Begin(); const auto batch = epoch.Next();) {
    setenv(name(ids.size()).c_str(), "x", 1);
    AppendIds(*batch, ids);
  }
  for (size_t number = 0; number < ids.size(); ++number) unsetenv(name(number).c_str());
  EXPECT_EQ(ids, all_);
}

TEST_P(Threads, AnEpochThatFailsToStartDoesNotLookFinished) {
  const Dataset data = Open(folder_.path());
  Loader loader(Mixture({data, data}, {}, INT64_MAX / 2), {.batch_size = 4});
  const std::string start = loader.SaveState();
  loader.SetEpoch(5);  // Six epochs of that total overflow the count of draws.
  Epoch epoch = loader.Begin();
  for (int call = 0; call < 2; ++call) {
    EXPECT_EQ(ErrorOf([&] { epoch.Next(); }).value().kind(), Error::Kind::kInvalidArgument);
  }
  loader.LoadState(start);
  EXPECT_EQ(epoch.Next()->num_rows(), 4);
}

INSTANTIATE_TEST_SUITE_P(Loader, Threads,
                         ::testing::Values("a.tfrecord", "a.tfrecord.gz", "a.parquet"));

}  // namespace
}  // namespace recordmill
