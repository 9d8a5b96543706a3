// A state must resume with the same batches after any change that is not one of the data.

#include <arrow/io/file.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include <filesystem>
#include <numeric>
#include <random>

#include "base/muted_warnings.h"
#include "base/skip_log.h"
#include "base/status.h"
#include "columns/types.h"
#include "dataset/open.h"
#include "layouts/find_layout.h"
#include "recordmill/loader.h"
#include "recordmill/writer.h"
#include "testing/fixtures.h"
#include "views/joined_source.h"

namespace recordmill {
namespace {

using Ids = std::vector<int64_t>;

constexpr int64_t kRightRows = 800;
constexpr int64_t kEveryKey = 4;  // The left side has every fourth key.
// The real limits would need hundreds of megabytes to tell one way of reading from another.
constexpr JoinLimits kLowLimits{.small_table = 16 * kKiB, .most_held = 64 * kKiB};

/// The columns `id`, `score` and `blob`, each with `prefix` before its name.
BatchPtr MakeRows(const std::string& prefix, int64_t rows, int64_t id_step) {
  Buffer ids;
  Buffer scores;
  BytesBuilder blobs;
  for (int64_t row = 0; row < rows; ++row) {
    ids.Push(row * id_step);
    scores.Push(1.0F);
    blobs.Add(AsBytes(std::string(300 + row % 200, 'x')));
  }
  const auto schema = arrow::schema({arrow::field(prefix + "id", arrow::int64(), false),
                                     arrow::field(prefix + "score", arrow::float32(), false),
                                     arrow::field(prefix + "blob", arrow::large_binary(), false)});
  return MakeBatch(
      schema, rows,
      {NumberArray(arrow::int64(), std::move(ids)),
       NumberArray(arrow::float32(), std::move(scores)), blobs.Finish(arrow::large_binary())});
}

/// `blob` has many pages per row group and the other columns one, so it depends on the selection
/// whether single rows are worth loading.
void WriteParquet(const std::string& path, const BatchPtr& rows, int64_t group, bool page_index) {
  parquet::WriterProperties::Builder properties;
  properties.disable_dictionary()->data_pagesize(2 * kKiB)->write_batch_size(4);
  page_index ? properties.enable_write_page_index() : properties.disable_write_page_index();
  const auto out = Unwrap(arrow::io::FileOutputStream::Open(path));
  Check(parquet::arrow::WriteTable(*Unwrap(arrow::Table::FromRecordBatches({rows})),
                                   arrow::default_memory_pool(), out, group, properties.build()));
  Check(out->Close());
}

/// A local file that behaves as an object in a bucket.
class FarFile final : public File {
 public:
  explicit FarFile(std::shared_ptr<const File> file) : File(file->info()), file_(std::move(file)) {}
  void ReadAt(uint64_t offset, std::span<uint8_t> out) const override {
    file_->ReadAt(offset, out);
  }
  bool MayHaveChanged() const override { return true; }
  bool remote() const override { return true; }

 private:
  std::shared_ptr<const File> file_;
};

/// All that may differ between the run that saves a state and the run that loads it.
struct Circumstances {
  explicit Circumstances(std::mt19937& random)
      : copied(random() % 2 == 0),
        remote(random() % 2 == 0),
        all_columns(random() % 2 == 0),
        cache_index(random() % 2 == 0),
        threads(1 + static_cast<int>(random() % 4)),
        memory(random() % 2 == 0 ? std::nullopt : std::optional(20 * kKiB << random() % 6)) {}

  bool copied;
  bool remote;
  bool all_columns;
  bool cache_index;
  int threads;
  std::optional<uint64_t> memory;
};

enum class View { kTable, kJoin, kSplitOfJoin, kJoinOfScatteredJoin, kMixtureOfJoins };

class Resume : public ::testing::TestWithParam<std::tuple<const char*, View>> {
 protected:
  Resume() {
    const std::string first = folder_.path() + "/first";
    std::filesystem::create_directory(first);
    WriteParquet(first + "/left.parquet", MakeRows("", kRightRows / kEveryKey, kEveryKey), 5, true);
    const BatchPtr right = MakeRows("right_", kRightRows, 1);
    if (right_name().ends_with(".parquet")) {
      WriteParquet(first + "/" + right_name(), right, 80, right_name() == "indexed.parquet");
    } else {
      Writer writer(first + "/" + right_name());
      writer.WriteBatch(right);
      writer.Close();
    }
    std::filesystem::copy(first, folder_.path() + "/copy");
  }

