#pragma once

#include <vector>

#include "base/buffer.h"
#include "formats/parquet/footer.h"

namespace recordmill::pq {

/// A file's bytes for one load. A local file is read a little at a time, so that each page is
/// still in the CPU's cache when it is decoded; a remote one in few, large requests. One thread at
/// a time.
class Fetcher {
 public:
  explicit Fetcher(const File& file) : file_(file) {}

  /// Announces the extents that View() will be asked for. It replaces the last announcement.
  void Expect(std::vector<Extent> extents);

  /// Returns at least the first `least` bytes of `extent`, and no more than all of it. kPadding
  /// readable bytes follow. Lasts until the next call. Throws BadData if the file does not hold the
  /// extent.
  Bytes View(Extent extent, uint64_t least);

 private:
  struct Block {
    Extent extent{};
    Buffer bytes{};
  };

  void Fill(Block& block) const;

  const File& file_;
  std::vector<Block> expected_;  // Ascending and disjoint.
  Block window_;
};

}  // namespace recordmill::pq
