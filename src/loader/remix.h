#pragma once

#include <memory>

#include "loader/state.h"

namespace recordmill {

// `data` is a mixture of order version 2. These give it with a backlog for each of its parts.

/// With what the parts that `saved` has too had left there. Its first epoch is a new one.
std::shared_ptr<const LoaderData> Remix(const LoaderData& data, const SavedMixture& saved,
                                        const LoaderOptions& options);

/// As it was when a state of this very mixture was saved, after a remix.
std::shared_ptr<const LoaderData> AsRemixed(const LoaderData& data, const SavedMixture& saved);

}  // namespace recordmill
