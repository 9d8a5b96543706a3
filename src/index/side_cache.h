#pragma once

#include <atomic>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "index/index_storage.h"
#include "io/file.h"

namespace recordmill {

/// Keeps costly results other than a shard's index, such as a packing plan, in the folder of the
/// indexes. Whatever goes wrong with that folder costs time and a warning, never a wrong result.
/// Thread-safe.
class SideCache {
 public:
  struct Key {
    std::string name;      ///< The entry's name. A later entry of that name replaces it.
    std::string identity;  ///< All that the result depends on, apart from `files`.
    /// The files whose content the result depends on. They must outlive the key.
    std::vector<const File*> files{};
  };

  /// With an empty `folder` it keeps nothing.
  SideCache(std::string folder, StorageOptions storage);

  bool enabled() const { return storage_.enabled(); }
  /// Returns the key of a result that depends on `variant` and on the present content of `files`.
  Key KeyOf(std::span<const File* const> files, const std::string& variant) const;

  /// Returns nullopt if the entry is missing, damaged or stale.
  std::optional<std::string> Find(const Key& key) const;
  /// Warns, once, if it cannot.
  void Store(const Key& key, std::string_view content) const;

 private:
  IndexStorage storage_;
  mutable std::atomic<bool> warned_ = false;
};

}  // namespace recordmill
