#include "formats/payload_guard.h"

#include "base/fail.h"

namespace recordmill {

PayloadSort::PayloadSort(const EncoderSetup& setup) {
  if (!setup.existing_rows || setup.existing_rows->num_rows() == 0) return;
  sort_ = setup.existing_rows->Describe().payload;
  verbatim_ = sort_ == "raw";
}

void PayloadSort::Admit(const Rows& rows, int64_t count) {
  if (count == 0 || rows.sort == sort_) return;
  if (sort_.empty()) {
    sort_ = rows.sort;
    verbatim_ = rows.verbatim;
    return;
  }
  const std::string clash = fmt::format(
      "these columns make '{}' payloads, but the file has '{}' ones, and is read as of one sort",
      rows.sort, sort_);
  if (!verbatim_ && !rows.verbatim) throw BadData(Kind::kSchema, clash);
  if (!std::exchange(warned_, true)) Warn(clash + "; payload='raw' reads both as bytes");
}

}  // namespace recordmill
