#pragma once

#include <memory>

#include "contracts/framing.h"

namespace recordmill::webdataset {

/// A frame is one sample: its tar members, with their headers, and any other members that lie
/// between them. The frame is its own payload. Each member between two samples, and each block of
/// an end mark, is a filler.
std::unique_ptr<Framing> MakeSampleFraming();

}  // namespace recordmill::webdataset
