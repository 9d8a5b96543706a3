#pragma once

#include <optional>
#include <vector>

#include "base/fail.h"
#include "formats/tokens/token_file.h"
#include "index/side_cache.h"

namespace recordmill::tokens {

/// A token file whose documents have been checked against it, and cut into chunks. Thread-safe.
class TokenShard {
 public:
  /// Where a chunk starts.
  struct Start {
    int64_t document = 0;
    uint64_t token = 0;
    uint32_t crc = 0;  ///< The checksum of where the chunk's documents end.
  };

  /// Takes the chunks from `cache`, or finds them and stores them there. Throws Error.
  TokenShard(TokenFile file, const SideCache& cache);

  const TokenFile& file() const { return file_; }
  /// One for each chunk, and one for the end.
  const std::vector<Start>& starts() const { return starts_; }
  /// What follows the last sound document, if anything does.
  const std::optional<Damage>& damage() const { return damage_; }

  /// Returns DocumentIndex::Bounds() for a chunk. Throws kChanged if they differ from those at
  /// open.
  std::vector<uint64_t> Bounds(size_t chunk) const;

 private:
  /// The tokens that are there, which in a cut file are fewer than its header says.
  uint64_t tokens_present() const;
  /// The lengths for a file that has no DocumentIndex yet.
  std::string ListLengths() const;
  /// Fills in `starts_` and `damage_`.
  void CutIntoChunks();
  std::vector<uint64_t> SoundBounds(int64_t begin, int64_t end, uint64_t start);
  void CheckEnd();
  void SetDamage(Kind kind, int64_t document, uint64_t token, const std::string& cause);

  std::string Serialize(std::string_view lengths) const;
  bool Restore(std::string stored);

  TokenFile file_;
  std::vector<Start> starts_{Start()};
  std::optional<Damage> damage_;
};

}  // namespace recordmill::tokens
