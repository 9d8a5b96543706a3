// For LD_PRELOAD: counts the bytes that zlib inflates, and prints the count when the program ends.

#include <dlfcn.h>
#include <zlib.h>

#include <atomic>
#include <cstdio>

namespace {

std::atomic<size_t> inflated = 0;

[[gnu::destructor]] void Report() { std::printf("%zu\n", inflated.load()); }

}  // namespace

int inflate(z_streamp strm, int flush) {
  static void* const kOriginal = dlsym(dlopen("libz.so.1", RTLD_NOW), "inflate");
  const size_t room = strm->avail_out;
  const int status = reinterpret_cast<decltype(&inflate)>(kOriginal)(strm, flush);
  inflated += room - strm->avail_out;
  return status;
}
