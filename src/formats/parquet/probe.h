#pragma once

// What footers leave open, and only pages can tell. Each probe reads a bounded amount, whatever the
// size of the data set. Damaged pages tell nothing; they are reported when their rows are read.

#include <span>

#include "formats/parquet/footer.h"

namespace recordmill::pq {

/// Statistics count an empty list as a null, and only some writers add the counts that tell them
/// apart. Looks at the lists of the others, unless they are too large, and restates their fields.
void TellEmptyListsFromNulls(std::span<Footer> files);

/// Gives INT96 times the finest unit that holds those of the first row groups.
void FitInt96Unit(std::span<Footer> files);

}  // namespace recordmill::pq
