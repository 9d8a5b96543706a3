"""A part of the usual tests, run against the wheels.

The wheels have other versions of the C libraries than `make build` links, one of them uses Python's
stable ABI, and users have other versions of pyarrow and NumPy than we develop with.
"""

import shutil

import pytest
from installing import ROOT, run

FILES = ["arrayrecord", "arrow", "column_types", "images", "jsonl", "parquet", "writer"]
TESTS = [f"tests/test_{name}.py" for name in FILES]
TESTS += ["tests/test_host.py::test_variables_can_be_added_while_a_loader_runs"]

# These need PyTorch, which is too large to install once more.
LEFT_OUT = ["torch", "every_kind_of_batch", "images_of_many_sizes"]
# This one makes its file with an option that the writer of pyarrow 21 lacks.
LEFT_OUT += ["version_2_pages_that_count_values"]


@pytest.mark.parametrize("name", ["oldest", "newest"])
def test_the_wheel_passes(name, request, tmp_path):
    venv = request.getfixturevalue(name)
    versions = [f"{package}=={venv.version_of(package)}" for package in ["numpy", "pyarrow"]]
    venv.install("pytest", "hypothesis", "pandas", "pillow", *versions)

    # A copy of the checkout without python/, so that the tests find only the installed package.
    checkout = tmp_path / "recordmill"
    for folder in ["tests", "bench", "docs"]:
        shutil.copytree(ROOT / folder, checkout / folder)
    shutil.copy(ROOT / "pyproject.toml", checkout)
    (tmp_path / "shared").symlink_to(ROOT.parent / "shared")
    chosen = f"not ({' or '.join(LEFT_OUT)})"
    assert " passed" in run(venv.python, "-m", "pytest", "-q", "-k", chosen, *TESTS, cwd=checkout)
