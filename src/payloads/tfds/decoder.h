#pragma once

#include <memory>
#include <string>
#include <vector>

#include "contracts/decoder.h"
#include "payloads/tfds/column.h"

namespace recordmill {

/// Decodes TFDS's Examples into `columns`. The keys at or under the paths in `opaque` follow them
/// as `surveyed` gives them; that is the decoder of the same files without their metadata, and may
/// be null if there is no such path.
std::shared_ptr<const Decoder> MakeTfdsDecoder(std::vector<TfdsColumn> columns,
                                               const std::vector<std::string>& opaque,
                                               const std::shared_ptr<const Decoder>& surveyed,
                                               std::string metadata);

}  // namespace recordmill
