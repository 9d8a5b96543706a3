#pragma once

#include <memory>

#include "contracts/decoder.h"
#include "formats/webdataset/fields.h"
#include "formats/webdataset/findings.h"

namespace recordmill::webdataset {

/// Has a column per field, then the paths into JSON that `json` has, and last `_key`. `json`
/// decodes the JsonObjects of the samples. Throws BadData if it lacks a field that `found` has.
std::shared_ptr<const Decoder> MakeSampleDecoder(const Findings& found, const Codings& codings,
                                                 const std::shared_ptr<const Decoder>& json);

}  // namespace recordmill::webdataset
