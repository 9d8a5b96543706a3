#pragma once

#include "contracts/format.h"

namespace recordmill {

const RecordFormat& TfRecordFormat();

}  // namespace recordmill
