"""Reading files that pyarrow wrote: types, encodings, many files, and single rows."""

import datetime as dt
import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import command
from parquet_files import EVERY_TYPE, random_table, rows_of, write

SMALL_PAGES = {"data_page_size": 64, "write_batch_size": 7, "row_group_size": 250}
WRITERS = {
    "defaults": {},
    "indexed": SMALL_PAGES | {"write_page_index": True, "write_page_checksum": True},
    "plain": SMALL_PAGES | {"use_dictionary": False, "compression": "none"},
    "version 2": SMALL_PAGES | {"data_page_version": "2.0", "write_page_checksum": True},
    "full dictionary": SMALL_PAGES | {"dictionary_pagesize_limit": 200, "compression": "zstd"},
    "bare": SMALL_PAGES | {"write_statistics": False, "store_decimal_as_integer": True},
    "int96": {"use_deprecated_int96_timestamps": True, "compression": "brotli"},
}


def check_against_pyarrow(path):
    data = rm.open(path)
    expected = pq.read_table(path)
    table = pa.table(data)
    table.validate(full=True)
    assert table.to_pydict() == expected.to_pydict()
    rng = np.random.default_rng(1)
    for rows in [[0], [len(data) - 1], rng.integers(0, len(data), 40), np.arange(100, 160)]:
        assert rows_of(data.subset(rows)) == expected.take(rows).to_pylist()


@pytest.mark.parametrize("writer", WRITERS)
def test_every_type_reads_as_in_pyarrow_whole_and_by_row(tmp_path, writer):
    check_against_pyarrow(write(tmp_path, random_table(EVERY_TYPE, 600), **WRITERS[writer]))


@pytest.mark.parametrize(
    ("encoding", "types"),
    [
        ("DELTA_BINARY_PACKED", [pa.int32(), pa.int64()]),
        ("DELTA_LENGTH_BYTE_ARRAY", [pa.string()]),
        ("DELTA_BYTE_ARRAY", [pa.binary(), pa.binary(3)]),
        ("BYTE_STREAM_SPLIT", [pa.float16(), pa.float32(), pa.float64(), pa.int64()]),
        ("RLE", [pa.bool_()]),
    ],
)
def test_every_encoding_reads_whole_and_by_row(tmp_path, encoding, types):
    table = random_table({str(t): t for t in types}, 600)
    settings = SMALL_PAGES | {"use_dictionary": False, "column_encoding": encoding}
    check_against_pyarrow(write(tmp_path, table, **settings))


def test_every_type_comes_out_in_numpy_rows_and_json(tmp_path):
    columns = {
        "half": pa.array([1.5, None], pa.float16()),
        "when": pa.array([dt.datetime(2024, 5, 6, 7), None], pa.timestamp("ms", "UTC")),
        "day": [dt.date(2024, 5, 6), None],
        "clock": [dt.time(7, 8), None],
        "price": [Decimal("-1.50"), None],
        "code": pa.array([b"ab", None], pa.binary(2)),
        "pair": pa.array([[1, 2], None], pa.list_(pa.int8(), 2)),
        "point": [{"x": 1, "tags": ["a"]}, None],
        "map": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int64())),
    }
    path = write(tmp_path, columns)
    data = rm.open(path)
    row, batch = data[0], data.take([0, 1])
    assert data[1] == dict.fromkeys(columns)
    assert row.pop("pair").tolist() == [1, 2]
    assert batch["pair"].tolist() == [[1, 2], [None, None]]
    assert row == {name: batch[name][0] for name in row}
    assert (batch["when"].dtype, batch["day"].dtype) == ("datetime64[ms]", "datetime64[D]")
    assert row["when"] == np.datetime64("2024-05-06T07")
    assert (row["price"], row["code"], row["map"]) == (Decimal("-1.5"), b"ab", [("k", 1)])

    first, second = map(json.loads, command("cat", "--json", path).stdout.splitlines())
    assert second == dict.fromkeys(columns)
    assert first == {
        **{"half": 1.5, "when": "2024-05-06 07:00:00.000Z", "day": "2024-05-06"},
        **{"clock": "07:08:00.000000", "price": "-1.50", "code": "ab", "pair": [1, 2]},
        **{"point": {"x": 1, "tags": ["a"]}, "map": [{"key": "k", "value": 1}]},
    }


def test_no_type_stops_a_batch_a_row_or_head(tmp_path):
    path = write(tmp_path, random_table(EVERY_TYPE, 50))
    assert {len(column) for column in rm.open(path).take(range(50)).values()} == {50}
    assert [list(row) for row in rm.open(path)] == [list(EVERY_TYPE)] * 50
    assert all(f"\n  {name}: " in command("head", path).stdout for name in ["null", "structs"])


