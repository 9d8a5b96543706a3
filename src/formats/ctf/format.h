#pragma once

#include "contracts/format.h"

namespace recordmill {

const RecordFormat& CtfFormat();

}  // namespace recordmill
