#pragma once

#include "contracts/format.h"

namespace recordmill {

const RecordFormat& ArrayRecordFormat();

}  // namespace recordmill