def test_the_items_of_a_list_are_masked_by_the_schema_not_the_batch(tmp_path):
    data = rm.open(write(tmp_path, {"gaps": [[1], [None]], "full": [[1], []]}))
    assert type(data.take([0])["gaps"].values) is np.ma.MaskedArray
    assert type(data.take([0])["full"].values) is np.ndarray
    assert data.take([0, 1], fill=-1)["gaps"].values.tolist() == [1, -1]


def test_a_column_is_masked_only_if_it_has_nulls(tmp_path):
    columns = {"full": [1, 2], "gaps": [1, None], "lists": [[1], []], "lost": [[1], None]}
    path = write(tmp_path, columns)
    assert [field.nullable for field in rm.open(path).schema] == [False, True, False, True]
    batch = rm.open(path).take([0])
    assert type(batch["full"]) is np.ndarray
    assert type(batch["gaps"]) is np.ma.MaskedArray
    doubting = rm.open(path, options={"trust_statistics": False})
    assert all(field.nullable for field in doubting.schema)
    assert rm.open(write(tmp_path, columns, write_statistics=False)).schema.field("gaps").nullable


def test_times_past_the_range_of_nanoseconds_get_a_coarser_unit(tmp_path):
    times = {"t": [dt.datetime(9999, 12, 31)]}
    path = write(tmp_path, times, use_deprecated_int96_timestamps=True, store_schema=False)
    with pytest.raises(rm.Error, match="int96_unit"):
        rm.open(path, options={"int96_unit": "ns"})[0]
    for options in ({}, {"int96_unit": "us"}):
        assert pa.table(rm.open(path, options=options)).to_pydict() == times


def test_files_are_matched_by_name(tmp_path):
    write(tmp_path, {"a": [1], "b": ["x"], "s": [{"p": 1}], "n": [None]}, "0.parquet")
    b = pa.array(["y"]).dictionary_encode()
    write(tmp_path, {"n": [Decimal("1.5")], "s": [{"q": "z", "p": 2}], "b": b}, "1.parquet")
    (tmp_path / "_SUCCESS").touch()
    pq.write_metadata(pa.schema({"a": pa.int64()}), tmp_path / "_common_metadata")
    data = rm.open(tmp_path)
    assert rows_of(data) == [
        {"a": 1, "b": "x", "s": {"p": 1, "q": None}, "n": None},
        {"a": None, "b": "y", "s": {"p": 2, "q": "z"}, "n": Decimal("1.5")},
    ]
    assert [field.nullable for field in data.schema] == [True, False, False, True]


def test_a_clash_names_both_files_and_spares_the_other_columns(tmp_path):
    write(tmp_path, {"a": [None], "b": [0]}, "0.parquet")
    write(tmp_path, {"a": [1], "b": [1]}, "1.parquet")
    write(tmp_path, {"a": ["x"], "b": [2]}, "2.parquet")
    with pytest.raises(rm.Error, match=r"2\.parquet: column 'a' is str .* int64 in .*1\.parquet"):
        rm.open(tmp_path)
    assert rows_of(rm.open(tmp_path, columns=["b"])) == [{"b": 0}, {"b": 1}, {"b": 2}]


def test_features_check_as_typed_columns_do(tmp_path):
    path = write(tmp_path, {"n": [1, 2**32], "gap": [1.5, None], "text": ["a", "b"]})
    narrow = rm.open(path, features={"n": rm.Feature("uint32")})
    assert narrow[0]["n"] == 1
    with pytest.raises(rm.Error, match="4294967296") as caught:
        narrow[1]
    assert (caught.value.path, caught.value.record) == (str(path), 1)
    with pytest.raises(rm.Error, match="gap"):
        rm.open(path, features={"gap": rm.Feature("float64")})[1]
    with pytest.raises(rm.Error, match="text"):
        rm.open(path, features={"text": rm.Feature("int64")})
    with pytest.raises(rm.Error, match="n, gap, text") as caught:
        rm.open(path, features={"power": rm.Feature("float64")})
    assert caught.value.path == str(path)
    assert (
        rm.open(path, features={"power": rm.Feature("float64", optional=True)})[0]["power"] is None
    )


def test_ranks_share_the_rows_and_resume(tmp_path):
    for shard in range(2):
        ids = np.arange(1000) + 1000 * shard
        write(tmp_path, {"id": ids}, f"{shard}.parquet", row_group_size=100)
    seen = []
    for rank in range(2):
        loaders = [
            rm.open(tmp_path).batches(64, shuffle=True, rank=rank, world_size=2) for _ in range(2)
        ]
        seen += next(iter(loaders[0]))["id"].tolist()
        loaders[1].load_state_dict(loaders[0].state_dict())
        seen += [i for batch in loaders[1] for i in batch["id"].tolist()]
    assert seen != sorted(seen) == list(range(2000))


