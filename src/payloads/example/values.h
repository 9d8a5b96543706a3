#pragma once

#include <span>

#include "columns/types.h"
#include "payloads/example/decoder.h"

namespace recordmill {

TypePtr TypeOf(const ExampleColumn& column);

/// Decodes a column from each row's map entry, which has a null pointer where the row has none.
/// Throws BadRow.
ArrayPtr DecodeEntries(const ExampleColumn& column, std::span<const Bytes> entries);

/// The one number in an entry, as NumberEntry::bits has it; nullopt for no kind. Throws BadData.
std::optional<uint64_t> DecodeNumber(const ExampleColumn& column, Bytes entry);

[[noreturn]] void FailAbsent(const ExampleColumn& column, size_t row);

}  // namespace recordmill
