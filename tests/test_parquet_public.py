"""Every file of the public Parquet collection, against its expected.json."""

import json
import math
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from conftest import ROOT

FOLDER = ROOT.parent / "shared" / "data" / "parquet"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())["files"] if FOLDER.is_dir() else {}
SOUND = [name for name, e in EXPECTED.items() if e.get("read_with_checksum_verification") == "ok"]
CORRUPT = "testing/datapage_v1-corrupt-checksum.parquet"
POINTER = "lfs/context_attention_perf.parquet"


def as_expected(value):
    """A value in the notation of expected.json."""
    if isinstance(value, bytes):
        return {"hex": value.hex()}
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, dict):
        return {key: as_expected(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_expected(item) for item in value]
    return value


def cells(column):
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.int64())
    return column.to_pylist()


FIGURES = {
    "sum": lambda v: math.fsum(v) if v and isinstance(v[0], float) else sum(v),
    "min": lambda v: min(v, default=None),
    "max": lambda v: max(v, default=None),
    "true_count": sum,
    "distinct": lambda v: len(set(v)),
    "total_bytes": lambda v: sum(len(x.encode() if isinstance(x, str) else x) for x in v),
    "total_elements": lambda v: sum(map(len, v)),
}


def test_every_file_has_a_test(shared_data):
    assert {*SOUND, CORRUPT, POINTER} == set(EXPECTED)


@pytest.mark.parametrize("name", SOUND)
def test_a_file_holds_what_is_expected(name):
    expected = EXPECTED[name]
    assert rm.detect(FOLDER / name) == "parquet"
    data = rm.open(FOLDER / name)
    assert len(data) == expected["rows"]
    assert [chunk.records for chunk in data.chunks] == [n for n in expected["row_groups"] if n]
    table = pa.table(data)
    table.validate(full=True)
    assert table.column_names == [column["name"] for column in expected["columns"]]
    assert table.equals(pq.read_table(FOLDER / name).cast(table.schema))

    for column in expected["columns"]:
        assert table[column["name"]].null_count == column["nulls"]
        if len(data) < 20_000:
            values = [value for value in cells(table[column["name"]]) if value is not None]
            for figure in FIGURES.keys() & column.keys():
                assert as_expected(FIGURES[figure](values)) == column[figure], (
                    column["name"],
                    figure,
                )

    for row, values in expected["sample_rows"].items():
        taken = pa.table(data.subset([int(row)]))
        assert [as_expected(cells(column)[0]) for column in taken.columns] == values


@pytest.mark.parametrize("name", SOUND)
def test_a_file_comes_out_in_every_form(name):
    data = rm.open(FOLDER / name)
    if len(data) > 0:
        assert list(data[len(data) - 1]) == data.schema.names
    for batches in (data.batches(5000, shuffle=True), rm.stream(FOLDER / name, batch_size=5000)):
        lengths = [{len(column) for column in batch.values()} for batch in batches]
        assert sum(length for (length,) in lengths) == len(data)


def test_a_wrong_checksum_is_found(shared_data):
    with pytest.raises(rm.Error, match=r"row group 0, column 'a', .* checksum") as caught:
        pa.table(rm.open(FOLDER / CORRUPT).take([0]))
    assert (caught.value.kind, caught.value.path) == ("corrupt", str(FOLDER / CORRUPT))


@pytest.mark.parametrize("format", [None, "parquet"])
def test_an_lfs_pointer_says_what_to_do(shared_data, format):
    with pytest.raises(rm.Error, match="git lfs pull") as caught:
        rm.open(FOLDER / POINTER, format=format)
    assert caught.value.path == str(FOLDER / POINTER)


def test_measurements_match_by_name_and_come_as_plain_arrays(shared_data):
    names = ["perf/gemm_perf.parquet", "perf/gemm_power_perf.parquet"]
    data = rm.open([FOLDER / name for name in names], features={"m": rm.Feature("uint32")})
    batch = data.take([0, len(data) - 1])
    assert type(batch["latency"]).__name__ == type(batch["m"]).__name__ == "ndarray"
    assert batch["m"].dtype == "uint32"
    assert batch["power"].mask.tolist() == [True, False]


@pytest.mark.parametrize("name", SOUND)
def test_a_file_twice_over_does_not_pass_for_one(name, tmp_path):
    (path := tmp_path / "twice.parquet").write_bytes((FOLDER / name).read_bytes() * 2)
    with pytest.raises(rm.Error, match=f"end to end.*byte {path.stat().st_size // 2}$"):
        rm.open(path)
