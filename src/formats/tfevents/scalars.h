#pragma once

#include <memory>

#include "contracts/payload.h"

namespace recordmill::tfevents {

/// Each record is an Event, and gives one row per scalar in it: run, tag, step, wall_time, value.
std::unique_ptr<PayloadFormat> MakeScalarPayload();

}  // namespace recordmill::tfevents
