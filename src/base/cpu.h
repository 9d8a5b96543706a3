#pragma once

#include "base/environment.h"

namespace recordmill {

/// Whether kernels for AVX2, BMI2, PCLMUL and SSE 4.2 may run. RECORDMILL_PORTABLE=1 says no.
inline bool UseAvx2() {
#if defined(__x86_64__)
  static const bool use = [] {
    if (EnvironmentVariable("RECORDMILL_PORTABLE").starts_with('1')) return false;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
           __builtin_cpu_supports("pclmul");
  }();
  return use;
#else
  return false;
#endif
}

}  // namespace recordmill
