#pragma once

#include "format/format.h"

namespace recordmill {

const RecordFormat& JsonLinesFormat();

}  // namespace recordmill
