"""Types that differ between shards, members of structs, JSON text, and far times."""

import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from arrow_files import write_arrow
from helpers import command, write_jsonl

pytestmark = pytest.mark.filterwarnings("error::recordmill.DataWarning")

WRITERS = {
    "parquet": lambda path, table: pq.write_table(pa.table(table), path),
    "arrow": write_arrow,
    "jsonl": lambda path, table: write_jsonl(path, pa.table(table).to_pylist()),
}
MOMENT = dt.datetime(2024, 1, 2)


def write_each(folder, format, *columns):
    for name, column in zip("ab", columns, strict=False):
        WRITERS[format](folder / name, {"v": column})
    return sorted(folder.iterdir())


def together(paths, way):
    """The column `v` of all files, as one data set or as a mixture."""
    if way != "mix":
        return pa.table(rm.open(paths))["v"]
    (batch,) = rm.mix([rm.open(path) for path in paths]).batches(99, output="arrow")
    return batch.sort_by("_source")["v"]


def one(value, kind=None):
    return pa.array([value], kind)


@pytest.mark.parametrize(
    ("a", "b", "wide"),
    [
        (one(-1, "int32"), one(2**40), pa.int64()),
        (one(-1, "int8"), one(255, "uint8"), pa.int16()),
        (one(2**53), pa.array([2.5, None]), pa.float64()),
        (one(2**24 + 1, "int32"), one(0.5, "float32"), pa.float64()),
        (one([1], pa.list_(pa.int32(), 1)), one([2**40, None]), pa.large_list(pa.int64())),
        (one(MOMENT, pa.timestamp("us")), one(MOMENT, pa.timestamp("ns")), pa.timestamp("ns")),
        (one(0, pa.timestamp("us", "UTC")), one(1, pa.timestamp("us", "+01:00")), None),
        (one(Decimal("1.25")), one(Decimal("200.5")), pa.decimal128(5, 2)),
        (one(None), one("x"), pa.large_string()),
    ],
)
@pytest.mark.parametrize("way", ["parquet", "arrow", "mix"])
def test_types_widen_where_nothing_is_lost(a, b, wide, way, tmp_path):
    column = together(write_each(tmp_path, way.replace("mix", "arrow"), a, b), way)
    assert column.to_pylist() == a.to_pylist() + b.to_pylist()
    assert column.type == (wide or a.type)


@pytest.mark.parametrize("way", ["parquet", "arrow", "mix"])
def test_structs_widen_member_by_member(way, tmp_path):
    a = one({"x": 1, "y": "a"}, pa.struct({"x": pa.int8(), "y": pa.string()}))
    paths = write_each(tmp_path, way.replace("mix", "arrow"), a, one({"z": [0.5], "x": 300}))
    rows = [{"x": 1, "y": "a", "z": None}, {"x": 300, "y": None, "z": [0.5]}]
    assert together(paths, way).to_pylist() == rows


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (one(-1), one(1, "uint64")),
        (one("x"), one(b"x")),
        (one(True), one(1)),
        (one(0, pa.timestamp("us")), one(0, pa.timestamp("us", "UTC"))),
    ],
)
@pytest.mark.parametrize("way", ["parquet", "arrow", "mix"])
def test_types_that_would_lose_something_name_both_files(a, b, way, tmp_path):
    paths = write_each(tmp_path, way.replace("mix", "arrow"), a, b)
    with pytest.raises(rm.Error, match="column 'v' is") as caught:
        together(paths, way)
    assert all(str(path) in str(caught.value) for path in paths)


@pytest.mark.parametrize("way", ["parquet", "arrow", "mix"])
def test_an_integer_that_a_float_would_round_is_an_error(way, tmp_path):
    paths = write_each(tmp_path, way.replace("mix", "arrow"), [1, 2**53 + 1], [0.5])
    with pytest.raises(rm.Error, match=f"column 'v'.*{2**53 + 1}") as caught:
        together(paths, way)
    assert caught.value.path == str(paths[0])


def test_a_mixture_has_one_kind_of_column_in_all_batches(tmp_path):
    paths = write_each(tmp_path, "parquet", [[1]] * 4, [[1], [1], [1], [None]])
    batches = rm.mix([rm.open(path) for path in paths]).batches(2)
    assert {type(batch["v"].values) for batch in batches} == {np.ma.MaskedArray}


def test_a_shard_of_empty_lists_has_no_nulls(tmp_path):
    for format in ("parquet", "arrow"):
        column = rm.open(write_each(tmp_path, format, [[]], [[1]])).take([0, 1])["v"]
        assert (type(column.values), column.mask, column.tolist()) == (np.ndarray, None, [[], [1]])


NESTED = {
    "id": [0, 1, 2],
    "a": [{"n": 1, "b": {"xy": [1.0, 2.0]}}, None, {"n": 3, "b": {"xy": [5.0, 6.0]}}],
    "turns": [[{"role": "user", "n": 1}, {"role": "bot", "n": 2}], [], [{"role": "user", "n": 3}]],
    "a/b": ["real", "column", "wins"],
}
MEMBERS = {
    "turns/role": [["user", "bot"], [], ["user"]],
    "a/n": [1, None, 3],
    "a/b/xy": [[1, 2], None, [5, 6]],
    "a/b": NESTED["a/b"],
    "a": NESTED["a"],
}


