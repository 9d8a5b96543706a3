#pragma once

#include <memory>

#include "contracts/format.h"

namespace recordmill {

/// One column, `record`: each payload as it is.
std::shared_ptr<const Decoder> MakeRawDecoder(std::string metadata = "{}");
/// That column's values.
std::shared_ptr<arrow::ArrayData> RawRecords(std::span<const Row> rows);

/// `format` itself or, for payload="raw", its framing with the decoder above. It lives for ever.
const RecordFormat& FormatForPayload(const RecordFormat& format, const OpenOptions& options);

}  // namespace recordmill
