#pragma once

#include <memory>

#include "contracts/decoder.h"
#include "formats/webdataset/fields.h"

namespace recordmill::webdataset {

/// Checks every member of every sample as decoding will, and gives the Findings of findings.h.
/// `json` is the JSON payload's survey.
std::unique_ptr<Survey> MakeSampleSurvey(Codings codings, std::unique_ptr<Survey> json);

}  // namespace recordmill::webdataset
