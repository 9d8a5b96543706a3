#include <arrow/array/data.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <deque>

#include "base/fail.h"
#include "cli/rows.h"
#include "cli/terminal.h"
#include "cli/verb.h"
#include "columns/json.h"
#include "recordmill/dataset.h"
#include "recordmill/stream.h"

namespace recordmill::cli {
namespace {

/// Prints one line per row, as in a log, and leaves out absent values.
void PrintLines(const arrow::RecordBatch& batch, int64_t first_row) {
  std::string out;
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    out += std::to_string(first_row + row);
    for (int column = 0; column < batch.num_columns(); ++column) {
      const arrow::ArrayData& values = *batch.column_data()[column];
      if (values.IsNull(row)) continue;
      out += "  " + Printable(batch.column_name(column)) + "=";
      AppendPreview(values, row, out);
    }
    out += '\n';
  }
  Print(out);
}

class Tail final : public Verb {
  Help help() const override {
    return {"tail", "Show the last rows, and with -f new ones as they are written",
            "recordmill tail -f run.vor --columns loss,frame_ms"};
  }
  void AddFlags(Flags& flags) override {
    flags.push_back({"-n", "Number of existing rows to show; the default is 10", &rows_});
    flags.push_back({"--all", "Show all existing rows", &all_});
    flags.push_back({"-f,--follow", "Wait for more rows, and for new files", &follow_});
    flags.push_back({"-F",
                     "Like -f, but also wait for a missing file, and reread one that is replaced",
                     &retry_});
    flags.push_back({"--idle-timeout", "Stop after this many seconds without new data", &timeout_});
    flags.push_back({"--json", "Print values in full, as JSON Lines", &json_});
  }
  ExitStatus Run() override {
    if (rows_ < 0) WrongCall("-n must be at least 0, not {}", rows_);
    follow_ |= retry_;
    return follow_ || input.HasPipe() ? RunStream() : RunIndexed();
  }

  ExitStatus RunIndexed() const {
    // Only a stream says which of several captures a frame is from.
    const OpenOptions options = input.Options();
    if (options.columns && std::ranges::count(*options.columns, "_run") > 0) return RunStream();
    const Dataset data = Open(input.sources(), options);
    const Description about = data.Describe();
    if (about.payload == "frame" && about.shards.size() > 1) return RunStream();
    const int64_t begin = all_ ? 0 : std::max<int64_t>(data.size() - rows_, 0);
    ShowRows(data, begin, data.size(),
             [&](const auto& batch, int64_t first) { Show(batch, first); });
    return StatusAfter(data.skipped());
  }

  ExitStatus RunStream() const {
    StreamOptions options{.open = input.Options(),
                          .batch_size = kBatchRows,
                          .follow = follow_,
                          .retry = retry_,
                          .always_name_runs = true,
                          .warn_of_absent_columns = true};
    if (timeout_) options.idle_timeout.emplace(*timeout_);
    Stream stream(input.sources(), options);
    if (!all_) ShowLastRows(stream);
    if (all_ || follow_) {
      while (const auto batch = stream.Next()) Show(*batch, stream.position() - batch->num_rows());
    }
    return StatusAfter(stream.skipped());
  }

  /// Reads what is there, and shows its end, even if that is where reading fails.
  void ShowLastRows(Stream& stream) const {
    std::deque<BatchPtr> kept;
    int64_t count = 0;
    std::exception_ptr failure;
    try {
      while (const auto batch = follow_ ? stream.Poll() : stream.Next()) {
        kept.push_back(batch);
        count += batch->num_rows();
        while (count > rows_) {
          const int64_t spare = std::min(count - rows_, kept.front()->num_rows());
          kept.front() = kept.front()->Slice(spare);
          if (kept.front()->num_rows() == 0) kept.pop_front();
          count -= spare;
        }
      }
    } catch (const Error&) {
      failure = std::current_exception();
    }
    for (const BatchPtr& batch : kept) {
      Show(*batch, stream.position() - count);
      count -= batch->num_rows();
    }
    if (failure) std::rethrow_exception(failure);
  }

  void Show(const arrow::RecordBatch& batch, int64_t first_row) const {
    if (json_) {
      PrintRows(batch, first_row, /*json=*/true);
    } else {
      PrintLines(batch, first_row);
    }
  }

  int64_t rows_ = 10;
  bool all_ = false;
  bool follow_ = false;
  bool retry_ = false;
  std::optional<double> timeout_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Verb> MakeTail() { return std::make_unique<Tail>(); }

}  // namespace recordmill::cli
