"""Declared features, and the forms that batches take."""

import gc
import struct
import zlib

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from helpers import example, open_records, sized, varint
from recordmill import Feature


@pytest.fixture
def read(tmp_path):
    def column(values, feature):
        records = [
            {"other": 0} if v is None else v if isinstance(v, bytes) else {"x": v} for v in values
        ]
        return open_records(tmp_path / "f", records, features={"x": feature}).take(
            range(len(values))
        )["x"]

    return column


def tensor(code, shape, content=b"", listed=b""):
    dims = b"".join(sized(2, b"\x08" + varint(size)) for size in shape)
    return b"\x08" + varint(code) + sized(2, dims) + (sized(4, content) if content else listed)


@pytest.mark.parametrize(
    ("dtype", "fits", "misfit"),
    [
        ("uint8", 255, 256),
        ("int32", -(2**31), 2**31),
        ("uint64", 2**63 - 1, -1),
        ("bool", 1, 2),
        ("int16", 3.0, 3.5),
        ("int64", -(2.0**63), 2.0**63),
        ("float16", 65504.0, 65520.0),
        ("str", "é".encode(), b"\xff"),
    ],
)
def test_casts_are_range_checked(read, dtype, fits, misfit):
    assert read([[fits]], Feature(dtype))[0] == ("é" if dtype == "str" else fits)
    with pytest.raises(rm.Error, match="column 'x'") as caught:
        read([[fits], [misfit]], Feature(dtype))
    assert caught.value.record == 1


def test_shapes(read):
    six, twelve = list(range(6)), list(range(12))
    assert read([six], Feature("int8", shape=(2, 3))).tolist() == [[[0, 1, 2], [3, 4, 5]]]
    rows = read([six, twelve], Feature("int64", shape=(None, 3)))
    assert (rows.values.shape, rows.offsets.tolist()) == ((6, 3), [0, 2, 6])
    assert read([six], Feature("int64", shape=(2, None))).tolist() == [[[0, 1, 2], [3, 4, 5]]]
    assert isinstance(read([1, 2], Feature("int64", shape=(None,))), rm.Ragged)
    with pytest.raises(rm.Error, match=r"record 1: .*12 values cannot make int64\[6\]"):
        read([six, twelve], Feature("int64", shape=(6,)))


def test_steps_are_checked_one_by_one(read):
    record = example({}, {"x": [[1, 2], [3, 4, 5, 6]]})
    assert read([record], Feature("int8", shape=(None, None))).tolist() == [[[1, 2], [3, 4, 5, 6]]]
    with pytest.raises(rm.Error, match="2 values cannot make"):
        read([record], Feature("int8", shape=(None, 3)))


def test_absent_values(read):
    assert read([1, None], Feature("int32", optional=True)).tolist() == [1, None]
    assert type(read([1, None], Feature("int32", default=-1))) is np.ndarray
    assert read([None, [1, 2]], Feature("float32", (2,), default=0.5)).tolist() == [
        [0.5] * 2,
        [1, 2],
    ]
    assert read([None], Feature("int64", (2,), default=[7, 8])).tolist() == [[7, 8]]
    assert read([[1], None], Feature("int64", (None,), default=[])).tolist() == [[1], []]
    assert read([[b"a"], None], Feature("str", default="none")) == ["a", "none"]
    with pytest.raises(rm.Error, match=r"record 1: .*no value"):
        read([1, None], Feature("int64"))
    with pytest.raises(rm.Error, match="no column 'x'; the columns are: other"):
        read([None], Feature("int64"))
    with pytest.raises(rm.Error, match="cannot be read as bytes"):
        read([1], Feature("bytes"))


def test_features_are_the_schema_and_may_rename(tmp_path):
    features = {"a": Feature("int64", key="x/y"), "b": Feature("int64", key="x/y")}
    batch = open_records(tmp_path / "f", [{"x/y": 3, "z": 4}], features=features).take([0])
    assert list(batch) == ["a", "b"]
    assert not np.shares_memory(batch["a"], batch["b"])


def test_raw_and_zlib_encodings(read):
    array = np.arange(6, dtype="<i2").reshape(2, 3)
    for encoding, stored in (("raw", array.tobytes()), ("zlib", zlib.compress(array.tobytes()))):
        assert (read([[stored]], Feature("int16", (2, 3), encoding=encoding))[0] == array).all()
        assert read([[stored]], Feature("int16", encoding=encoding))[0].tolist() == list(range(6))
    with pytest.raises(rm.Error, match=r"record 1: .*3 bytes are not a whole number"):
        read([[b"ab"], [b"abc"]], Feature("int16", encoding="raw"))
    with pytest.raises(rm.Error, match="more than the 4 bytes"):
        read([[zlib.compress(bytes(10**6))]], Feature("int16", (2,), encoding="zlib"))


