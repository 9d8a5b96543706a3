// Holds the worked example in docs/architecture.md to what the code does.

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <numeric>

#include "base/muted_warnings.h"
#include "columns/types.h"
#include "contracts/source.h"
#include "order/sequence.h"
#include "recordmill/writer.h"
#include "testing/fixtures.h"

namespace recordmill {
namespace {

constexpr int64_t kRecords = 10;
constexpr uint64_t kSeed = 9;
constexpr uint64_t kWindow = 1280 * kKiB;

class WorkedExample : public ::testing::Test {
 protected:
  Dataset WriteRecords() const {
    Buffer ids;
    BytesBuilder fillers;
    for (int64_t id = 0; id < kRecords; ++id) {
      ids.Push(id);
      fillers.Add(AsBytes(std::string(300 * kKiB, 'x')));
    }
    const auto schema = arrow::schema({arrow::field("id", arrow::int64(), false),
                                       arrow::field("filler", arrow::large_binary(), false)});
    const std::string path = folder_.path() + "/ten.tfrecord";
    Writer writer(path);
    writer.WriteBatch(MakeBatch(
        schema, kRecords,
        {NumberArray(arrow::int64(), std::move(ids)), fillers.Finish(arrow::large_binary())}));
    writer.Close();
    return Open(path, {.cache_index = false});
  }

  Loader OnRank(int64_t rank, int64_t world_size) const {
    return {data_,
            {.batch_size = 1,
             .shuffle = true,
             .seed = kSeed,
             .rank = rank,
             .world_size = world_size,
             .window = kWindow}};
  }

  /// A row of a table of ranks: the rank, and then the record of each step.
  static std::string RowOfRank(int64_t rank, Loader loader) {
    std::string row = fmt::format("| {} |", rank);
    Epoch epoch = loader.Begin();
    while (const auto batch = epoch.Next()) {
      const auto ids = std::static_pointer_cast<arrow::Int64Array>(batch->GetColumnByName("id"));
      row += ids->length() == 0 ? " none |" : fmt::format(" {} |", ids->Value(0));
    }
    return row + "\n";
  }

  void ExpectOnPage(const std::string& text) const {
    EXPECT_NE(page_.find(text), std::string::npos) << "the page lacks:\n" << text;
  }

  const MutedWarnings too_few_chunks_;
  const TempFolder folder_;
  const Dataset data_ = WriteRecords();
  const ChunkTable& chunks_ = data_.source()->chunks();
  const std::string page_ = ReadFile("docs/architecture.md");
};

TEST_F(WorkedExample, Chunks) {
  std::string row = "| Records |";
  for (int64_t chunk = 0; chunk < chunks_.size(); ++chunk) {
    std::vector<int64_t> records(chunks_.rows(chunk));
    std::iota(records.begin(), records.end(), chunks_.first_row(chunk));
    row += fmt::format(" {} |", fmt::join(records, ", "));
  }
  ExpectOnPage(row + "\n");
}

TEST_F(WorkedExample, LanesAndWindows) {
  constexpr int64_t kLanes = 3;
  const Population population{{&chunks_}, {}, kRecords};
  Sequence sequence(population, {true, kSeed, 0, kWindow, {{0, kLanes}}, 2});
  std::vector<char> all_chunks;
  std::string table;
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    for (int64_t place = 0; place < LaneSize(kRecords, kLanes, lane);) {
      const Window window = *sequence.Seek(place * kLanes + lane, place).window;
      std::vector<char> chunks;
      for (const int64_t chunk : window.chunks) chunks.push_back(static_cast<char>('A' + chunk));
      all_chunks.insert(all_chunks.end(), chunks.begin(), chunks.end());
      std::vector<int64_t> positions;
      for (; place < window.end; ++place) positions.push_back(place * kLanes + lane);
      std::vector<int64_t> records;
      for (const Pick& pick : sequence.PicksAt(positions)) {
        records.push_back(chunks_.first_row(pick.chunk) + pick.row);
      }
      table += fmt::format("| {} | {} | {} | {} |\n", lane, fmt::join(chunks, ", "),
                           fmt::join(records, ", "), fmt::join(positions, ", "));
    }
  }
  ExpectOnPage(table);
  // A chunk that two lanes share is listed by both.
  all_chunks.erase(std::unique(all_chunks.begin(), all_chunks.end()), all_chunks.end());
  ExpectOnPage(fmt::format("the order {}.", fmt::join(all_chunks, ", ")));
}

TEST_F(WorkedExample, ThreeRanks) {
  std::string table;
  for (int64_t rank = 0; rank < 3; ++rank) table += RowOfRank(rank, OnRank(rank, 3));
  ExpectOnPage(table);
}

TEST_F(WorkedExample, ResumeOnTwoRanks) {
  Loader stopped = OnRank(0, 3);
  stopped.Begin().Next();
  const std::string state = stopped.SaveState();
  const auto quote = [](const std::string& saved) {
    const auto json = nlohmann::json::parse(saved);
    return fmt::format("position {} and the cuts `{}`", json["position"].dump(),
                       json["cuts"].dump());
  };
  ExpectOnPage(quote(state));
  std::string table;
  for (int64_t rank = 0; rank < 2; ++rank) {
    Loader resumed = OnRank(rank, 2);
    resumed.LoadState(state);
    ExpectOnPage(quote(resumed.SaveState()));
    table += RowOfRank(rank, resumed);
  }
  ExpectOnPage(table);
}

}  // namespace
}  // namespace recordmill
