#pragma once

#include "contracts/format.h"

namespace recordmill {

const RecordFormat& MxNetFormat();

}  // namespace recordmill
