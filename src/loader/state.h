#pragma once

#include <optional>
#include <string>

#include "loader/loader_data.h"
#include "order/schedule.h"

namespace recordmill {

/// Returns a saved state as JSON. Users keep their states, so every one that was ever written must
/// stay readable. Put a new fact in a new field, and let its absence mean the earlier behaviour.
std::string WriteState(const LoaderData& data, const LoaderOptions& options, const Bookmark& at);

/// One part of the data, as a state of version 2 knows it.
struct SavedPart {
  PartHashes hashes;
  int64_t records = 0;
  uint64_t weight = 0;             ///< 1 for a data set that is not mixed.
  Windowing windowing;             ///< For the passes that do not come from `backlog`.
  std::optional<Backlog> backlog;  ///< Set after a remix.
};

/// All that a remix needs to know of the mixture that a state was saved from.
struct SavedMixture {
  std::vector<SavedPart> parts;
  int64_t total = 0;
  int64_t first_epoch = 0;
  Bookmark at;
};

/// What a state says besides its options and its fingerprint, which reading has already checked.
struct SavedState {
  /// Its cuts have not been fitted to the present world size yet.
  Bookmark at;
  /// As LoaderData::chunk_sizes, in hexadecimal. Unset in states from before that field.
  std::optional<std::string> chunk_sizes;

  /// Set if the state is from after a remix.
  std::optional<SavedMixture> remixed{};

  /// Whether the state is known to have been saved with the chunks that `data` has.
  bool HasChunksOf(const LoaderData& data) const;
};

/// The version of the order that a state was saved under. Throws unless this release knows it.
int VersionOfState(const std::string& text);

/// Throws, naming the difference, unless the state belongs to these records and these options.
/// `data` and `options` must be those for the state's version of the order.
SavedState ReadState(const std::string& state, const LoaderData& data,
                     const LoaderOptions& options);

/// Reads a state for a remix. Throws unless the state has version 2, and the seed and shuffling of
/// `options`.
SavedMixture ReadMixture(const std::string& state, const LoaderOptions& options);

}  // namespace recordmill
