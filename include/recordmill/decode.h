#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <span>
#include <string_view>

#include "recordmill/options.h"

namespace recordmill {

/// Decodes payloads that are already in memory, as Open() would if they were the records of a file.
/// Of `options` it uses `payload` (by default "example"), `format`, `options`, `features` and
/// `columns`. The batch owns its memory. Throws Error, with the number of the record at fault.
std::shared_ptr<arrow::RecordBatch> Decode(std::span<const std::string_view> records,
                                           OpenOptions options = {});

}  // namespace recordmill
