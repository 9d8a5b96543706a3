#pragma once

#include <memory>
#include <span>

#include "contracts/payload.h"

namespace recordmill {

/// Returns `decoder` with the text column `_run` added last, unless it has a column of that name.
/// The column holds the path of each row's file, relative to the folder that holds all sources.
std::shared_ptr<const Decoder> WithRunNames(std::shared_ptr<const Decoder> decoder,
                                            std::span<const SurveyedShard> shards);

}  // namespace recordmill
