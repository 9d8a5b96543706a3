#include "formats/webdataset/end_mark.h"

#include <algorithm>
#include <bit>

#include "formats/webdataset/tar.h"

namespace recordmill::webdataset {
namespace {

using tar::kBlock;
using tar::kEndMarkSize;

// After the end mark, most programs add zeros until the archive is a whole number of "records".

/// The record size of GNU tar and of Python's tarfile.
constexpr uint64_t kUsualRecord = 20 * kBlock;
/// `tar --blocking-factor` is mostly given a power of two, to make larger records.
constexpr uint64_t kSmallestLargeRecord = 32 * kKiB;
constexpr uint64_t kLargestRecord = 4 * kMiB;

/// Whether some tar program ends an archive of `archive_size` bytes with so many zeros.
bool IsUsualPadding(uint64_t zeros, uint64_t archive_size) {
  if (zeros < kEndMarkSize) return false;
  const uint64_t padding = zeros - kEndMarkSize;
  if (padding == 0) return true;
  // `tar --concatenate` copies the second archive with its padding, and then adds its own.
  if (archive_size % kUsualRecord == 0 && padding < 2 * kUsualRecord) return true;
  const uint64_t record = std::min(uint64_t{1} << std::countr_zero(archive_size), kLargestRecord);
  return record >= kSmallestLargeRecord && padding < record;
}

}  // namespace

ZeroRun JudgeZeros(Bytes bytes, bool final, uint64_t archive_size, uint64_t zeros_before) {
  constexpr uint64_t kLongestRun = kEndMarkSize + kLargestRecord;
  uint64_t size = tar::CountZeros(bytes.first(std::min<uint64_t>(bytes.size(), kLongestRun)));
  const bool reaches_end = size == bytes.size();
  if (!reaches_end) size -= size % kBlock;
  const uint64_t zeros = zeros_before + size;

  // A finished archive that is being followed never comes to a `final` call, so usual padding
  // counts at once. Zeros that come after it are judged again, with `zeros_before`.
  if (size > 0 && IsUsualPadding(zeros, archive_size + size)) return {ZeroRun::kEndMark, size};
  if (!reaches_end || zeros >= kLongestRun) return {ZeroRun::kDamage, size};
  if (!final) return {ZeroRun::kUndecided, size};
  if (zeros < kEndMarkSize) return {ZeroRun::kCutShort, size};
  // Nothing is lost if the file ends anywhere within the usual padding.
  return {zeros <= kEndMarkSize + kUsualRecord ? ZeroRun::kEndMark : ZeroRun::kDamage, size};
}

}  // namespace recordmill::webdataset
