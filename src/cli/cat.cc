#include <arrow/record_batch.h>

#include <algorithm>

#include "base/fail.h"
#include "base/parse_number.h"
#include "cli/rows.h"
#include "cli/verb.h"
#include "recordmill/dataset.h"
#include "recordmill/stream.h"

namespace recordmill::cli {
namespace {

/// Prints up to `most` rows in file order, with no index.
ExitStatus PrintStream(const SourceFlags& input, int64_t most, bool json) {
  Stream stream(input.sources(),
                {.open = input.Options(), .batch_size = std::clamp<int64_t>(most, 1, kBatchRows)});
  for (int64_t first = 0; first < most; first = stream.position()) {
    const auto batch = stream.Next();
    if (!batch) break;
    PrintRows(*batch->Slice(0, most - first), first, json);
  }
  return StatusAfter(stream.skipped());
}

/// "5" or "90:99", as in Python: the end is left out, and a negative number counts from the end.
std::pair<int64_t, int64_t> ParseRows(const std::string& text, int64_t size) {
  const auto number = [&](std::string_view digits, int64_t if_empty) {
    const auto value = digits.empty() ? if_empty : ParseNumber<int64_t>(digits);
    if (text.empty() || !value) {
      WrongCall("--rows takes numbers and ranges such as 5,90:99, not '{}'", text);
    }
    return *value < 0 ? *value + size : *value;
  };
  const size_t colon = text.find(':');
  if (colon == std::string::npos) {
    const int64_t row = number(text, 0);
    if (row < 0 || row >= size)
      Fail(Kind::kOutOfRange, {}, "there is no row {} among {}", text, size);
    return {row, row + 1};
  }
  const int64_t begin = std::clamp<int64_t>(number(text.substr(0, colon), 0), 0, size);
  return {begin, std::clamp(number(text.substr(colon + 1), size), begin, size)};
}

class Head final : public Verb {
  Help help() const override {
    return {"head", "Show the first rows", "recordmill head -n 3 train.tfrecord"};
  }
  void AddFlags(Flags& flags) override {
    flags.push_back({"-n", "Number of rows to show; the default is 10", &rows_});
    flags.push_back({"--json", "Print values in full, as JSON Lines", &json_});
  }
  ExitStatus Run() override {
    if (rows_ < 0) WrongCall("-n must be at least 0, not {}", rows_);
    return PrintStream(input, rows_, json_);
  }

  int64_t rows_ = 10;
  bool json_ = false;
};

class Cat final : public Verb {
  Help help() const override {
    return {"cat", "Show all rows, or some by number",
            "recordmill cat --json --rows 5,90:99 train.tfrecord"};
  }
  void AddFlags(Flags& flags) override {
    flags.push_back({"--rows",
                     "Show only these rows and ranges, such as 5,90:99; a range excludes its end",
                     &rows_});
    flags.push_back({"--json", "Print values in full, as JSON Lines", &json_});
  }
  ExitStatus Run() override {
    // Files are indexed first, so that every row has the same columns and types.
    if (rows_.empty() && input.HasPipe()) return PrintStream(input, INT64_MAX, json_);
    const Dataset data = Open(input.sources(), input.Options());
    std::vector<std::pair<int64_t, int64_t>> ranges;
    for (const std::string& part : SplitList(rows_.empty() ? ":" : rows_))
      ranges.push_back(ParseRows(part, data.size()));
    for (const auto& [begin, end] : ranges) {
      ShowRows(data, begin, end,
               [&](const auto& batch, int64_t first) { PrintRows(batch, first, json_); });
    }
    return StatusAfter(data.skipped());
  }

  std::string rows_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Verb> MakeHead() { return std::make_unique<Head>(); }
std::unique_ptr<Verb> MakeCat() { return std::make_unique<Cat>(); }

}  // namespace recordmill::cli
