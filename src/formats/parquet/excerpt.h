#pragma once

#include "contracts/format.h"
#include "io/output.h"

namespace recordmill::pq {

/// Copies a file under a footer that lists only the row groups with no lost row. The others' bytes
/// stay, unlisted, so that every offset holds. Returns false, with nothing written, if that would
/// cost a sound row, leave no row, or keep a damaged start.
bool CopySoundGroups(const std::shared_ptr<const File>& file, const LostRows& lost, Output& out);

}  // namespace recordmill::pq
