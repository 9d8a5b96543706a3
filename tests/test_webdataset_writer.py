"""Writing WebDataset. Here tarfile reads the files, and in tests/peers the original reader."""

import gzip
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import command
from tar_files import member, members_of, npy, write_tar

pytestmark = pytest.mark.filterwarnings("error::recordmill.DataWarning")


def write(path, *rows, **options):
    with rm.Writer(path, **options) as writer:
        for row in rows:
            writer.write(row)
    return path


def labels(path):
    return pa.table(rm.open(path))["cls"].to_pylist()


ROWS = [
    {"_key": "a", "jpg": b"\xff\xd8", "cls": -1, "txt": "é", "json": {"a": [1, {"b": 1.0}]}},
    {"_key": "d.d/" + "ф" * 200, "jpg": b"", "cls": None, "txt": "", "json": {"c": None}},
    {"_key": "c", "jpg": None, "cls": 2**62, "txt": None, "json": "text"},
]


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tgz"])
@pytest.mark.parametrize("as_batch", [False, True])
def test_rows_come_back_as_they_were_written(name, as_batch, tmp_path):
    with rm.Writer(path := tmp_path / name) as writer:
        if as_batch:
            writer.write_batch({column: [row[column] for row in ROWS] for column in ROWS[0]})
        for row in [] if as_batch else ROWS:
            writer.write(row)
    data = rm.open(path)
    assert [data[n] for n in range(len(data))] == ROWS
    assert path.read_bytes().startswith(b"\x1f\x8b") == name.endswith("gz")
    stored = dict(members_of(path))
    assert len(stored) == 9
    assert (stored["a.cls"], stored[ROWS[1]["_key"] + ".jpg"]) == (b"-1", b"")
    assert json.loads(stored["a.json"]) == ROWS[0]["json"]


def test_a_column_gets_the_extension_that_brings_its_values_back(tmp_path):
    row = {
        "Label": 3,
        "caption": "a cat",
        "id": "n01",
        "score": 0.5,
        "tokens": [1, 2],
        "boxes": [[1], [2, 3]],
        "image/encoded": b"\xff",
        "photo": {"bytes": b"\xfe", "path": "p"},
        "note.txt.gz": "zipped",
        "__url__": "dropped",
        "__key__": 7,
    }
    path = write(tmp_path / "a.tar", row)
    assert pa.table(rm.open(path)).to_pylist() == [
        {
            "label.cls": 3,
            "caption.txt": "a cat",
            "id.txt": "n01",
            "score.json": 0.5,
            "tokens.npy": [1, 2],
            "boxes.json": [[1], [2, 3]],
            "image.encoded": b"\xff",
            "photo.bytes": b"\xfe",
            "photo.path.txt": "p",
            "note.txt.gz": "zipped",
            "_key": "7",
        }
    ]
    assert gzip.decompress(dict(members_of(path))["7.note.txt.gz"]) == b"zipped"


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "f4"])
@pytest.mark.parametrize("shape", [(), (5,), (2, 3, 4), (0, 3), (2, 0)])
def test_numpy_reads_the_arrays(dtype, shape, tmp_path):
    arrays = np.random.default_rng(7).integers(0, 3, (3, *shape)).astype(dtype)
    with rm.Writer(tmp_path / "a.tar") as writer:
        writer.write({"npy": arrays[0]})
        writer.write_batch({"npy": arrays[1:]})
    for (_, stored), array in zip(members_of(tmp_path / "a.tar"), arrays, strict=True):
        np.testing.assert_array_equal(np.load(io.BytesIO(stored)), array, strict=True)


