# The toolchain file for wheels that run on any Linux with glibc 2.28 or later (manylinux_2_28).
# scripts/wheels.sh installs the compiler and libraries from conda-forge into the folders named here.

cmake_path(SET manylinux NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/manylinux)
set(MANYLINUX_TOOLCHAIN ${manylinux}/toolchain)

# This compiler takes the C library's headers and symbols from its own glibc 2.28.
set(CMAKE_CXX_COMPILER ${MANYLINUX_TOOLCHAIN}/bin/x86_64-conda-linux-gnu-g++)

# The system's libraries need a newer glibc, so the toolchain's take their place in every search.
set(CMAKE_SYSTEM_PREFIX_PATH ${MANYLINUX_TOOLCHAIN})
set(CMAKE_SYSTEM_IGNORE_PREFIX_PATH / /usr /usr/local)
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES ${MANYLINUX_TOOLCHAIN}/include)

# The tag also promises that GCC 7's C++ runtime is enough, and C++20 needs a few newer functions.
# So the linker first takes all that it can from GCC 7's shared library, and then copies in the rest
# from the compiler's static one. A wholly static runtime would not do: exceptions and streams pass
# between us and Arrow, which uses the shared one.
set(CMAKE_CXX_STANDARD_LIBRARIES "${manylinux}/old-runtime/lib/libstdc++.so.6 -static-libstdc++")
