"""Folders by `datasets`, `deltalake`, pyarrow, Polars and DuckDB, against those libraries."""

import datetime as dt
import io
from decimal import Decimal

import datasets
import deltalake
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from PIL import Image

import recordmill as rm

pytestmark = pytest.mark.filterwarnings("error::recordmill.DataWarning")

TABLE = pa.table(
    {
        "id": range(60),
        "year": [2023, 2024, 7] * 20,
        "city": ["São Paulo", "a/b=c", "100%", "x y"] * 15,
        "tokens": [list(range(n % 4)) for n in range(60)],
        "meta": [{"score": n / 2, "tags": ["t"] * (n % 2)} for n in range(60)],
    }
)


def rows_of(data):
    return pa.table(data).to_pylist()


def by_id(data):
    return sorted(rows_of(data), key=lambda row: row["id"])


def rich_dataset(count):
    Image.new("RGB", (3, 2), "red").save(png := io.BytesIO(), "PNG")
    features = {
        "id": datasets.Value("int32"),
        "label": datasets.ClassLabel(names=["cat", "dog"]),
        "image": datasets.Image(),
        "grid": datasets.Array2D((2, 3), "float32"),
        "boxes": datasets.Sequence({"kind": datasets.ClassLabel(names=["ear", "tail"])}),
        "call": datasets.Json(),
    }
    columns = {
        "id": range(count),
        "label": [n % 3 - 1 for n in range(count)],
        "image": [{"bytes": png.getvalue(), "path": None}] * count,
        "grid": [np.full((2, 3), n, np.float32) for n in range(count)],
        "boxes": [{"kind": [1] * (n % 3)} for n in range(count)],
        "call": [{"args": [n, "x"]} for n in range(count)],
    }
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def test_saved_splits_give_the_rows_of_load_from_disk(tmp_path):
    rich_dataset(700).train_test_split(0.2, seed=1).save_to_disk(
        tmp_path, num_shards={"train": 3, "test": 1}
    )
    for split, theirs in datasets.load_from_disk(tmp_path).items():
        theirs.shuffle(seed=1).map(lambda row: {"id": -1})  # Leaves cache files among the shards.
        ours = rm.open(tmp_path, split=split)
        assert rows_of(ours) == theirs.data.to_pylist()
        assert ours.classes("label") == theirs.features["label"].names
        assert ours.classes("boxes/kind") == ["ear", "tail"]
        assert pa.table(ours).schema.metadata == theirs.data.schema.metadata
        features = {"image": rm.Feature(encoding="image"), "call": rm.Feature(encoding="json")}
        row = rm.open(tmp_path, split=split, features=features)[5]
        assert row["call"] == theirs[5]["call"]
        assert np.array_equal(row["image"], theirs[5]["image"])


CARD = """---
configs:
- config_name: default
  data_files:
  - split: train
    path: x/[bc].parquet
  - split: extra
    path: x/a.parquet
---
"""


@pytest.mark.parametrize(
    "names",
    [
        ["data/train-00000-of-00002", "data/train-00001-of-00002", "data/odd_one-00000-of-00001"],
        ["training/a", "training/deep/b", "my-eval/a"],
        ["c4_valid", "train1", "test.x", "contest"],
        ["a", "more/b"],
        ["x/a", "x/b", "x/c"],
    ],
)
def test_hub_layouts_and_their_caches_give_the_splits_of_load_dataset(names, tmp_path):
    for number, name in enumerate(names):
        (path := tmp_path / "repo" / f"{name}.parquet").parent.mkdir(parents=True, exist_ok=True)
        datasets.Dataset(TABLE.slice(10 * number, 10)).to_parquet(path)
    if "x/a" in names:
        (tmp_path / "repo/README.md").write_text(CARD)
    loaded = datasets.load_dataset(str(tmp_path / "repo"), cache_dir=tmp_path / "cache")
    for split, theirs in loaded.items():
        cache = theirs.cache_files[0]["filename"].rpartition("/")[0]
        for folder in (tmp_path / "repo", cache):
            assert rows_of(rm.open(folder, split=split)) == theirs.to_list()


