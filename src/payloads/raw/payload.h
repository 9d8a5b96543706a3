#pragma once

#include <memory>
#include <string>

#include "contracts/payload.h"

namespace recordmill {

inline constexpr const char* kRawPayload = "raw";

/// Whether the user asked for the stored records and nothing else.
inline bool WantsRawRecords(const OpenOptions& options) { return options.payload == kRawPayload; }

/// Gives one column, `record`, which holds each payload as it is stored.
std::unique_ptr<PayloadFormat> MakeRawPayload();

/// The decoder of that payload, for others to fall back on. `metadata` is JSON.
std::shared_ptr<const Decoder> MakeRawDecoder(std::string metadata = "{}");

/// Returns the values of the column `record`.
std::shared_ptr<arrow::ArrayData> RawRecords(std::span<const Row> rows);

}  // namespace recordmill
