#include "io/unchanged.h"

namespace recordmill {

bool IsUnchanged(const File& file, const std::function<bool()>& has_same_layout) {
  constexpr uint64_t kWholeFile = UINT64_MAX;  // Other parts are named by their offset.
  if (!file.MayHaveChanged()) return true;
  if (file.WasReplaced()) return false;
  // An object in a bucket can only be replaced whole.
  if (file.remote()) return true;
  bool same = true;
  file.CheckOncePerVersion(kWholeFile, [&] {
    same = has_same_layout();
    return same;
  });
  return same;
}

}  // namespace recordmill
