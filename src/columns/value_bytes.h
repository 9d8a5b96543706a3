#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>

namespace recordmill {

/// The size of a batch's values, as NumPy would hold them. Offsets and validity do not count.
int64_t ValueBytes(const arrow::RecordBatch& batch);

}  // namespace recordmill
