#pragma once

#include <memory>

#include "loader/state.h"

namespace recordmill {

// Both functions take a mixture of order version 2, and return it with a backlog for each part.

/// Starts a remix. A part that is also in `saved` gets what it had left there, and a new part gets
/// an empty backlog. The result begins with a new epoch.
std::shared_ptr<const LoaderData> Remix(const LoaderData& data, const SavedMixture& saved,
                                        const LoaderOptions& options);

/// Restores an earlier remix. `saved` is a state of this same mixture, and holds its backlogs.
std::shared_ptr<const LoaderData> AsRemixed(const LoaderData& data, const SavedMixture& saved);

}  // namespace recordmill
