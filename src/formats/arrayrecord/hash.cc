#include "formats/arrayrecord/hash.h"

#include <highwayhash/highwayhash_target.h>

#include "base/cpu.h"

namespace recordmill::arrayrecord {
namespace {

/// The text "Riegeli/records\n", twice. The library's vector code loads the key as aligned.
alignas(32) constexpr highwayhash::HHKey kKey = {0x2f696c6567656952, 0x0a7364726f636572,
                                                 0x2f696c6567656952, 0x0a7364726f636572};

template <highwayhash::TargetBits kTarget>
uint64_t HashOn(Bytes bytes) {
  highwayhash::HHResult64 hash = 0;
  highwayhash::HighwayHash<kTarget>()(kKey, AsText(bytes).data(), bytes.size(), &hash);
  return hash;
}

}  // namespace

uint64_t Hash(Bytes bytes) {
#if defined(__x86_64__)
  if (UseAvx2()) return HashOn<HH_TARGET_AVX2>(bytes);
#endif
  return PortableHash(bytes);
}

uint64_t PortableHash(Bytes bytes) { return HashOn<HH_TARGET_Portable>(bytes); }

}  // namespace recordmill::arrayrecord
