#include "cli/verb.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/fail.h"
#include "cli/terminal.h"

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
      {"--columns", "Only these columns, with commas between them", &columns_},
      {"--split", "The split of a folder, such as train, or for TFDS train[:90%]", &options_.split},
      {"--format", "The format, where the content does not tell", &options_.format},
      {"--payload", "How to read the payloads; raw gives their bytes", &options_.payload},
      {"--option", "KEY=VALUE, a setting of the format; may be repeated", &settings_},
      {"--on-error", "raise, or skip damaged records", &on_error_},
      {"--max-errors", "Fail after this many errors", &options_.max_errors},
      {"--missing-shards", "raise, or skip those that a partial download lacks", &missing_shards_},
      {"--index", "The folder of the index, instead of the cache", &options_.index},
      {"--endpoint-url", "The object store's address, if not its provider's",
       &options_.storage.endpoint_url},
      {"--region", "The S3 bucket's region", &options_.storage.region},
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
  options.progress = TerminalProgress();
  return options;
}

}  // namespace recordmill::cli
