#pragma once

#include <memory>

#include "base/cpu.h"
#include "contracts/framing.h"
#include "formats/ctf/syntax.h"

namespace recordmill::ctf {

/// A frame, and its one payload, is a sequence: a line, or the lines up to one with another key.
/// The framing checks nothing. The survey checks keys, since it knows the line number, and the
/// parser checks the rest.
std::unique_ptr<Framing> MakeSequenceFraming(Syntax syntax, bool vector = UseAvx2());

}  // namespace recordmill::ctf
