"""Polars and DuckDB count an empty list among the nulls in a Parquet file's statistics."""

import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

import recordmill as rm

ROWS = [[1], [], [2, 3]]


def write_with_polars(path):
    pl.DataFrame({"tokens": ROWS}).write_parquet(path)


def write_with_duckdb(path):
    duckdb.sql(f"select unnest({ROWS}) as tokens").write_parquet(str(path))


@pytest.mark.parametrize("write", [write_with_polars, write_with_duckdb])
def test_an_empty_list_is_no_null_whatever_the_statistics_count(write, tmp_path):
    path = tmp_path / "lists.parquet"
    write(path)
    assert pq.read_metadata(path).row_group(0).column(0).statistics.null_count == 1
    tokens = rm.open(path).take(range(3))["tokens"]
    assert (type(tokens.values), tokens.mask) == (np.ndarray, None)
    assert tokens.tolist() == ROWS
