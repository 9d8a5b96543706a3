#include "recordmill/cache.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "cli/verb.h"

namespace recordmill::cli {
namespace {

class Cache final : public Verb {
  Help help() const override {
    return {"cache", "Show or clear the index cache and a data cache",
            "recordmill cache --cache fetched/"};
  }
  bool takes_sources() const override { return false; }
  void AddFlags(Flags& flags) override {
    flags.push_back({"--cache", "The folder of a data cache", &options_.storage.cache});
    flags.push_back({"--index", "A folder of indexes, instead of the default", &options_.index});
    flags.push_back({"--clear", "Remove what these caches hold", &clear_});
    flags.push_back({"--json", "Print JSON", &json_});
  }

  ExitStatus Run() override {
    const auto caches = clear_ ? ClearCaches(options_) : DescribeCaches(options_);
    Print(json_ ? AsJson(caches) : AsLines(caches));
    return kFine;
  }

  std::string AsLines(const std::vector<CacheSummary>& caches) const {
    std::string text;
    for (const CacheSummary& cache : caches) {
      text += fmt::format("{} cache {}: {}{} in {}", cache.name, Printable(cache.folder),
                          clear_ ? "removed " : "", HumanBytes(cache.bytes),
                          Count(cache.files, "file"));
      if (cache.limit && !clear_) text += fmt::format(", of at most {}", HumanBytes(*cache.limit));
      text += '\n';
    }
    return text;
  }

  static std::string AsJson(const std::vector<CacheSummary>& caches) {
    nlohmann::json all = nlohmann::json::object();
    for (const CacheSummary& cache : caches) {
      nlohmann::json& one = all[cache.name];
      one["folder"] = cache.folder;
      one["files"] = cache.files;
      one["bytes"] = cache.bytes;
      if (cache.limit) one["limit"] = *cache.limit;
    }
    return all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  }

  OpenOptions options_;
  bool clear_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Verb> MakeCache() { return std::make_unique<Cache>(); }

}  // namespace recordmill::cli
