#pragma once

#include "contracts/format.h"

namespace recordmill {

/// Arrow's IPC streams and files, which Hugging Face's `datasets` and Feather write.
const Format& ArrowFormat();

}  // namespace recordmill
