#include <arrow/record_batch.h>

#include <atomic>
#include <filesystem>
#include <numeric>
#include <random>

#include "base/skip_log.h"
#include "formats/parquet/format.h"
#include "recordmill/dataset.h"
#include "testing/fixtures.h"

namespace recordmill {
namespace {

using ParquetFiles = SharedDataTest;

struct RemoteFile final : File {
  explicit RemoteFile(std::string content)
      : File({.path = "remote", .size = content.size()}), bytes(std::move(content)) {}
  void ReadAt(uint64_t offset, std::span<uint8_t> out) const override {
    ++requests;
    bytes.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
  }
  bool MayHaveChanged() const override { return true; }
  bool WasReplaced() const override { return ++requests, replaced; }
  bool remote() const override { return true; }

  std::string bytes;
  bool replaced = false;
  mutable std::atomic<int> requests = 0;
};

TEST_F(ParquetFiles, ARemoteFileGivesTheSameRowsInFewRequests) {
  const std::string path = SharedData("parquet/testing/alltypes_tiny_pages.parquet");
  const auto file = std::make_shared<RemoteFile>(ReadFile(path));
  const Dataset remote(static_cast<const TableFormat&>(ParquetFormat())
                           .Open({.shards = {{file->path(), file}}}, {},
                                 std::make_shared<SkipLog>(OnError::kRaise, std::nullopt)));
  std::vector<int64_t> all(remote.size());
  std::iota(all.begin(), all.end(), 0);
  for (const std::vector<int64_t>& rows : {{7000, 3, 4000}, all}) {
    file->requests = 0;
    EXPECT_TRUE(remote.Take(rows)->Equals(*Open(path).Take(rows)));
    EXPECT_LE(file->requests, 3);  // The index, the pages, and the version.
  }
  file->replaced = true;
  EXPECT_EQ(ErrorOf([&] { remote.Select({"id"}).Get(0); }).value().kind(), Error::Kind::kChanged);
}

// Most of these files have no checksums, so any values may come out. The sanitizers judge the rest.
TEST_F(ParquetFiles, ChangedBytesGiveAnErrorOrValidColumns) {
  const TempFolder folder;
  std::mt19937 random(7);
  int errors = 0;
  for (const auto& entry : std::filesystem::directory_iterator(SharedData("parquet/testing"))) {
    const std::string sound = ReadFile(entry.path());
    for (int trial = 0; trial < 20 && sound.size() < 20'000; ++trial) {
      std::string bytes = sound;
      bytes[random() % bytes.size()] = static_cast<char>(random());
      const std::string path = folder.Write("changed.parquet", bytes);
      const std::optional<Error> error = ErrorOf([&] {
        const Dataset data = Open(path);
        std::vector<int64_t> rows(std::min<int64_t>(data.size(), 5000));
        std::iota(rows.begin(), rows.end(), 0);
        if (!rows.empty()) data.Get(rows.back());
        EXPECT_TRUE(data.Take(rows)->Validate().ok()) << entry.path();
      });
      if (!error) continue;
      EXPECT_EQ(error->where().file, path) << error->what();
      ++errors;
    }
  }
  EXPECT_GT(errors, 50);
}

}  // namespace
}  // namespace recordmill
