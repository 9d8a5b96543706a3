#pragma once

#include "contracts/format.h"

namespace recordmill::ctf {

/// Format::Detect(). Text in UTF-16 is kDamaged, so that opening it names the cause.
Match DetectText(std::string_view head, bool whole);

}  // namespace recordmill::ctf
