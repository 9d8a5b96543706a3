#pragma once

#include "contracts/format.h"

namespace recordmill {

/// How one open data set reads its shards: a container, a payload and the user's options. It owns
/// none of them.
struct RecordReading {
  const RecordFormat& format;
  const PayloadFormat& payload;
  const OpenOptions& options;
  /// Whether a shard may be indexed by the format's Locator, which verifies no records.
  bool may_locate = false;
  /// Whether the findings of a survey are needed, so that a Locator will do only once it settles.
  bool needs_survey = true;

  std::string IndexVariant() const { return payload.IndexVariant(options); }
};

/// Whether the columns of `layout` are known only once its shards have been surveyed.
inline bool NeedsSurvey(const Layout& layout, const PayloadFormat& payload) {
  return layout.decoder == nullptr && payload.NeedsSurvey();
}

}  // namespace recordmill
