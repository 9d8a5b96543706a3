#pragma once

// The files of a Delta table's `_delta_log`: commits of JSON lines, and checkpoints that sum up all
// commits until theirs.

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "io/file.h"

namespace recordmill {

/// Is given an action, such as {"add": {...}}, and the version that it belongs to.
using DeltaVisitor = std::function<void(const nlohmann::json& action, int64_t version)>;

/// Visits the actions that make up the newest version, oldest first: those of the last whole
/// checkpoint, and of each commit after it. Throws if one of those is missing or damaged. An error
/// of JSON that `visit` throws becomes an Error that names the file.
void ReplayDeltaLog(const FileSystem& system, const std::string& log_folder,
                    const DeltaVisitor& visit);

}  // namespace recordmill
