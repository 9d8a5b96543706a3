#pragma once

#include <memory>
#include <string>

#include "io/file.h"

namespace recordmill {

/// Wraps a remote file so that what is fetched from it is kept in the folder `storage.cache`, and
/// read from there later. Whatever goes wrong with that folder costs only time and one warning.
///
/// Entries are tied to `endpoint` and to the file's URL, size and version. The result still says
/// that it is remote, so nothing about the order of an epoch depends on what the cache holds.
std::shared_ptr<const File> CachedFile(std::shared_ptr<const File> remote,
                                       const std::string& endpoint, const StorageOptions& storage);

/// The start of the name under which a cache keeps something about the file at `path`. It is for
/// people who look into the folder. A URL's query is left out, since it may hold a signature.
std::string CacheLabel(const std::string& path);

}  // namespace recordmill
