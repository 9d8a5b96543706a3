"""`cmake --install` against conda-forge's Arrow, and a project that uses what it installed."""

import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
from installing import ROOT, run


def test_a_separate_project_finds_and_runs_the_library(tmp_path):
    arrow, prefix, build = os.environ["ARROW_PREFIX"], tmp_path / "prefix", ROOT / "build" / "cpp"
    settings = [f"-DCMAKE_PREFIX_PATH={arrow}", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"]
    # Finding, linking and installing are the same without optimisation, which is most of the time.
    settings += ["-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_CXX_FLAGS_DEBUG=-O0"]
    run("cmake", "-S", ROOT, "-B", build, "-G", "Ninja", *settings, cwd=tmp_path)
    run("cmake", "--build", build, cwd=tmp_path)
    run("cmake", "--install", build, "--prefix", prefix, cwd=tmp_path)
    package_files = list(prefix.rglob("*.cmake"))
    assert package_files
    assert not any(f"{ROOT}/src" in file.read_text() for file in package_files)

    project = shutil.copytree(ROOT / "tests" / "install" / "consumer", tmp_path / "consumer")
    run("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix};{arrow}", cwd=project)
    run("cmake", "--build", "build", cwd=project)

    empty = tmp_path / "empty"
    empty.mkdir()
    pq.write_table(pa.table({"id": range(1000)}), empty / "ids.parquet", row_group_size=100)
    run(prefix / "bin" / "recordmill", "convert", "ids.parquet", "-o", "ids.tfrecord", cwd=empty)
    for name in ["ids.parquet", "ids.tfrecord"]:
        assert run(project / "build" / "consumer", name, cwd=empty) == "1000 499500\n" * 2
