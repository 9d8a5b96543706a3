#pragma once

#include "contracts/format.h"

namespace recordmill {

const RecordFormat& JsonLinesFormat();

}  // namespace recordmill
