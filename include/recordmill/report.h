#pragma once

#include <string>
#include <vector>

#include "recordmill/error.h"
#include "recordmill/options.h"

namespace recordmill {

/// Writes one HTML page that needs no network. Captures and logs are drawn as runs, side by side;
/// any other sources are described as one data set. Gives what OnError::kSkip left out.
///
/// Runs are plotted against `x_axis`, a recorded column or tag. By default that is a capture's
/// frame number, and a log's step.
std::vector<Damage> WriteReport(const std::vector<std::string>& sources, const std::string& path,
                                const OpenOptions& options = {}, const std::string& x_axis = {});

}  // namespace recordmill
