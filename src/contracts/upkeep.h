#pragma once

// What Verify() and Recover() ask of the few formats that have more to say. Such a Format derives
// from these too.

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "io/file.h"
#include "io/output.h"

namespace recordmill {

/// For a format whose writers may leave checksums out.
class OptionalChecksums {
 public:
  virtual ~OptionalChecksums() = default;
  virtual bool HasChecksums(const std::shared_ptr<const File>& file) const = 0;
};

struct MovedFrame {
  uint64_t from;
  uint64_t to;
};

/// For a format that lists the offsets of its frames in a second file.
class OffsetListing {
 public:
  virtual ~OffsetListing() = default;
  virtual std::string ListingPath(const std::string& path) const = 0;
  /// The listing of a file that keeps just `frames`, which ascend. It warns of those that
  /// `listing` lacks, and makes up their entries.
  virtual std::string Relist(const File& listing, std::span<const MovedFrame> frames) const = 0;
};

/// How many rows each damaged chunk has lost, by its first row.
using LostRows = std::map<int64_t, int64_t>;

/// For a table format that can leave rows out without encoding the others anew.
class RowDropping {
 public:
  virtual ~RowDropping() = default;
  /// False, with nothing written, where it cannot leave out just these.
  virtual bool CopyWithout(const std::shared_ptr<const File>& file, const LostRows& lost,
                           Output& out) const = 0;
};

}  // namespace recordmill
