#pragma once

#include "contracts/format.h"

namespace recordmill {

const RecordFormat& VorFormat();

}  // namespace recordmill
