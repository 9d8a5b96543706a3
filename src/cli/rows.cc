#include "cli/rows.h"

#include <arrow/record_batch.h>
#include <fmt/format.h>

#include "cli/terminal.h"
#include "columns/json.h"
#include "recordmill/error.h"
#include "recordmill/loader.h"
#include "source/gather.h"

namespace recordmill::cli {

void ShowRows(const Dataset& data, int64_t begin, int64_t end,
              const std::function<void(const arrow::RecordBatch&, int64_t)>& show) {
  Epoch pass = Loader(data.Slice(begin, end), {.batch_size = kBatchRows}).Begin();
  for (int64_t first = begin; const auto batch = pass.Next(); first += kBatchRows) {
    const int64_t stop = std::min(first + kBatchRows, end);
    if (batch->num_rows() == stop - first) {
      show(*batch, first);
    } else if (batch->num_rows() > 0) {
      // A loader's batch does not say which of its rows were skipped.
      std::vector<Pick> picks;
      for (int64_t row = first; row < stop; ++row)
        picks.push_back(data.source()->chunks().Find(row));
      const Gathered found = ReadRows(*data.source(), picks);
      found.ForEachRow(
          [&](int64_t row, int64_t asked) { show(*found.batch->Slice(row, 1), first + asked); });
    }
  }
}

void PrintRows(const arrow::RecordBatch& batch, int64_t first_row, bool json) {
  std::vector<std::string> labels;
  for (const std::string& name : batch.schema()->field_names()) {
    labels.push_back(json ? fmt::format("{}{}:", labels.empty() ? "" : ",", JsonText(name))
                          : fmt::format("\n  {}: ", Printable(name)));
  }
  std::string out;
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    out += json ? "{" : fmt::format("row {}", first_row + row);
    for (int column = 0; column < batch.num_columns(); ++column) {
      (json ? AppendJson : AppendPreview)(*batch.column_data()[column], row, out += labels[column]);
    }
    out += json ? "}\n" : "\n";
    if (out.size() > kMiB) Print(std::exchange(out, {}));
  }
  Print(out);
}

}  // namespace recordmill::cli
