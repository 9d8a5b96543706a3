#include "formats/arrayrecord/hash.h"

#include <highwayhash/highwayhash.h>
#include <highwayhash/highwayhash_target.h>

#include "base/cpu.h"

namespace recordmill::arrayrecord {
namespace {

/// The text "Riegeli/records\n", twice. The library's vector code loads the key as aligned.
alignas(32) constexpr highwayhash::HHKey kKey = {0x2f696c6567656952, 0x0a7364726f636572,
                                                 0x2f696c6567656952, 0x0a7364726f636572};

}  // namespace

uint64_t Hash(Bytes bytes) {
#if defined(__x86_64__)
  if (UseAvx2()) {
    const std::string_view text = AsText(bytes);
    highwayhash::HHResult64 hash = 0;
    highwayhash::HighwayHash<HH_TARGET_AVX2>()(kKey, text.data(), text.size(), &hash);
    return hash;
  }
#endif
  return PortableHash(bytes);
}

// The portable code in Debian's library gives wrong hashes for some sizes, because it breaks C++'s
// aliasing rules. So it is compiled here from its header, with -fno-strict-aliasing.
uint64_t PortableHash(Bytes bytes) {
  const std::string_view text = AsText(bytes);
  highwayhash::HHStateT<HH_TARGET_Portable> state(kKey);
  highwayhash::HHResult64 hash = 0;
  highwayhash::HighwayHashT(&state, text.data(), text.size(), &hash);
  return hash;
}

}  // namespace recordmill::arrayrecord
