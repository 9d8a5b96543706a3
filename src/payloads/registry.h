#pragma once

#include <memory>

#include "contracts/format.h"

namespace recordmill {

/// Returns the general payload that `options.payload` names: "example", "sequence_example", "json",
/// "tensors" or "raw". With no name it is Examples or raw bytes, as the first record shows. A
/// container whose records may hold anything returns this from RecordFormat::MakePayload().
std::unique_ptr<PayloadFormat> MakeGeneralPayload(const OpenOptions& options);

/// Returns the payload with which `options` read `format`: one that the format serves, or else raw.
std::unique_ptr<PayloadFormat> ChoosePayload(const RecordFormat& format,
                                             const OpenOptions& options);

}  // namespace recordmill