def bytes_read():
    with open("/proc/self/io") as figures:
        return int(figures.readline().split()[1])


@pytest.mark.parametrize("index", [True, False])
def test_a_few_rows_of_one_column_cost_a_few_pages(tmp_path, index):
    values = np.random.default_rng(0).integers(0, 2**62, 500_000)
    settings = {"data_page_size": 8192, "use_dictionary": False, "write_page_index": index}
    data = rm.open(write(tmp_path, {"a": values, "b": values}, **settings), columns=["b"])
    if not index:
        data[0]  # Finds the pages by their headers.
    before = bytes_read()
    assert data.take([400_000, 7])["b"].tolist() == values[[400_000, 7]].tolist()
    assert data[250_000]["b"] == values[250_000]
    assert bytes_read() - before < 50_000


def test_reading_rows_in_turn_reads_the_file_about_once(tmp_path):
    path = write(tmp_path, {"n": range(20_000)}, data_page_size=8192, use_dictionary=False)
    data, before = rm.open(path), bytes_read()
    assert [data[row]["n"] for row in range(2000)] == [*range(2000)]
    assert bytes_read() - before < 4 * path.stat().st_size


HUGE_EPOCH = """
import sys, numpy as np, recordmill as rm
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) << 10
data = rm.open(sys.argv[1])
before, seen = peak(), np.zeros(len(data), np.uint8)
for batch in data.batches(1024, shuffle=True, memory=64 << 20, order=int(sys.argv[2])):
    assert (batch["tokens"].values[batch["tokens"].offsets[:-1]] == batch["id"] % 1000).all()
    seen[batch["id"]] += 1
assert (seen == 1).all()
print(peak() - before)
"""


@pytest.mark.parametrize("order", ["1", "2"])
def test_a_huge_row_group_is_read_within_the_budget(tmp_path, order):
    ids = np.arange(100_000)
    tokens = pa.ListArray.from_arrays(np.arange(len(ids) + 1) * 400, np.repeat(ids % 1000, 400))
    path = write(tmp_path, {"id": ids, "tokens": tokens})
    assert pq.read_metadata(path).num_row_groups == 1
    call = [sys.executable, "-c", HUGE_EPOCH, path, order]
    run = subprocess.run(call, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) < tokens.nbytes / 2
    # Only version 1 reads it in runs so long that they shuffle badly.
    assert ("row group 0 holds" in run.stderr) == (order == "1")


def test_a_stream_reads_files_in_order_and_refuses_the_rest(tmp_path):
    path = write(tmp_path, {"id": range(10)}, row_group_size=3)
    batches = rm.stream([path, path], batch_size=4)
    assert [i for batch in batches for i in batch["id"]] == [*range(10)] * 2
    with pytest.raises(rm.Error, match="follow"):
        list(rm.stream(path, follow=True, idle_timeout=0.1))
    call = [sys.executable, "-c", "import recordmill as rm; list(rm.stream('-'))"]
    run = subprocess.run(call, input=path.read_bytes(), capture_output=True)
    assert run.returncode == 1
    assert b"pipe" in run.stderr


def test_units_and_metadata_come_through(tmp_path):
    schema = pa.schema([pa.field("t", pa.int64(), metadata={"unit": "ms"})], {"origin": "lab"})
    data = rm.open(write(tmp_path, pa.table({"t": [1]}, schema)))
    assert data.schema.field("t").metadata == {b"unit": b"ms"}
    assert data.metadata["key_value"] == {"origin": "lab"}


def test_a_time_with_nanoseconds_is_cut_as_pyarrow_cuts_it(tmp_path):
    table = pa.table({"x": pa.array([123456789], pa.time64("ns"))})
    pq.write_table(table, tmp_path / "a")
    assert [rm.open(tmp_path / "a")[0]] == table.to_pylist()


def test_version_2_pages_that_count_values_as_rows_are_found(tmp_path):
    rows = [[n, n] for n in range(400)]
    settings = {"data_page_version": "2.0", "max_rows_per_page": 20, "use_dictionary": False}
    path = write(tmp_path, {"x": rows}, compression="none", **settings)
    # In Thrift: 40 values, no nulls and 20 rows. Arrow before version 12 wrote 40 rows.
    right, wrong = b"\x15\x50\x15\x00\x15\x28", b"\x15\x50\x15\x00\x15\x50"
    assert path.read_bytes().count(right) == 20
    path.write_bytes(path.read_bytes().replace(right, wrong))
    assert rm.open(path).take([333, 7])["x"].tolist() == [rows[333], rows[7]]
