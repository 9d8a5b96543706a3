#pragma once

#include <atomic>
#include <memory>

#include "index/record_reading.h"
#include "index/shard_index.h"

namespace recordmill {

/// A file's uncompressed bytes, from its start.
struct OpenedInput {
  std::unique_ptr<Input> input;
  Compression compression = Compression::kNone;
  Decompressor* decompressor = nullptr;  ///< The same object as `input`, if the file is compressed.
  bool has_sections = false;             ///< See RecordFormat::HasSections().
};
OpenedInput OpenUncompressed(const std::shared_ptr<const File>& file, const RecordFormat& format,
                             bool keep_points);

/// Whether this is the cut tail of a log, which is normal while its writer runs, and only a
/// warning.
bool IsOpenEnd(const Format& format, const Damage& damage);
/// Passes damage to the log, or only warns if it is an open end.
void ReportDamage(const Format& format, const Damage& damage, SkipLog& skip_log);

/// Builds a shard's index by reading, verifying and surveying all of it. With `search` it lists
/// damage and goes on after it; otherwise it throws at the first. It adds the bytes that it reads
/// to `progress`. If the shard has sections, `threads` share them, which does not change the
/// result.
ShardIndex ScanShard(const Shard& shard, const RecordReading& reading, bool search,
                     std::atomic<uint64_t>* progress = nullptr, int threads = 1);

}  // namespace recordmill
