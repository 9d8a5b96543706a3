#pragma once

#include <memory>

#include "columns/types.h"
#include "contracts/format.h"
#include "recordmill/stream.h"
#include "stream/shard_readers.h"

namespace recordmill {

/// One pass of a Stream.
class BatchFeed {
 public:
  virtual ~BatchFeed() = default;

  /// Returns up to one batch of rows, or null if there are none yet. Unless `partial`, rows are
  /// held back until they fill a batch or the data ends. Never waits.
  virtual BatchPtr Take(bool partial) = 0;
  /// Returns what is known of the data, or nullopt if nothing is yet. Never waits.
  virtual std::optional<StreamHeader> Header() = 0;
  virtual bool ended() const = 0;
  /// Returns when more may be there, and after kInterruptPeriod at the latest.
  virtual void Wait() = 0;
  /// Grows whenever data arrives, even too little for a row.
  virtual uint64_t progress() const { return 0; }
  /// Says that no more is expected for now, so that Take() gives all that it can.
  virtual void FlushPending() {}
};

/// Decodes the rows that `readers` find.
std::unique_ptr<BatchFeed> MakeScanFeed(std::unique_ptr<ShardReaders> readers,
                                        const StreamOptions& options,
                                        std::shared_ptr<SkipLog> skip_log);

/// Reads a Source chunk by chunk, for data that cannot be scanned.
std::unique_ptr<BatchFeed> MakeSourceFeed(SourcePtr source, int64_t batch_size);

}  // namespace recordmill
