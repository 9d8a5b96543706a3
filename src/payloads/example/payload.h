#pragma once

#include <memory>

#include "contracts/payload.h"

namespace recordmill {

/// Each record is a tf.train.Example or a SequenceExample, and each key is a column. Unless the
/// options name this payload or declare features, files whose first record is neither are raw.
std::unique_ptr<PayloadFormat> MakeExamplePayload();

}  // namespace recordmill
