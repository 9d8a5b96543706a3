#pragma once

#include <memory>

#include "contracts/payload.h"

namespace recordmill::json {

/// Each record is a JSON object, and each top-level key is a column. `are_lines` says that the
/// records come from a text file, so that messages name a line.
std::unique_ptr<PayloadFormat> MakePayload(bool are_lines);

}  // namespace recordmill::json
