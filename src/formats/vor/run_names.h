#pragma once

#include <memory>
#include <span>

#include "contracts/format.h"

namespace recordmill {

inline constexpr const char* kRunColumn = "_run";

/// `decoder` with the text column `_run` last: the path of each row's file, from the folder that
/// holds all the sources. It is returned as it is if it has a column of that name.
std::shared_ptr<const Decoder> WithRunNames(std::shared_ptr<const Decoder> decoder,
                                            std::span<const SurveyedShard> shards);

}  // namespace recordmill
