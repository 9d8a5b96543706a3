#pragma once

#include "contracts/format.h"

namespace recordmill {

const Format& GaugesFormat();

}  // namespace recordmill
