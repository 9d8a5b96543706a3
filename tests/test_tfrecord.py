"""Schemas, values and errors of generated TFRecord files."""

import gzip
import io
import os
import random
import threading

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from helpers import example, frame, ids, open_records, write_ids, write_tfrecord


def test_absent_no_kind_empty_and_one_value_stay_distinct(tmp_path):
    records = [{"z": 1}, {"a": None}, {"a": []}, {"a": [5]}]
    ds = open_records(tmp_path / "x", records, options={"mark_no_kind": True})
    batch = ds.take(range(4))
    assert batch["a"].tolist() == [None, None, [], [5]]
    assert batch["a/no_kind"].tolist() == [False, True, False, False]


@pytest.mark.filterwarnings("ignore:skipped")
def test_a_repeated_key_or_a_bad_record_does_not_hide_an_absence(tmp_path):
    twice = example({"a": 1, "b": 1}) + example({"a": 2}) + example({"a": 3})
    bad = example({"a": 4, "b": 4}) + b"\x0a\x7f"
    records = [{"a": 0, "b": 0}, twice, bad, {"b": 5}]
    ds = open_records(tmp_path / "x", records, on_error="skip")
    assert [field.nullable for field in ds.schema] == [True, False]
    assert pa.table(ds).to_pydict() == {"a": [0, 3, None], "b": [0, 1, 5]}


def test_a_columns_type_follows_from_the_whole_data(tmp_path):
    common = {"one": 1, "fixed": [1.0, 2.0], "varies": [1], "gaps": 3, "text": b"a\0"}
    last = {**common, "varies": [1, 2]}
    del last["gaps"]
    batch = next(iter(open_records(tmp_path / "x", [common] * 5000 + [last]).batches(2)))
    assert type(batch["one"]) is np.ndarray and batch["one"].shape == (2,)
    assert (batch["fixed"].shape, batch["fixed"].dtype) == ((2, 2), np.float32)
    assert isinstance(batch["varies"], rm.Ragged)
    assert isinstance(batch["gaps"], np.ma.MaskedArray) and batch["gaps"].tolist() == [3, 3]
    assert list(batch["text"]) == [b"a\0", b"a\0"]


@pytest.mark.parametrize("seed", range(20))
def test_random_examples_read_back(tmp_path, seed):
    rng = random.Random(seed)
    makers = [
        lambda: rng.getrandbits(rng.choice([3, 14, 21, 22, 40, 63])) * rng.choice([1, 1, 1, -1]),
        lambda: rng.randint(-999, 999) / 4,
        lambda: rng.randbytes(rng.choice([0, 3, 200])),
    ]
    keys = {
        "k" * rng.randrange(30) + str(i): (rng.choice(makers), rng.choice([[1], [3], [1, 2, 90]]))
        for i in range(rng.choice([1, 8, 150]))
    }
    records = [
        {
            key: [make() for _ in range(rng.choice(counts))]
            for key, (make, counts) in rng.sample(list(keys.items()), len(keys))
            if rng.random() < 0.9 or row == 0
        }
        for row in range(70 if len(keys) < 99 else 5)
    ]
    path = write_tfrecord(tmp_path / "x", records, rng.choice([None, "gzip", "zlib"]))
    for table in (pa.table(rm.open(path)), next(rm.stream(path, output="arrow"))):
        rows = [
            {k: v if isinstance(v, list) else [v] for k, v in row.items() if v is not None}
            for row in table.to_pylist()
        ]
        assert rows == records


def test_a_list_that_first_comes_late_is_kept(tmp_path):
    records = [example({"a": 1})] * 3 + [example({"a": 2}, {"a": [[1, 2], None, []]})]
    ds = open_records(tmp_path / "x", records)
    assert pa.table(ds)["feature_lists/a"].to_pylist() == [None] * 3 + [[[1, 2], None, []]]


@pytest.mark.parametrize("size", [35_615, 40_056])
def test_a_plain_file_that_starts_like_a_compressed_one(tmp_path, size):
    assert open_records(tmp_path / "x.gz", [b"x" * size])[0] == {"record": b"x" * size}


def test_a_record_may_straddle_gzip_members(tmp_path):
    data = b"".join(frame(example({"id": i})) for i in range(9))
    parts = [data[:20], b"", data[20:101], data[101:]]
    (tmp_path / "x").write_bytes(b"".join(map(gzip.compress, parts)) + bytes(30))
    assert ids(rm.open(tmp_path / "x").batches(4)) == list(range(9))


def test_a_changed_kind_is_named_and_can_be_left_out(tmp_path):
    path = write_tfrecord(tmp_path / "x", [{"a": 1, "b": 1}, {"a": 2, "b": 2}, {"a": 0.5, "b": 3}])
    with pytest.raises(rm.Error, match="'a' holds float here, but int64") as caught:
        rm.open(path)
    assert (caught.value.path, caught.value.record) == (str(path), 2)
    assert ids(rm.open(path, columns=["b"]).batches(9), "b") == [1, 2, 3]


