#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace recordmill::arrayrecord {

/// The hash of Riegeli's headers and data: 64-bit HighwayHash, under Riegeli's key.
uint64_t Hash(Bytes bytes);
/// The same value, without vector instructions.
uint64_t PortableHash(Bytes bytes);

}  // namespace recordmill::arrayrecord
