"""Writing JSON Lines, and converting to and from it."""

import datetime
import json
import random

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from helpers import command, write_jsonl, write_tfrecord
from json_files import CHATS, as_read, plain, random_documents

every_compression = pytest.mark.parametrize("ending", ["", ".gz", ".zst"])


def lines_of(path):
    """As Arrow's own codecs and Python's json read them."""
    return [json.loads(line) for line in pa.input_stream(path).read().split(b"\n")[:-1]]


@pytest.mark.parametrize("seed", range(30))
def test_rows_and_batches_are_written_exactly(seed, tmp_path):
    rows = random_documents(random.Random(seed)) + CHATS
    with rm.Writer(tmp_path / "rows.jsonl") as writer:
        for row in rows:
            writer.write(row)
    assert repr(lines_of(tmp_path / "rows.jsonl")) == repr(rows)
    data = rm.open(tmp_path / "rows.jsonl")
    with rm.Writer(tmp_path / "batches.jsonl") as writer:
        writer.write_batch(data)
        for batch in data.batches(4):
            writer.write_batch(batch)
    assert lines_of(tmp_path / "batches.jsonl") == as_read(rows) * 2


def test_each_arrow_type_has_a_spelling(tmp_path):
    table = {
        "float": np.float32([0.1, np.nan, -np.inf]),
        "matrix": np.arange(6, dtype=np.uint8).reshape(3, 1, 2),
        "bytes": [b"text", b"\xff", None],
        "category": pa.array(["a", "b", "a"]).dictionary_encode(),
        "map": pa.array([{"k": 1}, {}, None], pa.map_(pa.string(), pa.int8())),
        "day": [datetime.date(2020, 1, 2)] * 3,
    }
    with rm.Writer(tmp_path / "a.jsonl") as writer:
        writer.write_batch(table)
    assert (tmp_path / "a.jsonl").read_text().splitlines() == [
        '{"float":0.1,"matrix":[[0,1]],"bytes":"text","category":"a","map":{"k":1},'
        '"day":"2020-01-02"}',
        '{"float":NaN,"matrix":[[2,3]],"bytes":{"base64":"/w=="},"category":"b","map":{},'
        '"day":"2020-01-02"}',
        '{"float":-Infinity,"matrix":[[4,5]],"bytes":null,"category":"a","map":null,'
        '"day":"2020-01-02"}',
    ]


def test_a_raw_record_must_be_an_object(tmp_path):
    with rm.Writer(tmp_path / "a.jsonl") as writer:
        writer.write(b'{\r\n  "a": 1\n}\n')
        with pytest.raises(rm.Error, match=r"record 1: .*not a JSON object") as caught:
            writer.write(b"text")
        writer.write_batch({"record": [b"{}"]})
    assert caught.value.kind == "schema"
    assert (tmp_path / "a.jsonl").read_bytes() == b'{"a": 1}\n{}\n'


@pytest.mark.parametrize("compression", [None, "gzip", "zstd"])
def test_appending_keeps_the_compression_and_ends_the_last_line(compression, tmp_path):
    content = b'{"id": 0}'
    path = tmp_path / "a.jsonl"
    path.write_bytes(pa.compress(content, compression, asbytes=True) if compression else content)
    for number in (1, 2):
        with rm.Writer(path, append=True) as writer:
            writer.write({"id": number})
    assert pa.input_stream(path, compression).read() == b'{"id": 0}\n{"id":1}\n{"id":2}\n'


def test_an_array_cannot_be_appended_to(tmp_path):
    (tmp_path / "a.json").write_text('[{"id": 0}]')
    with pytest.raises(rm.Error, match="cannot append to a JSON array"):
        rm.Writer(tmp_path / "a.json", append=True)


@every_compression
def test_convert_copies_lines_as_they_are(ending, tmp_path):
    source = write_jsonl(tmp_path / "a.jsonl", [*CHATS, {"other": 1.0}])
    assert command("convert", source, "-o", tmp_path / f"b.jsonl{ending}").returncode == 0
    assert pa.input_stream(tmp_path / f"b.jsonl{ending}").read() == source.read_bytes()


@every_compression
def test_chats_survive_parquet(ending, tmp_path):
    rows = [chat | {"meta": {"n": n}} for n, chat in enumerate(CHATS)]
    paths = [write_jsonl(tmp_path / "a.jsonl", rows), tmp_path / "b.parquet"]
    paths.append(tmp_path / f"c.jsonl{ending}")
    for source, target in (paths[:2], paths[1:]):
        assert command("convert", source, "-o", target).stderr.count("rror") == 0
    assert repr(lines_of(paths[2])) == repr(rows)


def test_tfrecord_goes_to_json_lines_and_back(tmp_path):
    rows = [{"id": n, "name": b"x" * n, "values": [0.5] * (n + 1)} for n in range(3)]
    write_tfrecord(tmp_path / "a.tfrecord", rows)
    command("convert", tmp_path / "a.tfrecord", "-o", tmp_path / "b.jsonl.zst")
    command("convert", tmp_path / "b.jsonl.zst", "-o", tmp_path / "c.tfrecord.zst")
    assert [*map(plain, rm.open(tmp_path / "c.tfrecord.zst"))] == rows
