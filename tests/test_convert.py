"""recordmill convert."""

import itertools
import os

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from helpers import command, example, frame, write_ids, write_tfrecord
from recordio_files import write_rec
from recordmill import _core

FORMATS = {
    "tfrecord": "tfrecord",
    "recordio": "paddle-recordio",
    "rec": "mxnet-recordio",
    "ctf": "ctf",
    "parquet": "parquet",
}


def convert(*arguments):
    """The command's exit status, without a process of its own."""
    return _core.main([os.fsencode(str(word)) for word in ["convert", *arguments]])


def column(source, name):
    return pa.table(rm.open(source))[name].to_pylist()


@pytest.mark.parametrize(("first", "second"), [*itertools.product(FORMATS, repeat=2)])
def test_between_any_two_formats(tmp_path, first, second):
    vectors = np.arange(30, dtype=np.float32).reshape(10, 3) / 7
    with rm.Writer(tmp_path / f"a.{first}", shard_size=4) as writer:
        writer.write_batch({"features": vectors})
    assert convert(*writer.paths, "-o", tmp_path / f"b.{second}") == 0
    assert rm.detect(tmp_path / f"b.{second}") == FORMATS[second]
    table = pa.table(rm.open(tmp_path / f"b.{second}"))
    assert [values.to_pylist() for values in table.columns].count(vectors.tolist()) == 1


@pytest.mark.parametrize(
    "sample",
    [
        "tfrecord/example/datumaro_detection.tfrecord",
        "tfrecord/gzip/tfx_taxi_eval-shard0.gz",
        "tfrecord/sequence/torchdata_sequence_example.tfrecord",
        "mxnet-recordio/images-scalar-label.rec",
        "paddle-recordio/fluid-none-tensors-lod.recordio",
        "ctf/real/cmudict-tiny.ctf",
    ],
)
def test_public_files_go_to_parquet_and_back(shared_data, tmp_path, sample):
    source = shared_data / sample
    assert convert(source, "-o", tmp_path / "a.parquet") == 0
    assert convert(tmp_path / "a.parquet", "-o", tmp_path / "b", "--format", rm.detect(source)) == 0
    rows = pa.table(rm.open(source)).to_pylist()
    assert pa.table(rm.open(tmp_path / "a.parquet")).to_pylist() == rows
    back = pa.table(rm.open(tmp_path / "b")).to_pylist()
    assert [dict.fromkeys(rows[0]) | row for row in back] == rows  # A column of nulls is not kept.


def test_a_seed_without_shuffle_is_warned_of(tmp_path):
    write_ids(tmp_path / "in", [5])
    done = command("convert", tmp_path / "in", "-o", tmp_path / "a", "--seed", 7)
    assert done.returncode == 0 and "--seed does nothing without --shuffle" in done.stderr


def test_columns_compression_shards_and_shuffle(tmp_path):
    write_ids(tmp_path / "in", [40, 0, 60], double=lambda number: [2 * number])
    flags = ["--columns", "id", "--compression", "gzip", "--shards", 3, "--shuffle", "--seed"]
    done = command("convert", tmp_path / "in", "-o", tmp_path / "a", *flags, 1)
    assert (done.returncode, done.stdout) == (0, "")
    assert "100 records" in done.stderr
    assert convert(tmp_path / "in", "-o", tmp_path / "b", *flags, 1) == 0
    assert convert(tmp_path / "in", "-o", tmp_path / "c", *flags, 2) == 0
    a, b, c = (column(tmp_path / f"{name}@3", "id") for name in "abc")
    assert a == b != c
    assert a != sorted(a) == list(range(100))
    assert rm.open(tmp_path / "a@3").schema.names == ["id"]
    assert (tmp_path / "a-00002-of-00003").read_bytes()[:2] == b"\x1f\x8b"


def test_resharding_keeps_every_byte_of_every_record(tmp_path):
    records = [example({"z": [1], "a": None}), example({}, {"steps": [[1], [2]]}), b""]
    source = write_tfrecord(tmp_path / "a.tfrecord.gz", records, "gzip")
    assert convert(source, "-o", tmp_path / "b.tfrecord", "--shard-size", 2) == 0
    assert [row["record"] for row in rm.open(tmp_path / "b-*", payload="raw")] == records


def test_the_input_is_never_overwritten(tmp_path, capfd):
    source = write_tfrecord(tmp_path / "a-00000-of-00001.tfrecord", [{"id": [1]}])
    before = source.read_bytes()
    (tmp_path / "link.tfrecord").symlink_to(source)
    for arguments in [
        [source, "-o", source],
        [tmp_path / "a-*", "-o", f"{tmp_path}/../{tmp_path.name}/{source.name}"],
        [source, "-o", tmp_path / "link.tfrecord"],
        [tmp_path / "link.tfrecord", "-o", source],
        [source, "-o", tmp_path / "a.tfrecord", "--shards", 1],
    ]:
        assert convert(*arguments, "--compression", "gzip") == 2
        assert "refusing to overwrite the input" in capfd.readouterr().err
    assert source.read_bytes() == before


