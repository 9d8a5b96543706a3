#include "formats/tfevents/format.h"

#include <algorithm>

#include "base/fail.h"
#include "formats/tfevents/event.h"
#include "formats/tfevents/runs.h"
#include "formats/tfevents/scalars.h"
#include "formats/tfrecord/framing.h"

namespace recordmill {
namespace {

constexpr std::string_view kVersionPrefix = "brain.Event";

/// Writers begin with the file's version; a file that was cut from a longer one, with a summary.
bool IsFirstEvent(Bytes payload) {
  tfevents::Event event;
  try {
    event.Parse(payload);
  } catch (const BadData&) {
    return false;
  }
  const auto has_tag = [](const tfevents::Value& value) { return !value.tag.empty(); };
  return event.file_version.starts_with(kVersionPrefix) ||
         (event.wall_time > 0 && std::ranges::any_of(event.values, has_tag));
}

/// The version follows the wall time and its own tag and length.
bool IsCutVersion(Bytes payload) {
  constexpr size_t kVersionOffset = 1 + sizeof(double) + 2;
  return payload.size() > kVersionOffset &&
         AsText(payload.subspan(kVersionOffset)).starts_with(kVersionPrefix);
}

class TfEvents final : public RecordFormat {
 public:
  TfEvents()
      : RecordFormat({.name = "tfevents",
                      .extensions = {".tfevents"},
                      .conventions = {{.read = tfevents::FindRuns}},
                      .payloads = {"scalar"},
                      .options = {"checksums"},
                      .checksums = true,
                      .own_schema = true,
                      .open_ended = true}) {}

  Match Detect(Bytes head, bool /*whole*/) const override {
    if (!TfRecordFraming::StartsWithHeader(head)) return Match::kNo;
    const auto size = Load<uint64_t>(head.data());
    const Bytes rest = head.subspan(TfRecordFraming::kHeaderSize);
    const bool event = size <= rest.size() ? IsFirstEvent(rest.first(size)) : IsCutVersion(rest);
    return event ? Match::kYes : Match::kNo;
  }

  std::unique_ptr<Framing> MakeFraming(const Shard&, const OpenOptions& options) const override {
    return std::make_unique<TfRecordFraming>(ChecksumsInUse(*this, options));
  }
  std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions&) const override {
    return tfevents::MakeScalarPayload();
  }
};

}  // namespace

const RecordFormat& TfEventsFormat() {
  static const TfEvents format;
  return format;
}

}  // namespace recordmill
