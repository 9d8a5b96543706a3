#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace recordmill::webdataset {

/// What a run of zeros between tar members is. Zeros end an archive, and `cat` leaves them between
/// two archives; but they are also what a lost disk block or an unfinished download reads as. Only
/// their length tells these apart.
struct ZeroRun {
  enum Verdict {
    kUndecided,  ///< More bytes are needed.
    kEndMark,    ///< As many as a tar program writes at the end of an archive.
    kCutShort,   ///< The file ends after too few of them.
    kDamage,
  };

  Verdict verdict;
  uint64_t size;  ///< How many of the given bytes belong to the run.
};

/// Judges the zeros at the front of `bytes`. `archive_size` is how many bytes of the archive come
/// before `bytes`, and `zeros_before` how many of those belong to the same run.
ZeroRun JudgeZeros(Bytes bytes, bool final, uint64_t archive_size, uint64_t zeros_before);

}  // namespace recordmill::webdataset
