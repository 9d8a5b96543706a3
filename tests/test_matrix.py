"""Many columns as one matrix, and ids in buckets."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import example, frame, open_records, write_tfrecord
from samples import SAMPLES

# From the reference library. Each range of lengths takes another path through XXH3.
XXH3 = {
    b"": 0x2D06800538D394C2,
    b"a": 0xE6C632B61E964E1F,
    "é".encode(): 0xF7940A006CF10CB3,
    b"68fd1e64": 0x00B0431058060B4D,
    b"x" * 20: 0xB5063209879672BF,
    b"x" * 200: 0x50EF124FB1E4DE53,
    b"x" * 2000: 0xB500AD12968C7634,
}


def read(path, feature, columns):
    pq.write_table(pa.table(columns), path / "a.parquet")
    ds = rm.open(path / "a.parquet", features={"m": feature}, columns=["m"])
    return ds.take(range(len(ds)))["m"]


def test_a_pattern_is_in_natural_order_and_a_list_in_its_own(tmp_path):
    rows = [{f"I{i}": 100.0 * row + i for i in range(1, 12)} | {"C1": 7} for row in range(3)]
    features = {"all": rm.Feature(key="I*"), "some": rm.Feature("int16", key=["I10", "C1", "I2"])}
    ds = open_records(tmp_path / "a", rows, features=features)
    batch = pickle.loads(pickle.dumps(ds)).take([2, 0])
    assert list(batch) == ["all", "some"]
    assert (batch["all"].dtype, batch["some"].dtype) == (np.float32, np.int16)
    assert batch["all"].tolist() == [list(range(201, 212)), list(range(1, 12))]
    assert batch["some"].tolist() == [[210, 7, 202], [10, 7, 2]]
    assert ds.select(["some"])[1]["some"].tolist() == [110, 7, 102]
    assert next(rm.stream(tmp_path / "a", features=features))["all"].shape == (3, 11)


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_makes_a_matrix(tmp_path, name):
    sample = SAMPLES[name]
    source = sample.write(tmp_path, [range(5), range(5, 9)])
    features = {
        "listed": rm.Feature("int32", key=[sample.number, "nowhere"], default=-1),
        "matched": rm.Feature("float64", key=f"{sample.number[:-1]}[{sample.number[-1]}]"),
    }
    batch = rm.open(source, **sample.arguments | {"features": features}).take(range(9))
    assert batch["listed"].tolist() == [[n, -1] for n in range(9)]
    assert batch["matched"].tolist() == [[n] for n in range(9)]


@pytest.mark.parametrize("seed", range(12))
def test_a_matrix_is_the_stack_of_its_columns(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows, width = int(rng.integers(1, 300)), int(rng.integers(1, 9))
    dtype = ["bool", "uint8", "float16", "float32", "int64", "float64"][seed % 6]
    values = rng.integers(0, 2 if dtype == "bool" else 100, (rows, width))
    absent = rng.random((rows, width)) < rng.choice([0, 0.3, 1], width)
    stored = rng.choice(["int8", "int64", "float32"], width)
    columns = {
        f"c{i}": pa.array(values[:, i].astype(stored[i]), mask=absent[:, i]) for i in range(width)
    }
    defaults = rng.integers(0, 2, width)
    filled = read(tmp_path, rm.Feature(dtype, key="c*", default=defaults), columns)
    assert type(filled) is np.ndarray and filled.dtype == dtype
    np.testing.assert_array_equal(filled, np.where(absent, defaults, values))
    masked = read(tmp_path, rm.Feature(dtype, key="c*", optional=True), columns)
    np.testing.assert_array_equal(masked.mask, absent)
    np.testing.assert_array_equal(masked.compressed(), values[~absent])


def test_an_empty_list_is_an_absent_value(tmp_path):
    rows = [{"a": 1, "b": b"a"}, {"a": [], "b": None}, {"b": b""}]
    ids = rm.Feature(key=["a", "b"], buckets=1000, default=5)
    ds = open_records(tmp_path / "a", rows, features={"ids": ids})
    wanted = [[1, XXH3[b"a"] % 1000], [5, 5], [5, XXH3[b""] % 1000]]
    assert ds.take(range(3))["ids"].tolist() == wanted


def test_text_makes_a_matrix_too(tmp_path):
    columns = {"a": ["x", None], "b": ["y", "z"]}
    matrix = read(tmp_path, rm.Feature(key=["b", "a"], default="?"), columns)
    assert matrix.tolist() == [["y", "x"], ["z", "?"]]


def test_a_column_named_like_a_pattern_wins(tmp_path):
    assert read(tmp_path, rm.Feature(key="a*"), {"a*": [1], "ab": [2]}).tolist() == [1]


@pytest.mark.parametrize(
    ("second", "message"),
    [({"a": 1}, "'b': this record has no value"), ({"a": 1, "b": [2, 3]}, "'b': it has 2 values")],
)
def test_a_misfit_names_its_record_and_column(tmp_path, second, message):
    rows, features = [{"a": 0, "b": 9}, second], {"m": rm.Feature(key=["a", "b"])}
    with pytest.raises(rm.Error, match=f"record 1: column 'm': {message}"):
        open_records(tmp_path / "a", rows, features=features).take([0, 1])
    with pytest.warns(rm.DataWarning):
        batch = rm.open(tmp_path / "a", features=features, on_error="skip").take([0, 1])
    assert batch["m"].tolist() == [[0, 9]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"key": "z*", "default": 0}, r"no column matches 'z\*'; the columns are: .*pair"),
        ({"key": ["n", "nn"]}, "no column 'nn'"),
        ({"key": []}, "one column or more"),
        ({"key": {"n", "f"}}, "in order"),
        ({"key": ["n", "pair"]}, r"'pair': it holds int64\[2\], not a single value"),
        ({"key": ["n", "s"]}, "both int64 and bytes"),
        ({"key": ["n", "f"], "shape": (3,)}, r"its shape is \(2,\)"),
        ({"key": ["n", "f"], "default": [1, 2, 3]}, "one for each of its 2 columns"),
        ({"key": ["n", "f"], "buckets": 5}, "'f': buckets need integers, bytes or text"),
        ({"key": "f", "buckets": 5}, "buckets need integers, bytes or text"),
        ({"key": "n", "buckets": 0}, "buckets must be at least 1"),
        ({"key": "n", "buckets": 257, "dtype": "uint8"}, "an integer dtype that holds them"),
        ({"key": "n", "buckets": 5, "default": 0.5}, "the default is an id"),
    ],
)
def test_a_wrong_declaration_raises_at_open(tmp_path, arguments, message):
    row = {"n": 1, "f": 0.5, "s": b"x", "pair": [1, 2]}
    with pytest.raises(rm.Error, match=message):
        open_records(tmp_path / "a", [row], features={"m": rm.Feature(**arguments)})


def test_a_pattern_never_widens_in_a_stream(tmp_path):
    path = write_tfrecord(tmp_path / "a", [{"I2": 2}])
    stream = rm.stream(path, follow=True, features={"m": rm.Feature(key="I*", default=0)})
    assert stream.poll()["m"].tolist() == [[2]]
    with path.open("ab") as file:
        file.write(frame(example({"I1": 1, "I2": 2})))
    with pytest.raises(rm.Error, match="a list of the names instead: I1, I2"):
        stream.poll()


@pytest.mark.parametrize("count", [1, 2, 1000, 2**32 + 15, 2**63 - 1])
def test_bytes_and_text_go_by_xxh3(tmp_path, count):
    columns = {"bytes": list(XXH3), "text": [key.decode() for key in XXH3]}
    wanted = [value % count for value in XXH3.values()]
    assert read(tmp_path, rm.Feature(key="text", buckets=count), columns).tolist() == wanted
    both = read(tmp_path, rm.Feature(key=list(columns), buckets=count), columns)
    assert both.dtype == np.int64 and both.T.tolist() == [wanted, wanted]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "uint32", "int64", "uint64"])
def test_integers_go_by_their_remainder(tmp_path, dtype):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    drawn = rng.integers(limits.min, limits.max, 200, dtype, endpoint=True).tolist()
    ids = [limits.min, limits.max, 0, 1, 7, max(-1, limits.min), max(-7, limits.min), *drawn]
    for count in [1, 7, 256, 2**63 - 1, *(2 ** rng.uniform(1, 62, 8)).astype(int).tolist()]:
        feature = rm.Feature(key=["id"], buckets=count)
        found = read(tmp_path, feature, {"id": np.array(ids, dtype)})
        assert found[:, 0].tolist() == [id % count for id in ids]


def test_buckets_keep_lists_and_absent_values(tmp_path):
    rows = [{"tags": [b"a", b""], "id": -3}, {"tags": [b"a"]}, {"id": 12}]
    features = {
        "tags": rm.Feature("int32", buckets=100, default=b""),
        "id": rm.Feature(buckets=10, optional=True),
    }
    batch = open_records(tmp_path / "a", rows, features=features).take(range(3))
    a, empty = XXH3[b"a"] % 100, XXH3[b""] % 100
    assert batch["tags"].tolist() == [[a, empty], [a], [empty]]
    assert batch["tags"].values.dtype == np.int32
    assert batch["id"].tolist() == [7, None, 2]


def test_ids_in_cntk_text_lose_no_digit(tmp_path):
    (tmp_path / "a.ctf").write_text(f"|C1 {2**60 + 1} |C2 5\n|C2 {2**24 + 1}\n")
    features = {"ids": rm.Feature(key="C*", buckets=2**61, default=0)}
    batch = rm.open(tmp_path / "a.ctf", features=features).take([0, 1])
    assert batch["ids"].tolist() == [[2**60 + 1, 5], [0, 2**24 + 1]]


@pytest.mark.parametrize(
    "rows",
    [
        [np.arange(n) for n in (2, 0, 3, 1)],
        [[[1], [2, 3]], None, [[4]], []],
        [["a", "bc"], [], None, ["def"]],
    ],
)
def test_a_slice_of_a_ragged_keeps_its_offsets(rows):
    ragged = rm.Ragged(rows)
    for start in (None, *range(-5, 6)):
        for stop in (None, *range(-5, 6)):
            part = ragged.slice(start, stop)
            assert isinstance(part, rm.Ragged) and part.tolist() == ragged.tolist()[start:stop]
            assert (part.offsets[0], part.offsets[-1]) == (0, len(part.values))
    assert isinstance(ragged[1:3], list)


def test_a_slice_shares_the_values():
    ragged = rm.Ragged([[1, 2], [3], [4, 5]])
    assert np.shares_memory(ragged.slice(1).values, ragged.values)
    assert rm.Bytes(["a", None, "bc"]).slice(1) == [None, "bc"]


def test_the_dlrm_example_learns():
    script = Path(__file__).parents[1] / "examples" / "dlrm.py"
    output = subprocess.check_output([sys.executable, script], text=True)
    # Knowing only the share of clicks gives 0.69.
    assert float(output.split()[-1]) < 0.55
