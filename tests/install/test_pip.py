"""Installing from source, each time in pip's isolated build environment."""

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
    venv = Venv(tmp_path / "venv")
    venv.install(f"git+file://{ROOT}", TMPDIR=clones, CCACHE_BASEDIR=clones, **CACHED)
    venv.check_main_job(tmp_path / "empty")
