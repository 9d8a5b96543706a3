#pragma once

#include "contracts/format.h"

namespace recordmill {

const RecordFormat& MdsFormat();

}  // namespace recordmill
