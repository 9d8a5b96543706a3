"""Installing from source, each time in pip's isolated build environment."""

import os

import pyarrow
from installing import OLDEST_PYARROW, ROOT, Venv

# That environment has a new path each time. With the same Arrow headers at a lasting path, and
# the flags of `make build`, ccache can spare the compiling.
CACHED = {
    "CXX": f"c++ -isystem {pyarrow.get_include()}",
    "CMAKE_ARGS": "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_COMPILE_WARNING_AS_ERROR=ON",
    "SKBUILD_BUILD_DIR": "build/pip",
}


def test_pip_installs_the_checkout_and_leaves_pyarrow_alone(tmp_path):
    venv = Venv(tmp_path / "venv")
    venv.install(f"pyarrow=={OLDEST_PYARROW}")
    venv.install(".", cwd=ROOT, SKBUILD_CMAKE_ARGS="--fresh", **CACHED)
    assert venv.version_of("pyarrow") == OLDEST_PYARROW
    venv.check_main_job(tmp_path / "before")

    venv.install("--upgrade", "pyarrow")
    assert venv.version_of("pyarrow") != OLDEST_PYARROW
    venv.check_main_job(tmp_path / "after")


def test_pip_installs_the_repository(tmp_path):
    clones = tmp_path / "clones"
    clones.mkdir()
    # ccache knows the headers by their path from the build folder, so the clone gets a link that
    # puts them at the same path as in the checkout.
    headers = os.path.relpath(pyarrow.get_include(), ROOT)
    top = headers.split("/")[0]
    link = tmp_path / "link.cmake"
    link.write_text(f"file(CREATE_LINK {ROOT / top} ${{CMAKE_SOURCE_DIR}}/{top} SYMBOLIC)")
    cached = CACHED | {"CXX": f"c++ -isystem ../../{headers}", "CCACHE_BASEDIR": clones}
    cached["CMAKE_ARGS"] += f" -DCMAKE_PROJECT_INCLUDE={link}"

    venv = Venv(tmp_path / "venv")
    venv.install(f"git+file://{ROOT}", TMPDIR=clones, **cached)
    venv.check_main_job(tmp_path / "empty")
