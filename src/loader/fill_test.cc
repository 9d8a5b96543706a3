#include "loader/fill.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <gmock/gmock.h>

#include <random>

#include "testing/fixtures.h"

namespace recordmill {
namespace {

template <typename Builder>
void ExpectFilled(std::mt19937_64& random) {
  using Number = typename Builder::value_type;
  constexpr Number kFill = 7;
  Builder with_nulls;
  Builder expected;
  const auto rows = static_cast<int64_t>(random() % 200);
  for (int64_t row = 0; row < rows; ++row) {
    const auto value = static_cast<Number>(random() % 100);
    const bool null = random() % 3 == 0;
    ASSERT_TRUE((null ? with_nulls.AppendNull() : with_nulls.Append(value)).ok());
    ASSERT_TRUE(expected.Append(null ? kFill : value).ok());
  }
  // A slice's bitmap starts inside a byte.
  const auto first = static_cast<int64_t>(random() % (rows + 1));
  const auto column = with_nulls.Finish().ValueOrDie()->Slice(first);
  const auto schema = arrow::schema({arrow::field("x", column->type())});
  const NullFiller filler(*schema, {{"x", arrow::MakeScalar(kFill)}});
  const BatchPtr filled = filler.Apply(*arrow::RecordBatch::Make(schema, rows - first, {column}));
  EXPECT_TRUE(filled->column(0)->Equals(expected.Finish().ValueOrDie()->Slice(first)));
  EXPECT_FALSE(filled->schema()->field(0)->nullable());
}

TEST(NullFiller, ReplacesTheNullsAndNothingElse) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    ExpectFilled<arrow::Int8Builder>(random);
    ExpectFilled<arrow::UInt16Builder>(random);
    ExpectFilled<arrow::FloatBuilder>(random);
    ExpectFilled<arrow::Int64Builder>(random);
  }
}

TEST(NullFiller, RefusesAFillThatDoesNotFitItsColumn) {
  const arrow::Schema schema(
      {arrow::field("x", arrow::float32()), arrow::field("s", arrow::utf8())});
  const auto refusal = [&](const std::string& name, const std::shared_ptr<arrow::Scalar>& number) {
    const auto error = ErrorOf([&] { const NullFiller filler(schema, {{name, number}}); });
    return error ? error->detail() : "";
  };
  EXPECT_THAT(refusal("y", arrow::MakeScalar(0.0F)), ::testing::HasSubstr("no such column"));
  EXPECT_THAT(refusal("x", arrow::MakeScalar(0.0)), ::testing::HasSubstr("which is float"));
  EXPECT_THAT(refusal("x", nullptr), ::testing::HasSubstr("must be a number"));
  EXPECT_THAT(refusal("s", arrow::MakeScalar("")), ::testing::HasSubstr("must be a number"));
}

}  // namespace
}  // namespace recordmill
