"""The commands info, count, head, cat and index, and what all commands share."""

import json
import os
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers import command, write_ids, write_tfrecord


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_ids(
        tmp_path_factory.mktemp("ids"), [60, 60], "gzip", v=lambda i: [0.5] * (1 + i % 3)
    )


def rows(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line)["id"] for line in done.stdout.splitlines()]


def test_info(folder):
    words = " ".join(command("info", folder).stdout.split())
    for part in ("tfrecord (example)", "gzip", "shards 2", "records 120", "v float32[?] 1..3 100%"):
        assert part in words
    info = json.loads(command("info", "--json", folder).stdout)
    assert [shard["records"] for shard in info["shards"]] == [60, 60]


def test_rows(folder):
    assert rows(command("head", "--json", "-n", 3, folder)) == [0, 1, 2]
    assert rows(command("cat", "--json", "--rows", "5,90:93,-1", folder)) == [5, 90, 91, 92, 119]
    assert rows(command("cat", "--json", "-", stdin=min(folder.iterdir()).read_bytes())) == [
        *range(60)
    ]


def test_count_and_index(folder, tmp_path):
    assert command("index", folder, "-o", tmp_path).returncode == 0
    assert len(list(tmp_path.iterdir())) == 2
    assert command("count", "--index", tmp_path, folder).stdout == "120\n"


def test_json_holds_any_value(tmp_path):
    record = {"b": [b"\xff\0", b"text"], "f": [float("nan"), 2.0], "i": -(2**63)}
    assert json.loads(
        command("cat", "--json", write_tfrecord(tmp_path / "x", [record])).stdout
    ) == {
        "b": [{"base64": "/wA="}, "text"],
        "f": ["NaN", 2.0],
        "i": -(2**63),
    }


def test_exit_statuses(folder, tmp_path):
    assert "nope" in command("count", "--columns", "nope", folder).stderr
    missing = command("count", tmp_path / "nope")
    assert (missing.returncode, missing.stdout) == (
        1,
        "",
    ) and "nope: no such file" in missing.stderr
    assert command("cat", "--rows", "x", folder).returncode == command("count").returncode == 2


def test_rows_keep_their_numbers_after_skipped_ones(tmp_path):
    path = tmp_path / "a.parquet"
    plain = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(pa.table({"id": range(1800)}), path, row_group_size=600, **plain)
    middle, content = pq.read_metadata(path).row_group(1).column(0), bytearray(path.read_bytes())
    content[middle.data_page_offset + middle.total_compressed_size - 1] ^= 1
    path.write_bytes(content)

    skipping = (path, "--on-error", "skip", "--max-errors", 1)
    for call, line in ((["cat"], "row {0}\n  id: {0}\n"), (["tail", "--all"], "{0}  id={0}\n")):
        done = command(*call, *skipping)
        assert (done.returncode, done.stderr.count("warning")) == (3, 1), done.stderr
        assert done.stdout == "".join(map(line.format, [*range(600), *range(1200, 1800)]))


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (["list", "a"], "there is no verb 'list'"),
        (["count", "a", "-\x1b[2J"], "not expected: -\\x1b[2J"),
        (["count", "a", "--max-errors", "-1"], "--max-errors: must be at least 0, not -1"),
    ],
)
def test_a_wrong_call_is_named_in_plain_text(call, complaint):
    done = command(*call)
    assert done.returncode == 2 and complaint in done.stderr


def test_convert_succeeds_with_no_one_reading_its_summary(folder, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    call = [sys.executable, "-m", "recordmill", "convert", folder, "-o", tmp_path / "a.parquet"]
    with open(writer, "wb") as closed:
        assert subprocess.run(call, stdout=closed, stderr=closed).returncode == 0
