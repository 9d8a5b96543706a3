#pragma once

#include "base/environment.h"

namespace recordmill {

/// Whether RECORDMILL_PORTABLE=1 asks for the portable twin of every fast path.
inline bool PortableCodeRequested() {
  return EnvironmentVariable("RECORDMILL_PORTABLE").starts_with('1');
}

/// Whether kernels that need AVX2, BMI2, PCLMUL or SSE 4.2 may run.
inline bool UseAvx2() {
#if defined(__x86_64__)
  static const bool use = [] {
    if (PortableCodeRequested()) return false;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
           __builtin_cpu_supports("pclmul");
  }();
  return use;
#else
  return false;
#endif
}

}  // namespace recordmill