  static std::string right_name() { return std::get<0>(GetParam()); }
  static View view() { return std::get<1>(GetParam()); }

  Dataset OpenAs(const Circumstances& now, const std::string& name) const {
    const OpenOptions options{.index = folder_.path() + "/index", .cache_index = now.cache_index};
    Layout layout =
        FindLayout({folder_.path() + (now.copied ? "/copy/" : "/first/") + name}, options);
    for (Shard& shard : layout.shards) {
      if (now.remote) shard.file = std::make_shared<FarFile>(shard.file);
    }
    return Dataset(OpenLayout(layout, options, MakeSkipLog(options)));
  }

  /// Joins `id` with the right side's row of that number.
  static Dataset Join(const Dataset& left, const Dataset& right) {
    Ids rows(left.size());
    std::iota(rows.begin(), rows.end(), 0);
    return Dataset(
        JoinedSource(left.source(), right.source(), IdsOf(*left.Take(rows)), kLowLimits));
  }

  static Ids IdsOf(const arrow::RecordBatch& batch) {
    const auto* ids = batch.column_data(batch.schema()->GetFieldIndex("id"))->GetValues<int64_t>(1);
    return {ids, ids + batch.num_rows()};
  }

  Loader MakeLoader(const Circumstances& now, LoaderOptions options) const {
    options.threads = now.threads;
    options.memory = now.memory;
    Dataset left = OpenAs(now, "left.parquet");
    Dataset right = OpenAs(now, right_name());
    if (!now.all_columns) {
      left = left.Select({"id"});
      right = right.Select({"right_score"});
    }
    if (view() == View::kTable) return {left, options};
    const Dataset joined = Join(left, right);
    if (view() == View::kJoin) return {joined, options};
    if (view() == View::kSplitOfJoin) return {joined.RandomSplit({0.8, 0.2})[0], options};
    if (view() == View::kMixtureOfJoins) {
      return {Mixture({joined.Slice(0, 90), joined.Slice(90, joined.size())}, {3, 1}), options};
    }
    Ids scattered(joined.size());
    for (int64_t row = 0; row < joined.size(); ++row) scattered[row] = row * 77 % joined.size();
    return {Join(joined.Subset(scattered).Select({"id"}), right), options};
  }

  static std::vector<Ids> RestOfEpoch(Loader& loader) {
    std::vector<Ids> batches;
    for (Epoch epoch = loader.Begin(); const auto batch = epoch.Next();) {
      batches.push_back(IdsOf(*batch));
    }
    return batches;
  }

  TempFolder folder_;
  MutedWarnings muted_;
};

TEST_P(Resume, GivesTheSameBatchesInOtherCircumstances) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 12; ++trial) {
    SCOPED_TRACE(trial);
    const LoaderOptions options{.batch_size = 9,
                                .shuffle = true,
                                .seed = random(),
                                .rank = trial % 2,
                                .world_size = 2,
                                .window = 20 * kKiB << random() % 4};
    Loader first = MakeLoader(Circumstances(random), options);
    const size_t steps = 1 + random() % 6;
    Epoch epoch = first.Begin();
    for (size_t step = 0; step < steps; ++step) epoch.Next();
    const std::string state = first.SaveState();
    std::vector<Ids> expected;
    while (const auto batch = epoch.Next()) expected.push_back(IdsOf(*batch));
    ASSERT_FALSE(expected.empty());

    Loader second = MakeLoader(Circumstances(random), options);
    second.LoadState(state);
    EXPECT_EQ(RestOfEpoch(second), expected);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Loader, Resume,
    ::testing::Combine(::testing::Values("indexed.parquet", "unindexed.parquet", "a.tfrecord",
                                         "a.tfrecord.gz"),
                       ::testing::Values(View::kTable, View::kJoin, View::kSplitOfJoin,
                                         View::kJoinOfScatteredJoin, View::kMixtureOfJoins)));

}  // namespace
}  // namespace recordmill
