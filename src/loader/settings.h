#pragma once

// The choices that decide the order of a fresh epoch. A saved state holds their results.

#include "loader/loader_data.h"
#include "recordmill/loader.h"

namespace recordmill {

inline constexpr int kNewestOrder = 2;
inline constexpr uint64_t kDefaultWindowBytes = 256 * kMiB;

/// Throws, in plain words, for options that make no sense.
void CheckLoaderOptions(const LoaderOptions& options);

/// How many of `lanes` lanes one rank reads side by side.
int64_t LanesPerRank(int64_t lanes, const LoaderOptions& options);

/// The chunks for order version 2. `data` is under ChunkRules::kLargePieces.
ChunkRules ChooseRules(const LoaderData& data, const LoaderOptions& options);

/// The window that was asked for or the default, within `memory`. Warns of what will shuffle or
/// read badly.
uint64_t ChooseWindow(const Population& population, const LoaderOptions& options);

}  // namespace recordmill
