"""Looking at data sets, loaders and batches."""

import html.parser
import pickle
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import write_tfrecord


@pytest.fixture(params=["tfrecord", "parquet"])
def ds(request, tmp_path):
    with rm.Writer(tmp_path / f"a.{request.param}", shard_size=10) as writer:
        ids = np.arange(100, 150)
        writer.write_batch({"id": ids, "tokens": [[7] * (i % 4) for i in ids]})
    return rm.open(tmp_path)


def table(tmp_path, columns):
    pq.write_table(pa.table(columns), tmp_path / "table.parquet")
    return rm.open(tmp_path / "table.parquet")


def test_head_and_to_pandas(ds):
    assert ds.head().to_pandas()["id"].tolist() == [100, 101, 102, 103, 104]
    assert [len(ds.head(n).to_pandas()) for n in (0, 7, 999)] == [0, 7, 50]
    with pytest.raises(rm.Error, match="at least 0"):
        ds.head(-1)


def test_row_numbers_name_the_rows_through_later_views(ds):
    numbered = ds[10:].with_row_numbers()
    assert numbered.schema.field("_row").type == pa.int64()
    views = [
        numbered,
        numbered.select(["_row", "id"]),
        numbered.subset([30, 2, 2, 17]),
        numbered.filter(pc.field("_row") > 25),
        numbered.unnest("tokens"),
        pickle.loads(pickle.dumps(numbered)),
    ]
    for view in views:
        for window in (None, "all"):
            (batch,) = view.batches(999, shuffle=True, window=window)
            assert (batch["_row"] + 110).tolist() == batch["id"].tolist()
        assert view[1]["_row"] + 110 == view[1]["id"]
    assert numbered.select(["_row"]).take([3, 1])["_row"].tolist() == [3, 1]
    assert numbered.select(["id"]).with_row_numbers().schema.names == ["id", "_row"]
    with pytest.raises(rm.Error, match="'_row' already"):
        numbered.with_row_numbers()


def test_row_numbers_follow_a_subset_and_leave_the_order_alone(ds):
    (batch,) = ds.subset([40, 3, 22]).with_row_numbers().batches(3, shuffle=True)
    assert dict(zip(batch["_row"], batch["id"], strict=True)) == {0: 140, 1: 103, 2: 122}
    plain, numbered = (d.batches(50, shuffle=True) for d in (ds, ds.with_row_numbers()))
    assert next(iter(plain))["id"].tolist() == next(iter(numbered))["id"].tolist()


def test_a_skipped_row_keeps_its_number_from_the_others(tmp_path):
    path = tmp_path / "a.tfrecord"
    write_tfrecord(path, [{"id": i, "x": 300 if i == 1 else 0} for i in range(3)])
    features = {"id": rm.Feature("int64"), "x": rm.Feature("uint8")}
    with pytest.warns(rm.DataWarning):
        (batch,) = rm.open(path, features=features, on_error="skip").with_row_numbers().batches(3)
    assert batch["_row"].tolist() == batch["id"].tolist() == [0, 2]


def test_reprs_are_short_and_tell_what_it_is(ds, tmp_path):
    assert repr(ds.batches(8, shuffle=True, rank=1, world_size=2, window="all")) == (
        "<Loader: 50 rows of ['id', 'tokens'], shuffled, 8 rows per batch, epoch 0, rank 1 of 2>"
    )
    assert repr(rm.mix([ds, ds], total=30)) == (
        "<Mixture: 30 rows per epoch of ['id', 'tokens', '_source'], from 2 data sets>"
    )
    wide = table(tmp_path, {f"column{i}": [1] for i in range(1000)})
    assert max(len(repr(wide)), len(repr(wide.batches(1))), len(wide._repr_html_()) // 10) < 300


def test_a_batch_of_images_prints_briefly_and_is_still_an_array(tmp_path):
    images = [{"bytes": bytes([i]) * 100_000, "path": f"{i}.jpg"} for i in range(32)]
    (batch,) = table(tmp_path, {"image": images}).batches(32)
    assert "100,000 bytes" in repr(batch)
    assert len(repr(batch)) + len(str(batch["image"])) < 500
    assert batch["image"].tolist() == pickle.loads(pickle.dumps(batch))["image"].tolist() == images
    assert type(batch["image"] == images[0]) is np.ndarray
    assert (batch["image"] == images[0]).sum() == 1


def test_text_in_the_html_table_stays_text(tmp_path):
    attack = '<img src=x onerror="alert(1)">&amp;'
    ds = table(tmp_path, {attack: [attack, "a" * 10**6] * 4, "s": [{"k": [attack]}] * 8})
    tags, texts = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.handle_data = texts.append
    parser.feed(ds._repr_html_())
    assert set(tags) == {"div", "table", "thead", "tbody", "tr", "th", "td", "p"}
    assert tags.count("tr") == 6
    assert texts[:4] == [attack, "s", attack, repr({"k": [attack]})]
    assert texts[-1] == "8 rows, 2 columns"
    assert len(ds._repr_html_()) < 2000


@pytest.mark.parametrize("window", [None, "all"])
def test_stats_count_what_was_delivered(ds, window):
    loader = ds.batches(8, shuffle=True, window=window)
    assert set(loader.stats().values()) == {0}
    next(iter(loader))
    assert (loader.stats()["batches"], loader.stats()["rows"]) == (1, 8)
    before = loader.stats()["bytes"]
    values = sum(batch["id"].nbytes + batch["tokens"].values.nbytes for batch in loader)
    stats = loader.stats()
    assert (stats["batches"], stats["rows"], stats["bytes"] - before) == (8, 58, values)
    assert min(stats["wait_seconds"], stats["read_seconds"], stats["decode_seconds"]) > 0
    assert stats["transform_seconds"] == 0


def test_stats_tell_a_slow_transform_from_a_slow_consumer(ds):
    def slow(batch, rng):
        time.sleep(0.05)
        return batch

    loader = ds.batches(10, transform=slow, threads=1)
    list(loader)
    assert loader.stats()["transform_seconds"] >= 0.25
    assert loader.stats()["wait_seconds"] >= 0.1

    loader, began = ds.batches(10), time.perf_counter()
    for batch in loader:
        slow(batch, None)
    assert loader.stats()["wait_seconds"] <= time.perf_counter() - began - 0.25
