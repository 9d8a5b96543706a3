#pragma once

#include <optional>
#include <string>

#include "loader/loader_data.h"
#include "order/schedule.h"

namespace recordmill {

/// A state as JSON. Users keep these, so every one that was ever written stays readable: a new fact
/// goes in a new field, whose absence means the behaviour from before it.
std::string WriteState(const LoaderData& data, const LoaderOptions& options, const Bookmark& at);

struct SavedState {
  /// Its cuts are still those of the world that saved it.
  Bookmark at;
  /// As LoaderData::chunk_sizes, in hexadecimal. Unset in states from before that field.
  std::optional<std::string> chunk_sizes;

  bool HasChunksOf(const LoaderData& data) const;
};

/// The version of the order that a state was saved under. Throws unless this release knows it.
int VersionOfState(const std::string& text);

/// Throws, naming the difference, unless the state belongs to these records and these options.
/// Both must be those of the state's version.
SavedState ReadState(const std::string& state, const LoaderData& data,
                     const LoaderOptions& options);

}  // namespace recordmill
