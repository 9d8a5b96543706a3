#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "base/fail.h"
#include "cli/verb.h"
#include "recordmill/writer.h"

namespace recordmill::cli {
namespace {

std::optional<int64_t> Count(std::optional<uint64_t> number) {
  if (!number) return std::nullopt;
  return static_cast<int64_t>(std::min<uint64_t>(*number, INT64_MAX));
}

class ConvertVerb final : public Verb {
  Help help() const override {
    return {"convert", "Rewrite records in another format, compression, sharding or order",
            "recordmill convert 'train-*.tfrecord.gz' -o train.parquet --shards 8"};
  }
  void AddFlags(Flags& flags) override {
    WriterOptions& write = options_.write;
    flags = {
        {"-o,--output", "File to write; shards get numbers added to this name", &output_, true},
        {"--format", "Format of the output; by default its extension decides", &write.format},
        {"--from", "Format of the sources; by default it is detected", &source_format_},
        {"--compression",
         "Compression, such as none, gzip, zstd or snappy, if the format allows it",
         &write.compression},
        {"--write-option", "Setting of the output's format, as KEY=VALUE; may be repeated",
         &settings_},
        {"--shard-size", "Maximum number of records per output file", &shard_size_},
        {"--shards", "Maximum number of output files", &shards_},
        {"--shuffle", "Write in the order of a shuffled epoch", &options_.shuffle},
        {"--seed", "Seed for --shuffle", &options_.seed},
    };
    parts.AddTo(flags);
  }

  ExitStatus Run() override {
    if (options_.seed != 0 && !options_.shuffle) Warn("--seed does nothing without --shuffle");
    options_.open = input.Options();
    options_.open.format = source_format_;
    options_.write.options = ParseSettings("--write-option", settings_);
    options_.write.shard_size = Count(shard_size_);
    options_.write.storage = options_.open.storage;
    options_.shards = Count(shards_);
    const std::optional<Part> part = parts.part();
    const Converted done = part ? ConvertPart(input.sources(), output_, options_, *part)
                                : Convert(input.sources(), output_, options_);
    if (done.paths.empty()) return StatusAfter(done.skipped);  // There are more parts than shards.
    const size_t more = done.paths.size() - 1;
    const std::string summary =
        fmt::format("{} records written to {}{}\n", done.records, Printable(done.paths[0]),
                    more > 0 ? fmt::format(" and {} more", more) : "");
    std::fputs(summary.c_str(), stderr);  // The job is done, whether or not anyone reads this.
    return StatusAfter(done.skipped);
  }

  std::string output_;
  std::string source_format_;
  std::vector<std::string> settings_;
  std::optional<uint64_t> shard_size_;
  std::optional<uint64_t> shards_;
  ConvertOptions options_;
};

}  // namespace

std::unique_ptr<Verb> MakeConvert() { return std::make_unique<ConvertVerb>(); }

}  // namespace recordmill::cli
