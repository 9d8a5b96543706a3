#include "io/missing_shards.h"

#include "base/fail.h"

namespace recordmill {

void ReportMissingShards(const OpenOptions& options, const std::string& path,
                         const std::string& cause) {
  if (options.missing_shards == OnError::kRaise) {
    Fail(Kind::kNotFound, {path},
         "{}; to read those that are there, pass missing_shards=\"skip\" (--missing-shards skip)",
         cause);
  }
  Warn(fmt::format("{}: {}; only the others are read", path, cause));
}

}  // namespace recordmill
