#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "recordmill/error.h"
#include "recordmill/options.h"
#include "recordmill/parts.h"

namespace recordmill {

/// The result of Verify().
struct Verified {
  std::string format{};
  /// Whether checksums cover every file. Without them, a changed value can go unnoticed.
  bool checksums = true;
  int64_t files = 0;
  /// The size of the files as they are stored.
  uint64_t bytes = 0;
  /// The number of records that can be read.
  int64_t records = 0;
  /// Sorted by file and offset. A file that ends inside a record has damage of kind kTruncated.
  std::vector<Damage> damage{};
};

/// Checks every checksum and decodes every record, on all cores. It neither reads nor writes a
/// cached index. Damage is returned, not thrown, so `options.on_error` has no effect.
Verified Verify(const std::vector<std::string>& sources, const OpenOptions& options = {},
                const Part& part = {});

struct Recovered {
  int64_t records = 0;  ///< In the new file.
  std::vector<Damage> dropped{};
};

/// Copies the undamaged records of one file to `path`, in the same format. The copy is compressed
/// if its name says so. Refuses to overwrite the source or a file that belongs to it.
Recovered Recover(const std::string& source, const std::string& path,
                  const OpenOptions& options = {});

}  // namespace recordmill
