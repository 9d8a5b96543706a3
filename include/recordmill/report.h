#pragma once

#include <string>
#include <vector>

#include "recordmill/error.h"
#include "recordmill/options.h"

namespace recordmill {

/// Writes one self-contained HTML page. Captures and logs are drawn as runs, side by side; any
/// other sources are described as one data set. Returns the damage that OnError::kSkip left out.
///
/// Runs are plotted against `x_axis`, which is a recorded column or tag. The default is the frame
/// number for a capture, and the step for a log.
std::vector<Damage> WriteReport(const std::vector<std::string>& sources, const std::string& path,
                                const OpenOptions& options = {}, const std::string& x_axis = {});

}  // namespace recordmill
