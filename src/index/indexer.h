#pragma once

#include <atomic>
#include <memory>

#include "contracts/format.h"
#include "index/shard_index.h"

namespace recordmill {

/// What a loaded row costs beyond its bytes. It counts in the size of a chunk, and so in the
/// order of an epoch: it never changes.
inline constexpr uint64_t kRowOverhead = 32;

/// A file's uncompressed bytes, from its start.
struct OpenedInput {
  std::unique_ptr<Input> input;
  Compression compression = Compression::kNone;
  Decompressor* decompressor = nullptr;  ///< The same object as `input`, if the file is compressed.
  bool has_sections = false;             ///< See RecordFormat::HasSections().
};
OpenedInput OpenUncompressed(const std::shared_ptr<const File>& file, const RecordFormat& format,
                             bool keep_points);

/// Whether the format's writers leave this as a matter of course, so that it is only a warning.
bool IsOpenEnd(const Format& format, const Damage& damage);
/// Reports what a scan found, as an open end or as damage.
void ReportFinding(const Format& format, const Damage& damage, SkipLog& skip_log);

/// Reads and verifies the whole file. With `search` it lists damage and goes on after it;
/// otherwise it throws at the first. Adds the bytes read to `progress`. The result does not depend
/// on `threads`, which share the sections of a file that has those.
ShardIndex BuildIndex(const std::shared_ptr<const File>& file, const RecordFormat& format,
                      const OpenOptions& options, bool search,
                      std::atomic<uint64_t>* progress = nullptr, int threads = 1);

}  // namespace recordmill
