#pragma once

#include <span>

#include "columns/types.h"
#include "payloads/example/decoder.h"

namespace recordmill {

/// Returns the Arrow type of the column.
TypePtr TypeOf(const ExampleColumn& column);

/// Decodes a column from each row's map entry, which has a null pointer where the row has none.
/// Throws BadRow.
ArrayPtr DecodeEntries(const ExampleColumn& column, std::span<const Bytes> entries);

/// Returns the one number in an entry, as in NumberEntry::bits, or nullopt if the Feature has no
/// kind. Throws BadData.
std::optional<uint64_t> DecodeNumber(const ExampleColumn& column, Bytes entry);

/// Throws the BadRow for a row that lacks a key which is not nullable.
[[noreturn]] void FailAbsent(const ExampleColumn& column, size_t row);

}  // namespace recordmill
