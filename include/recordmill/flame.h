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
  /// The frame's row. In a .puffin file, it is the index that the frame itself carries.
  int64_t frame = 0;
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
  /// Receives one frame's scopes, thread by thread, with parents before their children. The scopes
  /// and their strings are valid only during the call.
  using Visitor = std::function<void(std::span<const Scope>)>;

  /// Reads the frames in the column `_flame`.
  explicit Flames(const Dataset& data);
  /// Reads anything that Open() takes, or .puffin files.
  explicit Flames(const std::vector<std::string>& sources, const OpenOptions& options = {});
  /// Reads one value of `_flame`, or the content of a .puffin file.
  static Flames FromBytes(std::string_view bytes);

  /// Calls `visit` for each frame that has a scope, in order. Only a few chunks are held at a time.
  void Visit(const Visitor& visit) const { scan_(visit); }
  /// Returns a table with one row per scope, and one column per member of Scope.
  std::shared_ptr<arrow::RecordBatch> ToTable() const;
  /// Writes the JSON that Perfetto and chrome://tracing open, and returns the number of scopes.
  /// Throws an Error of kind kNotFound if there are none.
  int64_t WriteTrace(const std::string& path, const StorageOptions& storage = {}) const;

  /// What OnError::kSkip has left out so far.
  std::vector<Damage> skipped() const { return skipped_(); }

 private:
  Flames() = default;

  std::function<void(const Visitor&)> scan_;
  std::function<std::vector<Damage>()> skipped_ = [] { return std::vector<Damage>(); };
};

}  // namespace recordmill
