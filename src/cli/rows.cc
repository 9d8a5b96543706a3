#include "cli/rows.h"

#include <arrow/record_batch.h>
#include <fmt/format.h>

#include "cli/terminal.h"
#include "columns/json.h"
#include "recordmill/error.h"
#include "recordmill/loader.h"

namespace recordmill::cli {

void ShowRows(const Dataset& data, int64_t begin, int64_t end,
              const std::function<void(const arrow::RecordBatch&, int64_t)>& show) {
  Epoch pass = Loader(data.Slice(begin, end), {.batch_size = kBatchRows}).Begin();
  for (int64_t first = begin; const std::optional<Step> step = pass.Fetch(); first += kBatchRows) {
    // Show each run of rows up to the next skipped one. `gaps` counts the skipped rows so far.
    int64_t row = 0;
    for (size_t gaps = 0; row < step->batch->num_rows(); ++gaps) {
      const int64_t stop = gaps < step->lost.size() ? static_cast<int64_t>(step->lost[gaps] - gaps)
                                                    : step->batch->num_rows();
      if (stop > row)
        show(*step->batch->Slice(row, stop - row), first + row + static_cast<int64_t>(gaps));
      row = stop;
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
      const arrow::ArrayData& values = *batch.column_data()[column];
      out += labels[column];
      if (json && values.IsValid(row) && IsJsonText(*batch.schema()->field(column))) {
        AppendPrintedJson(AsText(BytesAt(values, row)), out);
      } else if (json) {
        AppendJson(values, row, out);
      } else {
        AppendPreview(values, row, out);
      }
    }
    out += json ? "}\n" : "\n";
    if (out.size() <= kMiB) continue;
    Print(out);
    out.clear();
  }
  Print(out);
}

}  // namespace recordmill::cli