def test_bytes_are_a_member_that_is_encoded_already(tmp_path):
    encoded = {"cls": b"7\n", "json": b'{ "a": 1 }', "npy": npy([1])}
    with rm.Writer(tmp_path / "a.tar") as writer:
        writer.write(encoded)
        writer.write_batch({field: [data] for field, data in encoded.items()})
    assert members_of(tmp_path / "a.tar") == [
        (f"{n:09}.{field}", data) for n in range(2) for field, data in encoded.items()
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"_key": "a.b", "cls": 1}, "would not be read back"),
        ({"_key": "", "cls": 1}, "would not be read back"),
        ({"_key": "d/", "cls": 1}, "would not be read back"),
        ({"_key": "__meta__/a", "cls": 1}, "would not be read back"),
        ({"_key": "first", "txt": "x"}, "that of the row before"),
        ({"_key": 1.5, "cls": 1}, "text or integers"),
        ({"_key": "a", "__key__": "b", "cls": 1}, "two columns of keys"),
        ({"cls": None}, "needs a member"),
        ({"cls": 1.5}, "earlier values went to the field 'cls'"),
        ({"cls": b"cat"}, "no integer"),
        ({"cls": 2**63}, "no integer"),
        ({"json": b"{"}, "not valid JSON"),
        ({"txt": b"\xff"}, "not UTF-8"),
        ({"npy": [[1], [2, 3]]}, "several lengths"),
        ({"npy": [1, None]}, "absent element"),
        ({"jpg": np.zeros((2, 2, 3), "u1")}, "encode the values to bytes"),
        ({"a": b"1", "A": b"2"}, "both be the field 'a'"),
        (b"raw bytes", "tar members of one sample"),
        (member("1.a", b"") + member("2.a", b""), "tar members of one sample"),
    ],
)
def test_what_could_not_be_read_back_is_refused(row, cause, tmp_path):
    with rm.Writer(tmp_path / "a.tar") as writer:
        writer.write({"_key": "first", "cls": 0})
        with pytest.raises(rm.Error, match=cause) as caught:
            writer.write(row)
        writer.write({"cls": 1})
    assert (caught.value.kind, caught.value.record) == ("schema", 1)
    assert members_of(tmp_path / "a.tar") == [("first.cls", b"0"), ("000000001.cls", b"1")]


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tar.zlib", "a.tar.zst"])
def test_each_flush_and_append_leaves_one_whole_archive(name, tmp_path):
    with rm.Writer(path := tmp_path / name) as writer:
        for n in range(3):
            writer.flush()
            assert len(rm.open(path)) == n
            writer.write({"cls": n})
    write(path, {"cls": 3}, append=True)
    assert labels(path) == [0, 1, 2, 3]
    if name in ("a.tar", "a.tar.gz"):
        assert members_of(path) == [(f"{n:09}.cls", b"%d" % n) for n in range(4)]
    with pytest.raises(rm.Error, match="that of the row before"):
        write(path, {"_key": "000000003", "txt": "x"}, append=True)


def test_shards_number_their_samples_on(tmp_path):
    write(tmp_path / "a.tgz", *({"cls": n} for n in range(5)), shard_size=2)
    data = rm.open(tmp_path / "a-{00000..00002}-of-00003.tgz")
    assert data.take(range(5))["_key"] == [f"{n:09}" for n in range(5)]


def test_converting_tars_copies_their_members(tmp_path):
    members = [(f"{n}.{f}", b"[ %d ]" % n) for n in range(9) for f in ("JSON", "pkl")]
    source = write_tar(tmp_path / "a.tar", members, "gzip", mtime=0.5)
    assert command("convert", source, "-o", tmp_path / "b.tar", "--shuffle").returncode == 0
    copied = members_of(tmp_path / "b.tar")
    assert sorted(copied) == members != copied


def test_converting_to_parquet_and_back_keeps_every_value(tmp_path):
    rows = [row | {"npy": np.ones((n + 1, 2), "f4")} for n, row in enumerate(ROWS)]
    first = write(tmp_path / "a.tar", *rows)
    for source, target in [("a.tar", "b.parquet"), ("b.parquet", "c.tar")]:
        assert command("convert", tmp_path / source, "-o", tmp_path / target).returncode == 0
    assert pq.read_table(tmp_path / "b.parquet")["cls"].to_pylist() == [-1, None, 2**62]
    assert sorted(members_of(tmp_path / "c.tar")) == sorted(members_of(first))
