"""Whatever is written reads back, by rows and by batches, in every format."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recordmill as rm

quick = settings(max_examples=12, deadline=None, derandomize=True, database=None)

INT64 = st.integers(-(2**63), 2**63 - 1)
INT32 = st.integers(-(2**31), 2**31 - 1)
FLOAT32 = st.floats(width=32, allow_nan=False)
FINITE = st.floats(width=32, allow_nan=False, allow_infinity=False)
MAGICS = st.sampled_from([b"\x0a\x23\xd7\xce", b"\x04\x03\x02\x01", b"\x1f\x8b", b"\0"])
BYTES = st.lists(st.binary(max_size=9) | MAGICS, max_size=5).map(b"".join)


def vector(items, size):
    return st.lists(items, min_size=size, max_size=size)


def tables(**columns):
    """Each column is an Arrow type and a strategy for its values."""
    schema = pa.schema({name: kind for name, (kind, _) in columns.items()})
    row = st.fixed_dictionaries({name: values for name, (_, values) in columns.items()})
    return st.lists(row, min_size=1, max_size=9).map(
        lambda rows: pa.Table.from_pylist(rows, schema)
    )


def flat(value):
    """Formats without shapes cannot tell `[1]` from `1`, and an absent column has no rows."""
    if isinstance(value, list):
        return [x for item in value for x in flat(item)]
    return [value]


def read(paths, names, **options):
    table = pa.table(rm.open(paths, **options))
    absent = [None] * len(table)
    return [table[name].to_pylist() if name in table.column_names else absent for name in names]


def check(table, ending, shard_size, names=None, reading=None, same=flat, **settings):
    """Writes the table as Arrow; then what was read, as NumPy batches and as rows."""
    names = names or table.column_names
    expected = [list(map(same, column.to_pylist())) for column in table.columns]
    with tempfile.TemporaryDirectory() as folder:
        with rm.Writer(Path(folder, f"arrow.{ending}"), shard_size=shard_size, **settings) as arrow:
            arrow.write_batch(table.slice(0, 1))
            arrow.flush()
            arrow.write_batch(table.slice(1))
        assert len(arrow.paths) == -(-len(table) // (shard_size or len(table)))
        ds = rm.open(arrow.paths, **reading or {})
        with rm.Writer(Path(folder, f"numpy.{ending}"), **settings) as batches:
            for batch in ds.batches(4):
                batches.write_batch(batch)
        with rm.Writer(Path(folder, f"rows.{ending}"), **settings) as rows:
            for row in ds:
                rows.write(row)
        for writer in (arrow, batches, rows):
            found = read(writer.paths, names, **reading or {})
            assert [list(map(same, column)) for column in found] == expected, writer.paths


shard_sizes = st.none() | st.integers(1, 4)


@pytest.mark.parametrize("ending", ["tfrecord", "tfrecord.gz", "tfrecord.zlib"])
@quick
@given(
    tables(
        id=(pa.int64(), INT64),
        maybe=(pa.float32(), st.none() | FLOAT32),
        blob=(pa.binary(), st.none() | BYTES),
        tokens=(pa.list_(pa.int64()), st.none() | st.lists(INT64, max_size=40)),
        words=(pa.large_list(pa.binary()), st.lists(BYTES, min_size=1, max_size=3)),
        pose=(pa.list_(pa.list_(pa.float32(), 2), 3), vector(vector(FLOAT32, 2), 3)),
    ),
    shard_sizes,
)
def test_examples(ending, table, shard_size):
    check(table, ending, shard_size)


@quick
@given(
    tables(
        id=(pa.int64(), INT64),
        steps=(pa.list_(pa.list_(pa.int64())), st.lists(st.lists(INT64, max_size=3), min_size=1)),
    ),
    shard_sizes,
)
def test_sequence_examples(table, shard_size):
    check(
        table,
        "tfrecord",
        shard_size,
        same=lambda value: [flat(step) for step in value] if isinstance(value, list) else value,
        options={"feature_lists": ["steps"]},
    )


@pytest.mark.parametrize(
    ("ending", "settings"),
    [("tfrecord", {}), ("rec", {})]
    + [
        ("recordio", {"compression": codec, "options": {"dialect": dialect, "chunk_bytes": 20}})
        for dialect in ["fluid", "go", "python"]
        for codec in ["none", "snappy", "gzip"]
        if (dialect, codec) != ("fluid", "gzip")
    ],
    ids=str,
)
@settings(quick, max_examples=6)
@given(tables(record=(pa.binary(), BYTES)), shard_sizes)
def test_raw_records(ending, settings, table, shard_size):
    check(table, ending, shard_size, reading={"payload": "raw"}, **settings)


@quick
@given(
    tables(
        flag=(pa.bool_(), st.booleans()),
        small=(pa.uint16(), st.integers(0, 2**16 - 1)),
        words=(pa.list_(pa.int64()), st.lists(INT64, max_size=5)),
        boxes=(pa.list_(pa.list_(pa.float64(), 2)), st.lists(vector(FLOAT32, 2), max_size=3)),
    ),
    shard_sizes,
)
def test_fluid_tensors(table, shard_size):
    check(table, "recordio", shard_size, [f"tensor_{i}" for i in range(4)], same=lambda x: x)


@quick
@given(
    tables(
        label=(pa.list_(pa.float32()), st.lists(FLOAT32, min_size=1, max_size=3)),
        id=(pa.uint64(), st.integers(0, 2**64 - 1)),
        content=(pa.binary(), BYTES),
        _key=(pa.int64(), st.integers(0, 2**63 - 1)),
    ).filter(lambda table: len(table["_key"].unique()) == len(table)),
    shard_sizes,
)
def test_mxnet_images(table, shard_size):
    check(table, "rec", shard_size, reading={"payload": "image"})


@quick
@given(
    tables(
        label=(pa.int64(), INT32),
        features=(pa.list_(pa.float64(), 3), vector(st.floats(allow_nan=False), 3)),
        extra=(pa.float32(), st.none() | FLOAT32),
    ),
    shard_sizes,
)
def test_sagemaker(table, shard_size):
    check(table, "rec", shard_size, ["label", "features", "features/extra"])


@pytest.mark.parametrize("ending", ["ctf", "ctf.gz"])
@quick
@given(
    tables(
        label=(pa.float32(), FINITE),
        pose=(pa.list_(pa.float32(), 3), vector(FINITE, 3)),
        ids=(pa.list_(pa.int32()), st.lists(st.integers(-99, 2**24), min_size=1, max_size=4)),
        frames=(pa.list_(pa.list_(pa.float32(), 2)), st.lists(vector(FINITE, 2), min_size=1)),
    ),
    shard_sizes,
)
def test_ctf(ending, table, shard_size):
    reading = {"options": {"precision": "float"}}
    check(table, ending, shard_size, reading=reading, options={"sequences": ["ids"]})


PARQUET_TABLES = tables(
    id=(pa.uint64(), st.integers(0, 2**64 - 1)),
    flag=(pa.bool_(), st.booleans()),
    maybe=(pa.float64(), st.floats(allow_nan=False)),
    text=(pa.string(), st.text(max_size=5)),
    tokens=(pa.list_(pa.int32()), st.lists(INT32, max_size=5)),
    pose=(pa.list_(pa.float32(), 2), vector(FLOAT32, 2)),
).flatmap(
    lambda table: vector(st.booleans(), len(table)).map(
        lambda keep: pa.concat_tables(
            row if kept else pa.Table.from_pylist([{"id": 1, "pose": [0, 1]}], table.schema)
            for kept, row in zip(keep, map(table.slice, range(9), [1] * 9), strict=False)
        )
    )
)


@pytest.mark.parametrize("compression", ["none", "zstd"])
@quick
@given(PARQUET_TABLES, shard_sizes)
def test_parquet(compression, table, shard_size):
    check(table, "parquet", shard_size, same=lambda x: x, compression=compression)


@quick
@given(PARQUET_TABLES, st.integers(1, 4))
def test_pyarrow_reads_parquet_after_flushes_and_appends(table, rows):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.parquet")
        for times in (1, 2):
            with rm.Writer(path, append=True, options={"row_group_rows": rows}) as writer:
                writer.write_batch(table.slice(0, 3))
                writer.flush()
                assert len(pq.read_table(path)) == (times - 1) * len(table) + min(3, len(table))
                writer.write_batch(table.slice(3))
        twice = pa.concat_tables([table, table])
        assert pq.read_table(path, page_checksum_verification=True).equals(twice)
        order = np.arange(len(twice))[::-1]
        assert rm.open(path).take(order)["id"].tolist() == twice["id"].take(order).to_pylist()


def test_an_empty_list_may_come_before_a_feature_list(tmp_path):
    with rm.Writer(tmp_path / "a.tfrecord") as writer:
        writer.write({"boxes": []})
        writer.write({"boxes": [[1, 2], [3]]})
    table = pa.table(rm.open(tmp_path / "a.tfrecord"))
    assert table.to_pydict() == {"boxes": [None, [[1, 2], [3]]]}


@pytest.mark.parametrize("key_size", [1, 97, 98, 99, 110, 200])
def test_a_single_number_is_written_as_a_list_of_one_is(tmp_path, key_size):
    edges = [-(2**63), -1, 2**63 - 1, *(2**bits - n for bits in range(0, 63, 7) for n in (0, 1))]
    columns = {"i" * key_size: np.array(edges), "f" * key_size: np.array(edges, np.float32)}
    for name, shape in [("single", (-1,)), ("lists", (-1, 1))]:
        with rm.Writer(tmp_path / name, format="tfrecord") as writer:
            writer.write_batch({key: values.reshape(shape) for key, values in columns.items()})
    assert (tmp_path / "single").read_bytes() == (tmp_path / "lists").read_bytes()
