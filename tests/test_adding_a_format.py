"""Runs the format that docs/adding-a-format.md builds, in a command that has it in its registry."""

import gzip
import json
import os
import struct
import subprocess

import pytest

from doc_examples import ROOT
from helpers import crc32c

COMMAND = ROOT / os.environ.get("BUILD", "build/release") / "example_gauges"
ROWS = [{"volts": i + 0.5, "amps": -i} for i in range(10)]
FRAME_SIZE = 12


def run(*arguments, status=0):
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done


def rows_of(*arguments, status=0):
    return [
        json.loads(line) for line in run(*arguments, "--json", status=status).stdout.splitlines()
    ]


def write_gauges(path, rows, wrap=bytes):
    payloads = [struct.pack("<2f", *row.values()) for row in rows]
    frames = b"".join(payload + struct.pack("<I", crc32c(payload)) for payload in payloads)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(wrap(b"GAUGES1\n" + frames))
    path.with_name(path.name + ".names").write_text("volts\namps\n")
    return path


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_a_folder_reads_with_the_names_of_its_companions(tmp_path, wrap):
    folder = tmp_path / "runs"
    write_gauges(folder / "0.gauges", ROWS[:4], wrap)
    write_gauges(folder / "1.gauges", ROWS[4:], wrap)
    assert rows_of("cat", folder) == ROWS
    assert rows_of("cat", "--rows", "7,2", "--columns", "amps", folder) == [
        {"amps": -7},
        {"amps": -2},
    ]
    assert rows_of("head", "-n", "5", folder) == ROWS[:5]
    counted = run("count", folder)
    assert (counted.stdout.split(), counted.stderr) == (["10"], "")


def test_it_can_be_followed_and_converted(tmp_path):
    path = write_gauges(tmp_path / "a.gauges", ROWS)
    assert rows_of("tail", "-f", "--all", "--idle-timeout", "0.1", path) == ROWS
    run("convert", path, "-o", tmp_path / "a.parquet")
    assert rows_of("cat", tmp_path / "a.parquet") == ROWS


def test_damage_is_found_when_it_is_read_and_recovery_keeps_the_companion(tmp_path):
    path = write_gauges(tmp_path / "a.gauges", ROWS)
    content = bytearray(path.read_bytes())
    content[8 + 3 * FRAME_SIZE] ^= 1
    path.write_bytes(content)
    assert rows_of("cat", "--rows", "4", path) == [ROWS[4]]
    assert "byte 44, record 3" in run("cat", "--rows", "3", path, status=1).stderr
    run("verify", path, status=3)
    run("recover", path, "-o", tmp_path / "b.gauges", status=3)
    assert rows_of("cat", tmp_path / "b.gauges") == ROWS[:3] + ROWS[4:]


def test_a_cut_file_is_scanned_and_its_damage_named(tmp_path):
    path = write_gauges(tmp_path / "a.gauges", ROWS)
    path.write_bytes(path.read_bytes()[:-5])
    assert "cut short" in run("info", path, status=1).stderr
    assert rows_of("cat", "--on-error", "skip", path, status=3) == ROWS[:9]


def test_a_cached_index_does_not_outlive_its_companion(tmp_path):
    path = write_gauges(tmp_path / "a.gauges", ROWS, gzip.compress)
    run("info", path)
    (tmp_path / "a.gauges.names").write_text("volts\n")
    assert "checksum" in run("info", path, status=1).stderr
    (tmp_path / "a.gauges.names").unlink()
    assert ".names file is missing" in run("info", path, status=1).stderr


def test_its_side_files_mean_nothing_to_other_formats(tmp_path):
    (tmp_path / "people.names").write_text('{"name": "Ada"}\n')
    assert rows_of("cat", tmp_path) == [{"name": "Ada"}]
