#pragma once

#include "contracts/format.h"

namespace recordmill {

const RecordFormat& PaddleFormat();

}  // namespace recordmill
