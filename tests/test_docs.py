"""Runs the examples in the manual and in --help, and checks that the manual is whole."""

import os
import re
import subprocess
import sys
import textwrap

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from doc_examples import (
    JOB_GUIDES,
    OBJECT_STORAGE,
    PAGES,
    ROOT,
    SCALE,
    TRAINERS,
    blocks,
    commands,
    fences,
    run_commands,
)
from doc_files import write_doc_files
from helpers import command
from recordio_files import paddle_chunk

BUILD = ROOT / os.environ.get("BUILD", "build/release")


def pages(examples):
    tested_elsewhere = (OBJECT_STORAGE, SCALE, TRAINERS)
    chosen = [page for page in PAGES if examples(page) and page not in tested_elsewhere]
    return pytest.mark.parametrize("page", chosen, ids=[page.stem for page in chosen])


@pytest.fixture
def folder(tmp_path):
    write_doc_files(tmp_path)
    return tmp_path


@pytest.fixture
def run(folder):
    def run_there(*call, stdin=None):
        done = subprocess.run(call, cwd=folder, input=stdin, capture_output=True, timeout=300)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    return run_there


@pytest.fixture(scope="module")
def helps():
    """What --help prints, by verb."""
    listing = command("--help").stdout.split("Subcommands:")[1].split("Example:")[0]
    verbs = [line.split()[0] for line in listing.splitlines() if line[2:3].strip()]
    assert {"info", "trace"} < set(verbs)
    return {verb: command(verb, "--help").stdout for verb in verbs}


@pages(lambda page: blocks(page, "python") and page not in JOB_GUIDES)
def test_python_examples(page, run):
    run(sys.executable, "-c", "\n".join(blocks(page, "python")))


@pages(commands)
def test_command_examples(page, folder):
    assert "://" not in "".join(commands(page))
    run_commands(commands(page), folder)


def test_every_help_shows_an_example_that_runs(helps, folder):
    examples = [text.split("Example:")[1].strip() for text in helps.values()]
    assert [example.split()[:2] for example in examples] == [["recordmill", v] for v in helps]
    run_commands(examples, folder)


@pages(lambda page: blocks(page, "cpp"))
def test_cpp_examples_are_parts_of_the_programs_below(page):
    names = ("read_batches", "perf_table", "paddle_chunks")
    programs = [(ROOT / f"examples/{name}.cc").read_text() for name in names]
    programs.append((ROOT / "examples/formats/gauges/format.cc").read_text())
    for block in blocks(page, "cpp"):
        indented = [textwrap.indent(block, "  " * depth) for depth in range(4)]
        assert any(text in program for text in indented for program in programs), block


def test_trainer_examples_are_parts_of_the_training_programs():
    programs = [path.read_text() for path in (ROOT / "examples").glob("train_*.py")]
    assert len(blocks(TRAINERS, "python")) >= 5
    for block in blocks(TRAINERS, "python"):
        parts = [part.strip("\n") for part in block.split("\n...\n")]
        assert any(
            all(textwrap.indent(part, indent) in program for part in parts)
            for indent in ("", "    ")
            for program in programs
        ), block


def test_read_batches(run):
    run(BUILD / "example_read_batches")


def test_perf_table(run, folder):
    shapes = {"m": [1000, 2000], "n": [1000] * 2, "k": [1000] * 2}
    table = pa.table({"gemm_dtype": ["fp8"] * 2, "latency": [1.0, 0.5], **shapes})
    pq.write_table(table, folder / "gemm.parquet")
    words = " ".join(run(BUILD / "example_perf_table", "gemm.parquet").split())
    assert words == "2 measurements fp8 8.0 TFLOP/s at 2000 x 1000 x 1000, 0 W"


def test_paddle_chunks(run):
    chunks = paddle_chunk([b"abc", b""]) + paddle_chunk([b"z"])
    assert run(BUILD / "example_paddle_chunks", stdin=chunks).split() == ["3", "0", "1"]


def test_the_cmake_example_is_what_the_install_tests_build():
    (block,) = blocks(ROOT / "docs/install.md", "cmake")
    built = (ROOT / "tests/install/consumer/CMakeLists.txt").read_text()
    assert set(block.replace("my_program", "consumer").splitlines()) <= set(built.splitlines())


def test_the_demo_trains(run):
    run(sys.executable, ROOT / "examples/demo.py")


def test_no_example_hides_under_another_language():
    for page in PAGES:
        for language, text in fences(page):
            if language not in ("python", "sh", "cpp", "cmake"):
                assert not re.search(r"recordmill\b|\brm[.:]", text), f"{page.name}: {text}"


def test_the_references_name_all_that_is_public(helps):
    def missing(names, *pages):
        text = "".join((ROOT / "docs" / page).read_text() for page in pages)
        return [name for name in names if not re.search(rf"`{re.escape(name)}(?![\w-])", text)]

    flags = set(re.findall(r"--[a-z-]+", "".join(helps.values()))) - {"--help"}
    assert missing([*helps, *flags], "command.md", "writing.md") == []
    assert missing([f"rm.{name}" for name in rm.__all__], "python.md") == []
    headers = {path.name for path in (ROOT / "include/recordmill").iterdir()} - {"recordmill.h"}
    assert missing(headers, "cpp.md") == []


def test_getting_started_shows_what_info_prints(folder):
    (shown,) = blocks(ROOT / "docs/guides/getting-started.md", "text")
    printed = command("info", folder / "data").stdout
    # The size of the files depends on the version of zlib that compressed them.
    size = re.compile(r"\([\d.]+ KiB\)")
    assert size.sub("", printed) == size.sub("", shown)
