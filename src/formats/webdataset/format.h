#pragma once

#include "contracts/format.h"

namespace recordmill {

const RecordFormat& WebDatasetFormat();

}  // namespace recordmill
