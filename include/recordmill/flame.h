#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "recordmill/dataset.h"

namespace recordmill {

/// One timed region of a flame frame. Times are nanoseconds; `start` counts from the Unix epoch.
struct Scope {
  int64_t frame = 0;          ///< Its row; in a .puffin file, the index that the frame carries.
  std::string_view thread{};  ///< May be empty, or shared by several threads.
  std::string_view name{};    ///< "<scope 7>" where no frame so far has named that id.
  int64_t start = 0;
  int64_t duration = 0;
  int32_t depth = 0;      ///< 0 at the top level.
  int32_t thread_id = 0;  ///< Threads are numbered from 0 as they appear.
  std::string_view data{};
  std::string_view file{};
  int64_t line = 0;  ///< 0 where unknown.
};

/// The flame frames of a capture. Every call may throw Error.
class Flames {
 public:
  /// Takes one frame's scopes, thread by thread, parents before children. They last for the call.
  using Visitor = std::function<void(std::span<const Scope>)>;

  /// Those in the column `_flame`.
  explicit Flames(const Dataset& data);
  /// Takes what Open() takes, or .puffin files.
  explicit Flames(const std::vector<std::string>& sources, const OpenOptions& options = {});
  /// One value of `_flame`, or the content of a .puffin file.
  static Flames FromBytes(std::string_view bytes);

  /// Visits each frame that has a scope, in order, with memory for a few chunks.
  void Visit(const Visitor& visit) const { scan_(visit); }
  /// A row for each scope, and a column for each member of Scope.
  std::shared_ptr<arrow::RecordBatch> ToTable() const;
  /// Writes the JSON that Perfetto and chrome://tracing open, and gives the number of scopes.
  /// Throws kNotFound if there are none.
  int64_t WriteTrace(const std::string& path, const StorageOptions& storage = {}) const;

  /// What OnError::kSkip has left out so far.
  std::vector<Damage> skipped() const { return skipped_(); }

 private:
  Flames() = default;

  std::function<void(const Visitor&)> scan_;
  std::function<std::vector<Damage>()> skipped_ = [] { return std::vector<Damage>(); };
};

}  // namespace recordmill
