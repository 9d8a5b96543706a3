"""A loader's threads apply `fill`. The result is what NumPy gives from the masked columns."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm

TYPES = ["int8", "uint16", "int32", "uint64", "float16", "float32", "float64", "bool"]
ROWS = 300


@pytest.fixture(params=["parquet", "arrow", "tfrecord"])
def data(request, tmp_path):
    random = np.random.default_rng(1)
    table = pa.table(
        {
            name: pa.array(
                random.integers(2, 100, ROWS).astype(name), mask=random.random(ROWS) < 0.3
            )
            for name in (["int64", "float32"] if request.param == "tfrecord" else TYPES)
        }
    )
    path = tmp_path / f"numbers.{request.param}"
    if request.param == "parquet":
        pq.write_table(table, path, row_group_size=70)
    elif request.param == "arrow":
        with pa.ipc.new_file(path, table.schema) as writer:
            writer.write_table(table, max_chunksize=70)
    else:
        with rm.Writer(path) as writer:
            writer.write_batch(table)
    return rm.open(path)


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"last": "pad"}], ids=str)
@pytest.mark.parametrize("mixed", [False, True])
def test_filled_batches_are_the_masked_ones_filled(data, options, mixed):
    source = rm.mix([data, data[::2]]) if mixed else data
    filled, masked = source.batches(64, fill=1, **options), source.batches(64, **options)
    assert filled.schema == masked.schema
    for ours, plain in zip(filled, masked, strict=True):
        assert list(ours) == list(plain)
        assert any(np.ma.is_masked(column) for column in plain.values())
        for name, column in plain.items():
            assert type(ours[name]) is np.ndarray and ours[name].dtype == column.dtype
            np.testing.assert_array_equal(ours[name], np.ma.filled(column, 1))


def test_a_fill_by_name_leaves_the_other_columns_masked(data):
    batch = next(iter(data.batches(ROWS, fill={"float32": np.nan})))
    assert np.isnan(batch.pop("float32")).tolist() == [row["float32"] is None for row in data]
    assert all(np.ma.is_masked(column) for column in batch.values())