def test_damage_stops_it_with_no_output_or_is_skipped_with_status_3(tmp_path):
    source = write_tfrecord(tmp_path / "a.tfrecord", [{"id": [number]} for number in range(3)])
    data = bytearray(source.read_bytes())
    data[len(data) // 2] ^= 1
    source.write_bytes(data)
    assert convert(source, "-o", tmp_path / "b.parquet") in (1, 3)
    assert list(tmp_path.iterdir()) == [source]
    assert convert(source, "-o", tmp_path / "b.parquet", "--on-error", "skip") == 3
    assert column(tmp_path / "b.parquet", "id") == [0, 2]


def test_a_column_that_the_target_cannot_hold_is_named(tmp_path, capfd):
    source = write_tfrecord(tmp_path / "a.tfrecord", [{"id": [1], "name": [b"x"]}])
    assert convert(source, "-o", tmp_path / "b.ctf") == 1
    assert "column 'name'" in capfd.readouterr().err
    assert list(tmp_path.iterdir()) == [source]


def test_no_rows_still_give_their_columns(tmp_path):
    with rm.Writer(tmp_path / "a.parquet") as writer:
        writer.write_batch(pa.table({"x": pa.array([], pa.int16())}))
    assert convert(tmp_path / "a.parquet", "-o", tmp_path / "b.parquet") == 0
    assert rm.open(tmp_path / "b.parquet").schema.types == [pa.int16()]


@pytest.mark.parametrize(
    "flags",
    [
        ["-o", "b.csv"],
        ["-o", "b.ctf", "--shards", 0],
        ["-o", "b.ctf", "--shards", 2, "--shard-size", 2],
        ["-o", "b.ctf", "--write-option", "sequences"],
        ["-o", "b.ctf", "--compression", "snappy"],
        [],
    ],
)
def test_wrong_calls(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    source = write_tfrecord(tmp_path / "a.tfrecord", [{"id": [1]}])
    assert convert(source, *flags) == 2
    assert list(tmp_path.iterdir()) == [source]


def test_a_skipped_payload_is_not_copied(tmp_path):
    source = tmp_path / "a.tfrecord"
    source.write_bytes(frame(example({"id": 1})) + frame(b"\xff\xff") + frame(example({"id": 2})))
    done = command("convert", source, "-o", tmp_path / "b.tfrecord", "--on-error", "skip")
    assert done.returncode == 3
    assert column(tmp_path / "b.tfrecord", "id") == [1, 2]


def test_the_inputs_idx_is_never_overwritten(tmp_path):
    path = write_rec(tmp_path / "a.rec", [b"x", b"y"], [5, 6])
    assert convert(path, "-o", tmp_path / "a", "--shuffle") == 2
    assert column(path, "_key") == [5, 6]


def test_keys_that_repeat_in_an_idx_are_warned_of(tmp_path):
    paths = [write_rec(tmp_path / f"{n}.rec", [b"x", b"y"], [n, n + 1]) for n in range(2)]
    assert "1 records repeat a key" in command("convert", *paths, "-o", tmp_path / "b.rec").stderr


@pytest.mark.parametrize("ending", ["rec", "ctf"])
def test_parts_count_their_keys_on(tmp_path, ending):
    source = write_ids(tmp_path / "in", [5])
    for part in ("1/2", "0/2"):
        assert convert(source, "-o", tmp_path / f"a.{ending}", "--shards", 2, "--part", part) == 0
    assert column(tmp_path / f"a-*.{ending}", "_key") == list(range(5))


def test_parts_agree_on_whether_lists_are_sequences(tmp_path):
    lists = [[1, 2], [3, 4], [5], [6, 7, 8]]
    with rm.Writer(tmp_path / "in.parquet") as writer:
        writer.write_batch({"x": lists})
    for part in ("0/2", "1/2"):
        flags = ["--shards", 2, "--part", part]
        assert convert(tmp_path / "in.parquet", "-o", tmp_path / "a.ctf", *flags) == 0
    assert column(tmp_path / "a-*.ctf", "x") == lists


def test_parts_agree_on_lists_that_the_first_rows_lack(tmp_path):
    lists = [None] * 70_000 + [[1, 2]] * 10_000 + [[3]] * 40_000
    with rm.Writer(tmp_path / "in.parquet") as writer:
        writer.write_batch({"id": np.arange(len(lists)), "x": pa.array(lists)})
    flags = ["--shards", 3, "--part", "0/1"]
    assert convert(tmp_path / "in.parquet", "-o", tmp_path / "a.ctf", *flags) == 0
    assert [row or None for row in column(tmp_path / "a-*.ctf", "x")] == lists


def test_an_ending_in_capitals_compresses_too(tmp_path):
    assert convert(write_ids(tmp_path / "in", [3]), "-o", tmp_path / "A.RECORD.GZ") == 0
    assert (tmp_path / "A.RECORD.GZ").read_bytes()[:2] == b"\x1f\x8b"
    assert column(tmp_path / "A.RECORD.GZ", "id") == [0, 1, 2]


@pytest.mark.parametrize("flags", [[], ["--part", "0/1"]])
def test_shards_of_an_earlier_set_are_warned_of(tmp_path, flags):
    call = ["convert", write_ids(tmp_path / "in", [12]), "-o", tmp_path / "a.tfrecord", *flags]
    assert "earlier set" not in command(*call, "--shards", 3).stderr
    assert "a-00000-of-00003.tfrecord" in command(*call, "--shards", 4).stderr


def test_shards_are_not_named_after_a_folder(tmp_path):
    done = command("convert", write_ids(tmp_path / "in", [4]), "-o", f"{tmp_path}/", "--shards", 2)
    assert done.returncode == 1 and "not a folder" in done.stderr
    assert os.listdir(tmp_path) == ["in"]
