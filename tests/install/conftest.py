"""Environments that hold the wheels which `make wheel` left in dist/."""

import pytest
from installing import OLDEST_PYARROW, ROOT, Venv, run

from harness.offline import switch_off_the_network

NEWER_PYTHON = "3.15"

switch_off_the_network()


def conda_python(version):
    folder = ROOT / "build" / f"python{version}"
    run(ROOT / "scripts" / "conda-env.sh", folder, f"python={version}", cwd=ROOT, online=True)
    return folder / "bin" / "python"


@pytest.fixture(scope="session")
def oldest(tmp_path_factory):
    """The oldest Python, pyarrow and NumPy that we support, installed before Recordmill."""
    venv = Venv(tmp_path_factory.mktemp("oldest") / "venv")
    venv.install(f"pyarrow=={OLDEST_PYARROW}", "numpy==1.26.*")
    venv.install_wheel()
    return venv


@pytest.fixture(scope="session")
def same_arrow(tmp_path_factory):
    """Python 3.12, with the pyarrow that our private Arrow is a copy of."""
    venv = Venv(tmp_path_factory.mktemp("same") / "venv", conda_python("3.12"))
    venv.install("pyarrow==25.0.*")
    venv.install_wheel()
    return venv


@pytest.fixture(scope="session")
def newest(tmp_path_factory):
    """A newer Python than any wheel was built with, and the newest pyarrow and NumPy."""
    venv = Venv(tmp_path_factory.mktemp("newest") / "venv", conda_python(NEWER_PYTHON))
    venv.install_wheel()
    return venv


@pytest.fixture(params=["oldest", "same_arrow", "newest"])
def venv(request):
    return request.getfixturevalue(request.param)
