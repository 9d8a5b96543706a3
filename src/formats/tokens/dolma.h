#pragma once

#include <memory>
#include <string>

#include "io/file.h"

namespace recordmill::tokens {

/// Returns the lengths of the documents that Dolma's `.csv.gz` lists, as one varint per document.
/// Its lines start with a document's first token and the one after its last. Throws Error.
std::string ReadDolmaLengths(const std::shared_ptr<const File>& file);

}  // namespace recordmill::tokens
