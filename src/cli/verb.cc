#include "cli/verb.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/fail.h"
#include "cli/terminal.h"
#include "recordmill/cache.h"

namespace recordmill::cli {

std::vector<std::string> SplitList(const std::string& list) {
  std::vector<std::string> parts;
  std::istringstream in(list);
  for (std::string part; std::getline(in, part, ',');) parts.push_back(part);
  return parts;
}

FormatOptions ParseSettings(const std::string& flag, const std::vector<std::string>& settings) {
  FormatOptions options;
  for (const std::string& setting : settings) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos) WrongCall("{} takes KEY=VALUE, not '{}'", flag, setting);
    options[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  return options;
}

void SourceFlags::AddTo(Flags& flags) {
  const Flags own = {
      {"SOURCE", "Files, folders, globs, {0..9} patterns, name@N sets or URLs", &sources_, true},
      {"--columns", "Read only these columns, separated by commas", &columns_},
      {"--split", "Split of a folder to read, such as train, or for TFDS train[:90%]",
       &options_.split},
      {"--format", "Format of the files; by default it is detected", &options_.format},
      {"--payload", "How to decode each record; raw gives its bytes", &options_.payload},
      {"--option", "Setting of the format, as KEY=VALUE; may be repeated", &settings_},
      {"--on-error", "What to do at a damaged record: raise (the default) or skip", &on_error_},
      {"--max-errors", "With --on-error skip, fail if there are more errors than this",
       &options_.max_errors},
      {"--missing-shards", "What to do if shards of a set are missing: raise (the default) or skip",
       &missing_shards_},
      {"--index", "Folder that holds the index, instead of the cache", &options_.index},
      {"--cache", "Folder that keeps what is fetched from URLs", &options_.storage.cache},
      {"--cache-size", "Maximum size of the --cache folder, such as 200GiB", &cache_size_},
      {"--endpoint-url", "Address of the object store, if it is not the provider's default",
       &options_.storage.endpoint_url},
      {"--region", "Region of the S3 bucket", &options_.storage.region},
      {"--anonymous", "Read a public bucket without credentials", &options_.storage.anonymous},
  };
  // A verb's own flag takes the place of the common one of that name.
  for (const Flag& flag : own) {
    if (std::ranges::count(flags, flag.names, &Flag::names) == 0) flags.push_back(flag);
  }
}

bool SourceFlags::HasPipe() const {
  return std::ranges::any_of(sources_, [](const std::string& path) {
    std::error_code ignored;
    return path == "-" || std::filesystem::is_other(path, ignored);
  });
}

OpenOptions SourceFlags::Options() const {
  OpenOptions options = options_;
  if (!columns_.empty()) options.columns = SplitList(columns_);
  const auto policy = [](const char* flag, const std::string& value) {
    if (value != "raise" && value != "skip")
      WrongCall("{} is raise or skip, not '{}'", flag, value);
    return value == "skip" ? OnError::kSkip : OnError::kRaise;
  };
  options.on_error = policy("--on-error", on_error_);
  options.missing_shards = policy("--missing-shards", missing_shards_);
  options.options = ParseSettings("--option", settings_);
  if (!cache_size_.empty()) options.storage.cache_size = ParseByteSize("--cache-size", cache_size_);
  options.progress = TerminalProgress();
  return options;
}

}  // namespace recordmill::cli
