#include <fmt/core.h>

#include "base/text.h"
#include "cli/terminal.h"
#include "cli/verb.h"
#include "recordmill/parts.h"

namespace recordmill::cli {
namespace {

class Index final : public Verb {
  Help help() const override {
    return {"index", "Build the index now, so that later opens are quick",
            "recordmill index data/ -o data/index"};
  }
  void AddFlags(Flags& flags) override {
    flags.push_back(
        {"-o,--output", "Folder in which to store the index, instead of the cache", &output_});
    parts.AddTo(flags);
  }

  ExitStatus Run() override {
    OpenOptions options = input.Options();
    options.columns.emplace();
    if (!output_.empty()) options.index = output_;
    const std::optional<Part> part = parts.part();
    const IndexedPart done = IndexPart(input.sources(), options, part.value_or(Part()));
    if (part) Print(fmt::format("part {}/{}: ", part->index, part->count));
    Print(fmt::format("{} in {}\n", Count(done.records, "record"), Count(done.files, "file")));
    return StatusAfter(done.skipped);
  }

  std::string output_;
};

}  // namespace

std::unique_ptr<Verb> MakeIndex() { return std::make_unique<Index>(); }

}  // namespace recordmill::cli
