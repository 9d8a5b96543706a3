#pragma once

#include <atomic>
#include <optional>
#include <span>
#include <string>

#include "io/file.h"

namespace recordmill {

/// Keeps results that are costly to work out, other than a shard's index, in the folder of the
/// indexes. Whatever goes wrong with it costs time and a warning, never a wrong result.
/// Thread-safe.
class SideCache {
 public:
  struct Key {
    std::string name;      ///< Of the entry. A later one with this name replaces it.
    std::string identity;  ///< All that the result depends on.
  };

  /// With an empty `folder` it keeps nothing.
  SideCache(std::string folder, StorageOptions storage);

  bool enabled() const { return !folder_.empty(); }
  /// For a result that depends on the present content of `files`, and on `variant`.
  Key KeyOf(std::span<const File* const> files, const std::string& variant) const;

  std::optional<std::string> Find(const Key& key) const;
  void Store(const Key& key, std::string_view content) const;

 private:
  std::string PathOf(const Key& key) const;

  std::string folder_;
  StorageOptions storage_;
  mutable std::atomic<bool> warned_ = false;
};

}  // namespace recordmill
