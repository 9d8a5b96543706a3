#!/usr/bin/env bash
# Usage: wheels.sh
# Builds the two manylinux_2_28 wheels into dist/: one for Python 3.11, and one for 3.12 and later.
# It runs on Debian 12 for x86-64. cmake/Manylinux.cmake says how the tools are used.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/manylinux
toolchain=$work/toolchain

scripts/system-packages.sh ca-certificates ccache python3-venv libhighwayhash-dev libstb-dev \
  libjpeg62-turbo-dev
mapfile -t packages < <(grep -v '^#' requirements/manylinux.txt)
scripts/conda-env.sh "$toolchain" "${packages[@]}"
scripts/conda-env.sh "$work/old-runtime" libstdcxx-ng=7.3
# Only the licences of these packages are used. pyarrow's libraries have the same code inside them.
scripts/conda-env.sh "$work/arrow-parts" libparquet=25.0 mimalloc
# conda-forge lacks these two, so they are Debian's. stb is only a header, and HighwayHash's static
# library needs nothing recent from glibc.
cp -a /usr/include/stb /usr/include/highwayhash "$toolchain/include"
cp -a /usr/lib/x86_64-linux-gnu/libhighwayhash.a "$toolchain/lib"

export CCACHE_BASEDIR=$PWD
# Each build starts afresh, with ccache to spare the compiling. Ninja goes by time stamps, so it would
# miss the headers of a changed package.
rm -rf "$work"/build3.* "$work/unrepaired" dist/recordmill-*.whl
for version in 3.11 3.12; do
  python=$work/python$version
  scripts/conda-env.sh "$python" "python=$version" pip
  scripts/python-env.sh "$python" requirements/build.txt
  scripts/python-env.sh "$python" requirements/wheel.txt
  # Both wheels take Arrow from one folder, so the second finds the library's objects in ccache.
  # wheel.py-api asks for the stable ABI of Python 3.12, and has no effect under Python 3.11.
  PATH=$python/bin:$PATH python -m pip wheel -q --no-build-isolation --no-deps -w "$work/unrepaired" \
    --config-settings "build-dir=$work/build$version" --config-settings wheel.py-api=cp312 \
    --config-settings "cmake.define.CMAKE_TOOLCHAIN_FILE=$PWD/cmake/Manylinux.cmake" \
    --config-settings "cmake.define.PYARROW_DIR=$work/python3.11/lib/python3.11/site-packages/pyarrow" \
    --config-settings cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache .
done

# auditwheel copies in the shared libraries, and fails if anything needs more than the tag promises.
PATH=$python/bin:$PATH AUDITWHEEL_LD_LIBRARY_PATH=$toolchain/lib \
  auditwheel repair --plat manylinux_2_28_x86_64 --only-plat -w dist "$work"/unrepaired/*.whl
