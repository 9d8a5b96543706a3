#include "formats/payload_guard.h"

#include "base/fail.h"
#include "payloads/raw/payload.h"

namespace recordmill {

PayloadGuard::PayloadGuard(const EncoderSetup& setup) {
  if (!setup.existing_rows || setup.existing_rows->num_rows() == 0) return;
  payload_ = setup.existing_rows->Describe().payload;
  verbatim_ = payload_ == kRawPayload;
}

void PayloadGuard::Admit(const Rows& rows, int64_t count) {
  if (count == 0 || rows.payload == payload_) return;
  if (payload_.empty()) {
    payload_ = rows.payload;
    verbatim_ = rows.verbatim;
    return;
  }
  const std::string clash = fmt::format(
      "these columns make '{}' payloads, but the file has '{}' ones, and is read as of one sort",
      rows.payload, payload_);
  if (!verbatim_ && !rows.verbatim) throw BadData(Kind::kSchema, clash);
  if (!std::exchange(warned_, true)) Warn(clash + "; payload='raw' reads both as bytes");
}

}  // namespace recordmill