def test_a_zlib_value_that_is_measured_first_reads_whole(read):
    array = np.repeat(np.arange(2500, dtype="<i4"), 2500)
    stored = zlib.compress(array.tobytes())
    assert np.array_equal(read([[stored]], Feature("int32", encoding="zlib"))[0], array)
    with pytest.raises(rm.Error, match="not a sound zlib stream"):
        read([[stored[:-50]]], Feature("int32", encoding="zlib"))


def test_a_tensor_may_hold_its_strings_as_content(read):
    feature = Feature("bytes", (2,), encoding="tensor")
    assert read([[tensor(7, (2,), b"\x01\x02abc")]], feature).tolist() == [[b"a", b"bc"]]
    for content in (b"\x01\x02ab", b"\x01\x02abcd"):
        with pytest.raises(rm.Error, match="record 0: column 'x'"):
            read([[tensor(7, (2,), content)]], feature)


def test_tensor_encoding(read):
    wide, tall = tensor(4, (2, 3), bytes(range(6))), tensor(4, (3, 2), bytes(range(6)))
    assert read([[wide]], Feature("uint8", encoding="tensor")).shape == (1, 2, 3)
    both = read([[wide], [tall]], Feature("int32", (None, None), encoding="tensor"))
    assert both.tolist() == [[[0, 1, 2], [3, 4, 5]], [[0, 1], [2, 3], [4, 5]]]
    filled = tensor(1, (3,), listed=sized(5, struct.pack("<2f", 1, 2)))
    assert read([[filled]], Feature("float32", (3,), encoding="tensor")).tolist() == [[1, 2, 2]]
    words = tensor(7, (2,), listed=sized(8, b"a") + sized(8, b"bc"))
    assert read([[words]], Feature("bytes", (2,), encoding="tensor")).tolist() == [[b"a", b"bc"]]
    with pytest.raises(rm.Error, match=r"record 1: .*uint8\[3, 2\]"):
        read([[wide], [tall]], Feature("uint8", (2, 3), encoding="tensor"))
    with pytest.raises(rm.Error, match="past the limit"):
        read([[tensor(1, (2**40,))]], Feature("float32", (None,), encoding="tensor"))


def test_fill(tmp_path):
    ds = open_records(tmp_path / "f", [{"i": 1, "v": [1.0, 2.0], "s": b"a"}, {"z": 0}])
    assert ds.take([1, 0])["v"].tolist() == [[None, None], [1, 2]]
    batch = next(iter(ds.batches(2, fill=-1)))
    assert type(batch["i"]) is np.ndarray and batch["v"].tolist() == [[1, 2], [-1, -1]]
    batch = next(iter(ds.batches(2, fill={"i": 9, "s": b"??"})))
    assert (batch["i"].tolist(), batch["s"], batch["z"].tolist()) == (
        [1, 9],
        [b"a", b"??"],
        [None, 0],
    )
    arrow = next(iter(ds.batches(2, fill=0, output="arrow")))
    assert isinstance(arrow, pa.RecordBatch) and arrow["v"].to_pylist() == [[1, 2], [0, 0]]
    for fill, message in ((0.5, "does not fit column 'i'"), ({"q": 0}, "fill names 'q'")):
        with pytest.raises(ValueError, match=message):
            ds.batches(2, fill=fill)


def test_ragged_pads_and_cuts(read):
    rows = read([[1, 2, 3], [], [4]], Feature("int64"))
    assert rows.padded(-1).tolist() == [[1, 2, 3], [-1, -1, -1], [4, -1, -1]]
    assert rows.padded(0, length=2).tolist() == [[1, 2], [0, 0], [4, 0]]
    assert rows[-1].tolist() == [4]


def test_arrays_are_writable_and_outlive_everything(tmp_path):
    ds = open_records(tmp_path / "f", [{"x": np.full(5000, i, "f4")} for i in range(6)])
    loader = ds.batches(2)
    kept = [batch["x"] for batch in loader]
    for batch in loader:
        batch["x"][:] = -1
    assert ds[0]["x"][0] == 0
    del ds, loader
    gc.collect()
    assert np.concatenate(kept)[:, -1].tolist() == list(range(6))
