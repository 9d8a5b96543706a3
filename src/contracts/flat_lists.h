#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace recordmill {

/// A column of lists of numbers that lie end to end in their files, unencoded, as tokens do. Its
/// lengths are known without reading any item, and a part of a list can be read without the rest.
/// Items are numbered through all the files. Thread-safe; both calls throw Error.
class FlatLists {
 public:
  /// The items of one list.
  struct Extent {
    uint64_t first;
    uint64_t count;
  };

  virtual ~FlatLists() = default;

  /// Returns where the lists of these rows lie. It is quickest if the rows ascend.
  virtual std::vector<Extent> Find(std::span<const int64_t> rows) const = 0;
  /// Fills `out` with the items from number `first` on.
  virtual void Read(uint64_t first, std::span<uint8_t> out) const = 0;
};

}  // namespace recordmill
