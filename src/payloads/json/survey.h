#pragma once

#include <memory>

#include "contracts/decoder.h"

namespace recordmill::json {

/// Checks every record in full, and gives the Findings of shape.h.
std::unique_ptr<Survey> MakeShapeSurvey();

/// Has simdjson choose its kernel now. That reads the environment, which a worker thread must not.
void ChooseParserKernel();

/// Throws BadData unless the survey would accept `record`.
void CheckRecord(Bytes record);

}  // namespace recordmill::json
