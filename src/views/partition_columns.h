#pragma once

#include "contracts/layout.h"
#include "contracts/source.h"

namespace recordmill {

/// Whether the layout gives columns that its files do not hold.
bool HasPartitionColumns(const Layout& layout);

/// `files`, which was opened from `layout`, with a column for each key of its partitions. Without a
/// declared type that is int32 if all its values are, and else text. A column that the files hold
/// stays theirs, and only its nulls are filled in.
SourcePtr WithPartitionColumns(const SourcePtr& files, const Layout& layout);

}  // namespace recordmill
