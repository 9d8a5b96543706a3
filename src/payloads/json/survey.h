#pragma once

#include <memory>

#include "contracts/decoder.h"

namespace recordmill::json {

/// Checks every record in full, and gives the Findings of shape.h. With `name_lines`, its errors
/// start with the number of the line.
std::unique_ptr<Survey> MakeShapeSurvey(bool name_lines = true);

/// Makes simdjson choose its kernel now. That reads the environment, which a worker must not do.
void ChooseParserKernel();

/// Throws BadData unless the survey would accept `record`.
void CheckRecord(Bytes record);

}  // namespace recordmill::json
