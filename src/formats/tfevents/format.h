#pragma once

#include "contracts/format.h"

namespace recordmill {

const RecordFormat& TfEventsFormat();

}  // namespace recordmill
