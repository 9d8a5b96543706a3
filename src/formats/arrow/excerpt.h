#pragma once

#include "contracts/format.h"
#include "formats/arrow/listing.h"
#include "io/output.h"

namespace recordmill::ipc {

/// Copies a file without the batches that are lost. One whose footer is lost becomes a stream.
/// Throws if it has no schema, or if a batch is lost only in part.
void CopySoundBatches(const Listing& listing, const LostRows& lost, Output& out);

}  // namespace recordmill::ipc
