#pragma once

// One row a scalar: run, tag, step, wall_time, value.

#include <memory>

#include "contracts/format.h"

namespace recordmill::tfevents {

std::unique_ptr<Survey> MakeScalarSurvey();
std::shared_ptr<const Decoder> MakeScalarDecoder(const DecoderSetup& setup);

}  // namespace recordmill::tfevents
