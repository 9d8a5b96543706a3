#include <fmt/core.h>

#include "cli/terminal.h"
#include "cli/verb.h"
#include "recordmill/dataset.h"
#include "recordmill/stream.h"

namespace recordmill::cli {
namespace {

class Count final : public Verb {
  Help help() const override {
    return {"count", "Print the number of records", "recordmill count 'train-*.tfrecord.gz'"};
  }

  ExitStatus Run() override {
    OpenOptions options = input.Options();
    if (!options.columns) options.columns.emplace();
    if (input.HasPipe()) {
      Stream stream(input.sources(), {.open = options});
      while (stream.Next()) continue;
      Print(fmt::format("{}\n", stream.position()));
      return StatusAfter(stream.skipped());
    }
    const Dataset data = Open(input.sources(), options);
    Print(fmt::format("{}\n", data.size()));
    return StatusAfter(data.skipped());
  }
};

}  // namespace

std::unique_ptr<Verb> MakeCount() { return std::make_unique<Count>(); }

}  // namespace recordmill::cli
