#pragma once

#include <string>

#include "order/schedule.h"

namespace recordmill {

/// How the refusal of a state for its data begins.
inline constexpr std::string_view kOtherData = "the state is from other data";

/// The data that a state belongs to.
struct DataIdentity {
  int64_t records = 0;
  uint64_t fingerprint = 0;
};

/// A state as JSON. Users keep these, so every version that was ever written stays readable.
std::string WriteState(const DataIdentity& data, const LoaderOptions& options, const Bookmark& at);

/// Throws, naming the difference, unless the state belongs to this data and these options.
/// The bookmark's cuts are still those of the world that saved it.
Bookmark ReadState(const std::string& state, const DataIdentity& data,
                   const LoaderOptions& options);

}  // namespace recordmill