def test_a_flipped_bit_and_a_cut_give_their_place(tmp_path):
    records = [frame(example({"id": i})) for i in range(4)]
    data, size = b"".join(records), len(records[0])
    flipped = bytearray(data)
    flipped[2 * size + 15] ^= 1
    for damaged, kind in ((flipped, "corrupt"), (data[: 2 * size + 5], "truncated")):
        (tmp_path / "x").write_bytes(damaged)
        with pytest.raises(rm.Error) as caught:
            rm.open(tmp_path / "x")
        assert (caught.value.kind, caught.value.offset, caught.value.record) == (kind, 2 * size, 2)
        stream = rm.stream(tmp_path / "x")
        assert ids([next(stream)]) == [0, 1]
        with pytest.raises(rm.Error, match=f"byte {2 * size}, record 2"):
            next(stream)


def test_missing_things_are_named(tmp_path):
    folder = write_ids(tmp_path / "d", [2, 0, 2, 2])
    assert len(rm.open(folder)) == 6
    with pytest.raises(rm.Error, match="no column 'di'; the columns are: id"):
        rm.open(folder, columns=["di"])
    with pytest.raises(FileNotFoundError, match="no file matches"):
        rm.open(folder / "*.nope")
    (folder / "part-00002-of-00004").unlink()
    for source in (folder, folder / "part-*", folder / "part@4"):
        with pytest.raises(rm.Error, match="missing: part-00002-of-00004"):
            rm.open(source)
    assert len(rm.open(folder / "part-0000[01]-*")) == 2


def test_a_folder_gives_its_shards_in_natural_order_and_nothing_else(tmp_path):
    for number in (10, 2, 1):
        write_tfrecord(tmp_path / f"train-{number}", [{"id": number}])
    for name in ("README.md", "_SUCCESS", "train.idx", "cover.jpg"):
        (tmp_path / name).write_bytes(b"\xff\xd8 not records")
    with pytest.warns(rm.DataWarning, match="cover.jpg"):
        assert ids(rm.open(tmp_path).batches(9)) == [1, 2, 10]
    (tmp_path / "train-1").write_bytes(b"\xff" * 40)
    with pytest.raises(rm.Error, match="train-1: byte 0"), pytest.warns(rm.DataWarning):
        rm.open(tmp_path)


@pytest.mark.parametrize("name", ["LICENSE_PLATES-0", "README.tfrecord", "train_with_metadata"])
def test_a_shard_may_be_named_like_a_note(tmp_path, name):
    write_tfrecord(tmp_path / name, [{"id": 0}])
    write_tfrecord(tmp_path / "val", [{"id": 1}])
    (tmp_path / "LICENSE.txt").write_text("some words")
    assert ids(rm.open(tmp_path).batches(9)) == [0, 1]


def test_two_stars_at_the_end_reach_every_file_below(tmp_path):
    (tmp_path / "b/empty").mkdir(parents=True)
    write_tfrecord(tmp_path / "a", [{"id": 0}])
    write_tfrecord(tmp_path / "b/c", [{"id": 1}])
    with pytest.warns(rm.DataWarning, match="empty"):
        assert ids(rm.open(tmp_path / "**").batches(9)) == [0, 1]


def test_a_second_open_uses_the_index_and_a_rewritten_file_does_not(tmp_path, capsys):
    path = write_tfrecord(tmp_path / "x", [{"id": 1}])
    for bar in (True, False):
        rm.open(path, index=tmp_path / "index", progress=True)
        assert ("indexing" in capsys.readouterr().err) == bar
    write_tfrecord(path, [{"di": 2}])
    assert rm.open(path, index=tmp_path / "index")[0] == {"di": 2}


def test_a_stream_counts_rows_and_starts_again(tmp_path):
    folder = write_ids(tmp_path, [5, 0, 6], "gzip")
    joined = io.BytesIO(b"".join(path.read_bytes() for path in sorted(folder.iterdir())))
    for source in (folder, joined):
        stream = rm.stream(source, batch_size=4)
        assert (ids([next(stream), next(stream)]), stream.position) == (list(range(8)), 8)
        stream.reset()
        assert (ids(stream), stream.position) == (list(range(11)), 11)


def test_a_pipe_is_polled_without_waiting(tmp_path):
    data = b"".join(frame(example({"id": i})) for i in range(3))
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        stream = rm.stream(pipe)
        assert stream.poll() is None
        os.write(writing, data[:-1])
        assert ids([stream.poll()]) == [0, 1]
        threading.Timer(0.05, lambda: (os.write(writing, data[-1:]), os.close(writing))).start()
        assert ids(stream) == [2]
        with pytest.raises(rm.Error, match="pipe"):
            stream.reset()
