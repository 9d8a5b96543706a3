#pragma once

#include <memory>

#include "base/cpu.h"
#include "contracts/decoder.h"
#include "formats/ctf/syntax.h"

namespace recordmill::ctf {

/// Checks each sequence's key and counts its lines; with `streams` it also infers the streams. A
/// row's note is the number of its first line, from 0. The findings are a ctf::Findings.
std::unique_ptr<Survey> MakeSequenceSurvey(Syntax syntax, bool streams, bool vector = UseAvx2());

}  // namespace recordmill::ctf
