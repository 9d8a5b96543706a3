#include <arrow/array/array_nested.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <gtest/gtest.h>

#include "base/bytes.h"
#include "recordmill/dataset.h"
#include "testing/fixtures.h"

namespace recordmill {
namespace {

TEST(Pack, FitsWholeDocumentsIntoRows) {
  const TempFolder folder;
  std::string tokens;
  for (const uint16_t token : {1, 9, 2, 3, 4, 9, 5, 6, 9}) AppendFixed(tokens, token);
  const Dataset documents =
      Open(folder.Write("train.bin", tokens),
           {.options = {{"dtype", "uint16"}, {"separator", "9"}}, .cache_index = false});
  const Dataset packed =
      documents.Pack(6, {.method = PackMethod::kBestFit, .pad = {{"input_ids", 7}}});

  const auto values = [&](const std::string& name) {
    const auto lists = packed.Take(std::vector<int64_t>{0, 1})->GetColumnByName(name);
    return static_cast<const arrow::FixedSizeListArray&>(*lists).values();
  };
  const auto expected = [](const auto& type, const char* json) {
    return *arrow::json::ArrayFromJSONString(type, json);
  };
  ASSERT_EQ(packed.size(), 2);
  EXPECT_TRUE(values("input_ids")->Equals(expected(arrow::uint16(), "[1,9,2,3,4,9, 5,6,9,7,7,7]")));
  EXPECT_TRUE(
      values("segment_ids")->Equals(expected(arrow::int32(), "[1,1,2,2,2,2, 1,1,1,0,0,0]")));
}

}  // namespace
}  // namespace recordmill