@pytest.mark.parametrize("format", WRITERS)
def test_a_member_is_a_column_through_every_view(format, tmp_path):
    WRITERS[format](path := tmp_path / "a", NESTED)
    data = rm.open(path)
    write_jsonl(tmp_path / "side", [{"id": n} for n in range(3)])
    views = [
        data,
        data[:3].with_row_numbers().subset([0, 1, 2]),
        rm.open(path, features={"id": rm.Feature("int8")}),
        rm.open(tmp_path / "side").join(data, on="id"),
    ]
    for selected in [rm.open(path, columns=MEMBERS), *(view.select(MEMBERS) for view in views)]:
        assert pa.table(selected).to_pydict() == MEMBERS
        assert [field.nullable for field in selected.schema] == [False, True, True, False, True]
        assert selected.select(["a/n"])[2] == {"a/n": 3}
    for view, name in [(data, "a/other"), (data, "id/n"), (data.select(["id"]), "a/n")]:
        with pytest.raises(rm.Error, match=f"no column '{name}'"):
            view.select([name])


@pytest.mark.parametrize("format", ["parquet", "arrow"])
def test_a_feature_reads_a_member(format, tmp_path):
    WRITERS[format](path := tmp_path / "a", NESTED)
    features = {"x": rm.Feature("float32", (2,), key="a/b/xy", default=0)}
    data = rm.open(path, features=features)
    assert data.schema.names == [*NESTED, "x"]
    assert data.take([2, 1])["x"].tolist() == [[5, 6], [0, 0]]


@pytest.mark.parametrize("format", ["parquet", "arrow"])
def test_only_the_member_is_read(format, tmp_path):
    path = tmp_path / "a"
    table = pa.table({"v": [[{"blob": b"spoilt", "n": 7}]]})
    if format == "parquet":
        pq.write_table(table, path, compression="none", write_page_checksum=True)
    else:
        write_arrow(path, table)
    content = path.read_bytes()
    at = content.index(b"spoilt") - 1
    path.write_bytes(content[:at] + b"\x7f" + content[at + 1 :])
    with pytest.raises(rm.Error):
        rm.open(path)[0]
    for data in (rm.open(path, columns=["v/n"]), rm.open(path)[:1].select(["v/n"])):
        assert data[0]["v/n"].tolist() == [7]


@pytest.mark.parametrize("format", ["parquet", "arrow"])
def test_a_member_is_merged_apart_from_the_others(format, tmp_path):
    paths = write_each(tmp_path, format, [[{"x": 1, "y": 1}]], [[{"x": "clash"}, None]])
    assert pa.table(rm.open(paths, columns=["v/y"]))["v/y"].to_pylist() == [[1], [None, None]]
    with pytest.raises(rm.Error, match="'v/x' is"):
        rm.open(paths, columns=["v/x"])


@pytest.mark.parametrize("format", WRITERS)
def test_json_text_is_parsed_through_lists(format, tmp_path):
    values = [{"a": [1, 2.5, '"NaN']}, float("inf"), None, "\ud83d", 10**30]
    texts = [json.dumps(value) for value in values]
    columns = {
        "one": [*texts, None],
        "turns": [[{"call": text}, {"call": None}] for text in texts] + [[]],
    }
    WRITERS[format](tmp_path / "a", columns)
    features = {
        "one": rm.Feature(encoding="json"),
        "calls": rm.Feature(key="turns/call", encoding="json"),
    }
    data = rm.open(tmp_path / "a", features=features, columns=features)
    batch = data.take(range(6))
    assert batch["one"].tolist() == [row["one"] for row in data] == [*values, None]
    assert batch["calls"].tolist() == [[value, None] for value in values] + [[]]


@pytest.mark.parametrize("text", ["", "1, 2", "{'a': 1}", "1\0", "-NaN", "[" * 100 + "]" * 100])
def test_text_that_is_no_json_names_its_record(text, tmp_path):
    (path,) = write_each(tmp_path, "parquet", ["1", text])
    data = rm.open(path, features={"v": rm.Feature(encoding="json")})
    assert data[0] == {"v": 1}
    with pytest.raises(rm.Error, match="record 1: column 'v'"):
        data.take([0, 1])


@pytest.mark.parametrize("format", ["parquet", "arrow"])
def test_far_times_read_at_any_depth(format, tmp_path):
    kinds = {"t": pa.timestamp("us", "UTC"), "d": pa.date32(), "ts": pa.list_(pa.duration("s"))}
    rows = [{"t": 2**60, "d": -(2**30), "ts": [2**60]}, {"t": 0, "d": 0, "ts": [None]}]
    (path,) = write_each(tmp_path, format, pa.array(rows, pa.struct(kinds)))
    far, near = rm.open(path).take([0, 1])["v"]
    assert far == rm.open(path)[0]["v"]
    assert far == {
        "t": np.datetime64(2**60, "us"),
        "d": np.datetime64(-(2**30), "D"),
        "ts": [np.timedelta64(2**60, "s")],
    }
    assert near["d"] == dt.date(1970, 1, 1)
    printed = json.loads(command("cat", "--json", path).stdout.splitlines()[0])["v"]
    assert printed["t"] == str(far["t"]).replace("T", " ") + "Z"
    assert printed["d"] == str(far["d"])


@pytest.mark.parametrize(("year", "unit"), [(1, "us"), (2200, "ns"), (9999, "us")])
def test_int96_times_get_a_unit_that_holds_them(year, unit, tmp_path):
    times = [MOMENT, None, dt.datetime(year, 12, 31, 1, 2, 3, 4)]
    table = pa.table({"v": times, "s": [[time] for time in times]})
    pq.write_table(table, tmp_path / "a", use_deprecated_int96_timestamps=True, row_group_size=2)
    got = pa.table(rm.open(tmp_path / "a"))
    assert got["v"].type == pa.timestamp(unit)
    assert got.to_pylist() == table.to_pylist()
