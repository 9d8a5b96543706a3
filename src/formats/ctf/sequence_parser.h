#pragma once

#include <span>
#include <vector>

#include "base/skip_log.h"
#include "contracts/decoder.h"
#include "formats/ctf/stream_spec.h"
#include "formats/ctf/syntax.h"

namespace recordmill::ctf {

struct ParseSettings {
  Syntax syntax;
  std::vector<std::string> paths;  ///< By Row::shard.
  /// Where errors go. Null without a budget: the first is then thrown.
  std::shared_ptr<SkipLog> budget;
};

/// An array for each of `streams`; fields of other names are passed over. Throws BadRow for a
/// sequence that cannot be delivered, and Error once the budget is spent.
std::vector<ArrayPtr> ParseSequences(const ParseSettings& settings,
                                     std::span<const StreamSpec* const> streams,
                                     std::span<const Row> rows);

}  // namespace recordmill::ctf
