#pragma once

#include <optional>
#include <string>

#include "loader/loader_data.h"
#include "order/schedule.h"

namespace recordmill {

/// A state as JSON. Users keep these, so every one that was ever written stays readable: a new fact
/// goes in a new field, whose absence means the behaviour from before it.
std::string WriteState(const LoaderData& data, const LoaderOptions& options, const Bookmark& at);

/// One part of the data, as a state of version 2 knows it.
struct SavedPart {
  PartHashes hashes;
  int64_t records = 0;
  uint64_t weight = 0;             ///< 1 for a data set that is not mixed.
  Cutting cutting;                 ///< Of the passes that the saved mixture began itself.
  std::optional<Backlog> backlog;  ///< Set after a remix.
};

/// All that a remix needs to know of the mixture that a state was saved from.
struct SavedMixture {
  std::vector<SavedPart> parts;
  int64_t total = 0;
  int64_t first_epoch = 0;
  Bookmark at;
};

struct SavedState {
  /// Its cuts are still those of the world that saved it.
  Bookmark at;
  /// As LoaderData::chunk_sizes, in hexadecimal. Unset in states from before that field.
  std::optional<std::string> chunk_sizes;

  /// Set if the state is from after a remix.
  std::optional<SavedMixture> remixed{};

  bool HasChunksOf(const LoaderData& data) const;
};

/// The version of the order that a state was saved under. Throws unless this release knows it.
int VersionOfState(const std::string& text);

/// Throws, naming the difference, unless the state belongs to these records and these options.
/// Both must be those of the state's version.
SavedState ReadState(const std::string& state, const LoaderData& data,
                     const LoaderOptions& options);

/// For a remix. Throws unless the state has version 2, and the seed and shuffling of `options`.
SavedMixture ReadMixture(const std::string& state, const LoaderOptions& options);

}  // namespace recordmill
