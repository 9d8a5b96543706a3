#pragma once

#include <memory>

#include "contracts/framing.h"

namespace recordmill::json {

/// A frame is a line or, in a file that is one array, an item. Its payload has no white space
/// around it. Each blank line is a filler, and so are an array's brackets and commas.
std::unique_ptr<Framing> MakeLineFraming();

}  // namespace recordmill::json
