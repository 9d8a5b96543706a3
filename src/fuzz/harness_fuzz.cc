#include "fuzz/harness.h"

#include <arrow/record_batch.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <numeric>

#include "base/threads.h"
#include "columns/json.h"
#include "contracts/source.h"
#include "recordmill/dataset.h"
#include "recordmill/stream.h"

namespace recordmill::fuzz {
namespace {

// A few bytes can rightly stand for millions of rows or values.
constexpr int64_t kMostRows = 300;

using Entries = std::map<std::string, std::function<void(std::string_view)>>;
using Flags = std::map<std::string, std::string>;

// A decimal or time that is out of range for its type is passed on as stored, as pyarrow does. So
// is Parquet's text.
bool IsPassedOnAsStored(const arrow::Status& status) {
  const auto says = [&](std::string_view complaint) {
    return status.message().find(complaint) != std::string::npos;
  };
  const bool out_of_range =
      says("does not fit in precision") || says("not within the acceptable range");
  if (Flag("format") == "arrow") return out_of_range;
  return Flag("format") == "parquet" && (out_of_range || says("Invalid UTF8"));
}

void Check(const arrow::RecordBatch& batch) {
  const arrow::Status status = batch.ValidateFull();
  if (!status.ok() && !IsPassedOnAsStored(status)) status.Abort();
  std::string text;
  for (int column = 0; column < batch.num_columns() && batch.num_rows() > 0; ++column) {
    AppendPreview(*batch.column_data(column), batch.num_rows() - 1, text);
  }
}

void IgnoringErrors(const std::function<void()>& call) try { call(); } catch (const Error&) {
  return;
}

void ReadStream(const std::string& source, const OpenOptions& options) {
  Stream stream({source}, {.open = options, .batch_size = 7});
  while (const auto batch = stream.position() < kMostRows ? stream.Next() : nullptr) Check(*batch);
}

const Entry kFile("file", [](std::string_view input) { ReadAsFile(input); });

}  // namespace

Entry::Entry(const std::string& name, std::function<void(std::string_view)> run) {
  Immortal<Entries>()[name] = std::move(run);
}

std::string Flag(const std::string& name) { return Immortal<Flags>()[name]; }

OpenOptions Options() {
  OpenOptions options{.format = Flag("format"),
                      .payload = Flag("payload"),
                      .on_error = OnError::kSkip,
                      .cache_index = false};
  if (!Flag("option").empty()) options.options[Flag("option")] = "true";
  return options;
}

void ReadDataset(const std::string& source, const OpenOptions& options) {
  const Dataset data = Open(source, options);
  data.Describe();
  std::vector<int64_t> rows(std::min(data.size(), kMostRows));
  std::iota(rows.rbegin(), rows.rend(), 0);
  const auto batch = data.Take(rows);
  Check(*batch);
  // Verify() takes the word of a fresh index for this.
  const bool vouched = !options.cache_index && data.source()->vouched();
  if (vouched && batch->num_rows() != std::ssize(rows)) std::abort();
  if (data.size() == 0) return;
  data.Locate(data.size() - 1);
  Check(*Dataset(data.source()).Get(data.size() - 1));
}

void ReadAsFile(std::string_view content, const OpenOptions& options) {
  WriteFile(Flag("file"), content);
  const std::string source = Flag(Flag("open").empty() ? "file" : "open");
  IgnoringErrors([&] { Detect(Flag("file")); });
  IgnoringErrors([&] { ReadDataset(source, options); });
  OpenOptions strict = options;
  if (content.size() % 2 == 0) strict.on_error = OnError::kRaise;
  IgnoringErrors([&] { ReadStream(source, strict); });
}

std::vector<std::string_view> SplitPayloads(std::string_view input) {
  constexpr std::string_view kMark = "<NEXT>";
  std::vector<std::string_view> payloads;
  for (size_t end = 0; (end = input.find(kMark)) != std::string_view::npos;) {
    payloads.push_back(input.substr(0, end));
    input.remove_prefix(end + kMark.size());
  }
  payloads.push_back(input);
  return payloads;
}

void WriteFile(const std::string& path, std::string_view content) {
  if (!(std::ofstream(path, std::ios::binary) << content << std::flush)) std::abort();
}

}  // namespace recordmill::fuzz

// libFuzzer leaves flags with two dashes to us.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  using namespace recordmill;
  for (const std::string_view word : std::span(*arguments, *count)) {
    const size_t equals = word.find('=');
    if (!word.starts_with("--") || equals == std::string_view::npos) continue;
    Immortal<fuzz::Flags>()[std::string(word.substr(2, equals - 2))] = word.substr(equals + 1);
  }
  SetWarningHandler([](const std::string&) {});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace recordmill;
  static const auto& run = Immortal<fuzz::Entries>().at(fuzz::Flag("entry"));
  fuzz::IgnoringErrors([&] { run({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
