"""Runs programs as a user would, with nothing of the checkout on any path."""

import os
import subprocess
import sys
from pathlib import Path

from harness.offline import INSTALLER_ENVIRONMENT

ROOT = Path(__file__).resolve().parents[2]
MANYLINUX = ROOT / "build" / "manylinux"
MAIN_JOB = (Path(__file__).parent / "main_job.py").read_text()

OLDEST_PYARROW = "21.0.0"


def run(*command, cwd, online=False, **variables):
    """Gives the output of a command that must succeed. A variable given as None is unset.

    Only installers are `online`. Other commands get the settings that keep them off the network.
    """
    environment = dict(INSTALLER_ENVIRONMENT if online else os.environ)
    environment |= {"PYTHONPATH": None, "LD_LIBRARY_PATH": None}
    environment |= {"RECORDMILL_CACHE_DIR": Path(cwd) / "cache"} | variables
    environment = {name: str(value) for name, value in environment.items() if value is not None}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return result.stdout


class Venv:
    """A new virtual environment."""

    def __init__(self, folder, python=sys.executable):
        run(python, "-m", "venv", folder, cwd=folder.parent)
        self.folder = folder
        self.python = folder / "bin" / "python"
        (self.packages,) = folder.glob("lib/*/site-packages")

    def install(self, *arguments, cwd=None, **variables):
        command = [self.python, "-m", "pip", "install", "-q", "--no-compile", *arguments]
        run(*command, cwd=cwd or self.folder, online=True, **variables)

    def install_wheel(self):
        """Lets pip choose among the wheels in dist/, and then fetch what that wheel requires."""
        self.install("--no-index", "--no-deps", "--find-links", ROOT / "dist", "recordmill")
        self.install("recordmill")

    def version_of(self, package):
        program = f"import {package}; print({package}.__version__, end='')"
        return run(self.python, "-c", program, cwd=self.folder)

    def check_main_job(self, folder):
        folder.mkdir()
        assert run(self.python, "-c", MAIN_JOB, self.folder, cwd=folder) == "done\n"
        assert (
            run(self.folder / "bin" / "recordmill", "count", "ids.parquet", cwd=folder) == "1000\n"
        )


def import_globally(module):
    """The code that imports a module with RTLD_GLOBAL, as programs that use MPI or plug-ins do."""
    return f"""
import os, sys
flags = sys.getdlopenflags()
sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
import {module}
sys.setdlopenflags(flags)
"""
