#pragma once

#include <memory>

#include "base/cpu.h"
#include "contracts/framing.h"
#include "formats/ctf/syntax.h"

namespace recordmill::ctf {

/// A frame, and its one payload, is a sequence: a line, or the lines up to one with another key.
/// It only cuts. The survey judges keys, since it knows the line, and the parser all else.
std::unique_ptr<Framing> MakeSequenceFraming(Syntax syntax, bool vector = UseAvx2());

}  // namespace recordmill::ctf
