#pragma once

// The choices that decide the order of a fresh epoch. A saved state holds their results.

#include "loader/loader_data.h"
#include "recordmill/loader.h"

namespace recordmill {

inline constexpr int kNewestOrder = 2;
inline constexpr uint64_t kDefaultWindowBytes = 256 * kMiB;

/// All the ways in which order version 2 may cut data into chunks. A saved state holds only a hash
/// of its chunks' sizes, so loading it tries these in turn. A new way goes last.
inline constexpr ChunkRules kVersion2Rules[] = {ChunkRules::kLargePieces, ChunkRules::kSmallPieces,
                                                ChunkRules::kSmallIndexedPieces};

/// Throws kInvalidArgument for options that make no sense.
void CheckLoaderOptions(const LoaderOptions& options);

/// How many of `lanes` lanes one rank reads in turn. With 6 lanes and 4 ranks, rank 0 has the
/// positions 0, 4, 8 and 12, which lie in the lanes 0, 4, 2 and 0. So it reads 3.
int64_t LanesPerRank(int64_t lanes, const LoaderOptions& options);

/// Chooses one of kVersion2Rules. `data` must be under ChunkRules::kLargePieces.
ChunkRules ChooseRules(const LoaderData& data, const LoaderOptions& options);

/// Returns the window that was asked for or else the default, lowered to fit in `memory`. Warns if
/// the data will shuffle badly or be read several times.
uint64_t ChooseWindow(const Population& population, const LoaderOptions& options);

}  // namespace recordmill