def write_by_pyarrow(folder):
    pq.write_to_dataset(TABLE, folder, partition_cols=["year", "city"])


def write_by_polars(folder):
    pl.from_arrow(TABLE).write_parquet(folder, partition_by=["year", "city"])


def write_by_duckdb(folder):
    duckdb.from_arrow(TABLE).write_parquet(str(folder), partition_by=["year", "city"])


@pytest.mark.parametrize("write", [write_by_pyarrow, write_by_polars, write_by_duckdb])
def test_partitioned_folders_give_the_rows_that_were_written(write, tmp_path):
    write(tmp_path / "t")
    data = rm.open(tmp_path / "t")
    assert by_id(data) == TABLE.to_pylist()
    batch = data.select(["tokens", "meta/tags"]).take(range(60))
    assert (type(batch["tokens"].values), batch["tokens"].mask) == (np.ndarray, None)
    assert (batch["meta/tags"].values.mask, batch["meta/tags"].mask) == (None, None)
    if write is not write_by_polars:  # Its files hold the partitions too.
        theirs = pa.dataset.dataset(tmp_path / "t", partitioning="hive").schema
        assert data.schema.field("year").type == theirs.field("year").type


def test_true_nulls_beside_empty_lists_stay_nulls(tmp_path):
    columns = {"rows": [[], None, [1]], "items": [[], [None], [1]]}
    pl.DataFrame(columns).write_parquet(tmp_path / "a")
    batch = rm.open(tmp_path / "a").take(range(3))
    assert {name: column.tolist() for name, column in batch.items()} == columns
    assert (type(batch["rows"].values), batch["items"].mask) == (np.ndarray, None)


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
@pytest.mark.parametrize("method", ["write_ipc", "write_ipc_stream"])
def test_arrow_files_of_polars(method, compression, tmp_path):
    frame = pl.from_arrow(TABLE).with_columns(
        kind=pl.col("city").cast(pl.Categorical), long=pl.col("city") + " is a long way from here"
    )
    frame = pl.concat([frame, frame.reverse()], rechunk=False)
    getattr(frame, method)(tmp_path / "a", compression=compression)
    data = rm.open(tmp_path / "a")
    assert rows_of(data) == frame.to_dicts()
    assert data.take([77], output="arrow").to_pylist() == frame[77].to_dicts()


@pytest.mark.parametrize("partitions", [None, ["year", "city"], ["day", "at", "flag", "price"]])
def test_a_delta_table_at_each_step_of_its_life(partitions, tmp_path):
    more = {
        "day": [dt.date(2024, 5, 6), None],
        "at": [dt.datetime(2024, 5, 6, 7, 8, 9, 10, dt.UTC)] * 2,
        "flag": [True, False],
        "price": [Decimal("1.50"), Decimal("20.25")],
    }
    table = TABLE
    for name, values in more.items():
        table = table.append_column(name, pa.array(values * 30))

    def write(rows, mode, **options):
        deltalake.write_deltalake(tmp_path, rows, mode=mode, partition_by=partitions, **options)

    def current():
        return deltalake.DeltaTable(tmp_path)

    def drop_commits():
        for commit in (tmp_path / "_delta_log").glob("*.json"):
            if int(commit.stem) < current().version():
                commit.unlink()

    steps = [
        lambda: write(table[:10], "append"),
        lambda: write(table[10:30], "overwrite"),
        lambda: current().delete("id = 12"),
        lambda: current().create_checkpoint(),
        drop_commits,
        lambda: write(table[30:].append_column("new", [range(30)]), "append", schema_mode="merge"),
        lambda: current().update({"id": "id + 100"}, predicate="id = 40"),
        lambda: current().optimize.compact(),
        lambda: current().delete(),
    ]
    for step in steps:
        step()
        theirs, ours = current().to_pyarrow_table(), rm.open(tmp_path)
        assert ours.schema.names == theirs.schema.names
        assert by_id(ours) == by_id(theirs)
