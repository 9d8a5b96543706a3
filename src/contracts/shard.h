#pragma once

#include <cassert>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/file.h"

namespace recordmill {

/// Column values that all rows of a shard share, as pairs of name and text. An unset value is null.
using Partition = std::vector<std::pair<std::string, std::optional<std::string>>>;

/// A file that a format expects beside each of its shards, such as MXNet's `train.idx` beside
/// `train.rec`. A format defines one constant per kind, and lists it in FormatTraits::companions.
struct CompanionKind {
  /// Names the kind, and is how the names of such files end: ".idx".
  const char* ending;
  /// Returns the path at which a shard's companion would lie.
  std::string (*path_for)(std::string shard_path);
  /// Whether the framing or the survey reads it. A cached index is then valid only for one version
  /// of the companion. Leave it false if only the decoder reads it.
  bool affects_index = false;
};

struct Companion {
  const CompanionKind* kind;
  std::shared_ptr<const File> file;  ///< Never null.
};

/// What a folder's metadata says about one shard, beyond the fields of Shard. The format derives a
/// class from this, its FolderConvention attaches one to each shard, and its framing, locator,
/// survey and decoder read it. Immutable.
class ShardContext {
 public:
  virtual ~ShardContext() = default;

  /// Differs whenever the shard's index could. A cached index is valid only for one version.
  virtual std::string Version() const = 0;
};

/// One data file of a data set, and what is known about it before its records are read.
struct Shard {
  std::string path{};
  std::shared_ptr<const File> file{};  ///< Null for a pipe or a file object.
  /// The shard's folder, relative to the folder that holds all sources. Logs use it as a run name.
  std::string label{};
  /// The row count that metadata promises. Indexing reports a shard that has another count.
  std::optional<int64_t> rows{};
  Partition partition{};  ///< From `key=value` folders, or from a table's log.
  /// The companions that existed when the shard was found.
  std::vector<Companion> companions{};
  /// Null unless a folder convention of the shard's own format listed it.
  std::shared_ptr<const ShardContext> context{};

  /// Returns the companion of that kind, or null if the shard has none.
  std::shared_ptr<const File> FindCompanion(const CompanionKind& kind) const {
    for (const Companion& companion : companions) {
      if (companion.kind == &kind) return companion.file;
    }
    return nullptr;
  }

  /// Returns the context, or null. `Context` must be the class that this shard's format attaches.
  template <typename Context>
  const Context* ContextAs() const {
    assert(context == nullptr || dynamic_cast<const Context*>(context.get()) != nullptr);
    return static_cast<const Context*>(context.get());
  }
};

}  // namespace recordmill
