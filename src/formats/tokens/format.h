#pragma once

#include "format/format.h"

namespace recordmill {

const Format& TokensFormat();

}  // namespace recordmill
