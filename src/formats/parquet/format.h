#pragma once

#include "contracts/format.h"

namespace recordmill {

const Format& ParquetFormat();

}  // namespace recordmill
