#pragma once

#include "contracts/encoder.h"

namespace recordmill {

/// Writes Parquet with a page index and page checksums.
std::unique_ptr<Encoder> MakeParquetEncoder(const EncoderSetup& setup);

}  // namespace recordmill
