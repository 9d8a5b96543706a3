#pragma once

#include <vector>

#include "formats/parquet/footer.h"

namespace recordmill::pq {

/// An estimate of the memory that each row group takes once decoded, file after file. Saved states
/// depend on it.
///
/// Writers that keep no size statistics count a dictionary's strings once, however often they are
/// used. For such columns it reads the dictionary and the first page, in a few hundred places at
/// most, and takes the other row groups to be like the last one before them that was read.
std::vector<uint64_t> DecodedSizes(const std::vector<Footer>& files);

}  // namespace recordmill::pq
