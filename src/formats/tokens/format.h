#pragma once

#include "contracts/format.h"

namespace recordmill {

const Format& TokensFormat();

}  // namespace recordmill
