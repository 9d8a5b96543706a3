#pragma once

#include "contracts/layout.h"
#include "contracts/source.h"

namespace recordmill {

/// Whether the layout gives columns that its files do not hold.
bool HasPartitionColumns(const Layout& layout);

/// Returns `files`, which were opened from `layout`, with one column per partition key. Unless the
/// layout declares a type, the column is int32 if all its values are integers, and otherwise text.
/// If the files hold a column of that name, their values win, and only its nulls are filled in.
SourcePtr WithPartitionColumns(const SourcePtr& files, const Layout& layout);

}  // namespace recordmill
