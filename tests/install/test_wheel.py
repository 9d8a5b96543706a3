"""The wheel that `make wheel` left in dist/."""

import os
import re
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from installing import MAIN_JOB, ROOT, check_main_job, pip_install, run

from harness.offline import switch_off_the_network

# What the manylinux policy lets a wheel expect of any Linux.
EVERYWHERE = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z))\.so")


@pytest.fixture(scope="module")
def wheel():
    (path,) = (ROOT / "dist").glob("recordmill-*.whl")
    return path


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip_install(folder / "venv", wheel, cwd=folder)
    return folder / "venv"


def test_it_runs_the_main_job(venv, tmp_path):
    check_main_job(venv, tmp_path / "empty")


def test_it_needs_no_system_package(wheel, venv, tmp_path):
    assert "manylinux" in wheel.name
    (extension,) = venv.glob("lib/*/site-packages/recordmill/_core*.so")
    libraries = dict(re.findall(r"(\S+) => (\S+)", run("ldd", extension, cwd=tmp_path)))
    outside = [name for name, path in libraries.items() if not Path(path).is_relative_to(venv)]
    assert any(name.startswith("libisal") for name in libraries)
    assert [name for name in outside if not EVERYWHERE.match(name)] == []


def test_it_ships_the_licence_of_all_that_it_bundles(wheel):
    licence_of = {"libfmt": "fmt", "libisal": "isa-l", "libjpeg": "libjpeg-turbo"}
    licence_of |= {"libpng16": "libpng", "libsimdjson": "simdjson", "libzstd": "zstd"}
    licence_of |= {"libyaml": "libyaml", "libgif": "giflib"}
    licence_of |= {"libwebp": "libwebp", "libwebpdemux": "libwebp"}
    with zipfile.ZipFile(wheel) as archive:
        texts = {Path(n).stem: archive.read(n) for n in archive.namelist() if "/licenses/" in n}
        copied = re.findall(r"recordmill\.libs/(\w+)-", " ".join(archive.namelist()))
    compiled_in = ["LICENSE", "cli11", "nanobind", "nlohmann-json", "robin-map", "xxhash"]
    compiled_in += ["highwayhash", "openssl", "stb"]
    assert copied
    for name in compiled_in + [licence_of[library] for library in copied]:
        assert b"copyright" in texts[name].lower()


def test_a_type_checker_sees_its_types(venv, tmp_path):
    assert list(venv.glob("lib/*/site-packages/recordmill/_core.pyi"))
    program = "import recordmill as rm\nreveal_type(rm.open('x').batches(1))"
    mypy = [sys.executable, "-m", "mypy", "--python-executable", venv / "bin" / "python"]
    assert ".Loader" in run(*mypy, "-c", program, cwd=tmp_path)


# Each library comes first once, so each comes both before and after every other.
LIBRARIES = ["recordmill", "tensorflow", "torch", "pandas"]
ORDERS = [LIBRARIES[first:] + LIBRARIES[:first] for first in range(len(LIBRARIES))]


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_it_shares_a_process_in_any_import_order(order, venv, tmp_path):
    (ours,) = venv.glob("lib/*/site-packages")
    python = Path(os.environ["RECORDMILL_PEERS"]) / "tensorflow" / "bin" / "python"
    program = f"""
import sys
sys.path.insert(0, {str(ours)!r})
sys.path.append({sysconfig.get_path("purelib")!r})  # PyTorch and pandas
import {", ".join(order)}
{MAIN_JOB}
assert sum(1 for _ in tensorflow.data.TFRecordDataset("ids.tfrecord.gz", "GZIP")) == 1000
assert pandas.read_parquet("ids.parquet")["id"].sum() == 499500
assert next(iter(data.batches(1000, output="torch")))["id"].sum().item() == 499500
"""
    switch_off_the_network()
    offline = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    assert run(python, "-c", program, venv, cwd=tmp_path, **offline) == "done\n"
