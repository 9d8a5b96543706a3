#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace recordmill {

/// The bytes that a bare deflate stream inflates to, found without producing them: the time grows
/// with the stream's own size, and no memory is taken. Counting stops once it is past `most`, and
/// where the stream is cut or broken. It does not find all damage; inflating does.
uint64_t InflatedSize(Bytes deflated, uint64_t most);

}  // namespace recordmill
