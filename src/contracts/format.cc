#include "contracts/format.h"

#include "base/fail.h"
#include "contracts/encoder.h"

namespace recordmill {

std::unique_ptr<Encoder> Format::MakeEncoder(const EncoderSetup& /*setup*/) const {
  Fail(Kind::kUnsupported, {}, "the format '{}' can be read, but not written", traits().name);
}

}  // namespace recordmill
