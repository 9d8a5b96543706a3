"""How well the default order mixes, and how it lives beside version 1."""

import collections
import itertools
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import ids, write_ids

silently = pytest.mark.filterwarnings("error::recordmill.DataWarning")


def write_sorted(path, groups, rows, classes):
    """Rows of 1 KiB, in pyarrow's default pages. They are zeros, so the file is small."""
    blobs = pa.FixedSizeBinaryArray.from_buffers(
        pa.binary(1024), rows, [None, pa.py_buffer(bytes(1024 * rows))]
    )
    schema = pa.schema({"id": pa.int64(), "label": pa.int64(), "x": blobs.type})
    with pq.ParquetWriter(path, schema, use_dictionary=False, compression="zstd") as writer:
        for group in range(groups):
            numbers = np.arange(group * rows, (group + 1) * rows)
            labels = numbers * classes // (groups * rows)
            writer.write_table(pa.table({"id": numbers, "label": labels, "x": blobs}))
    return rm.open(path)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """490 MB in 100 classes, without the column that makes it so large."""
    path = tmp_path_factory.mktemp("sorted") / "a.parquet"
    return write_sorted(path, 4, 120_000, 100).select(["id", "label"])


def first(loader, steps=3):
    return ids(itertools.islice(loader, steps))


def classes_per_batch(loader):
    return np.mean([len(set(batch["label"])) for batch in itertools.islice(loader, 50)])


@silently
def test_sorted_parquet_in_large_row_groups_mixes_by_default(large):
    loader = large.batches(256, shuffle=True)
    assert loader.state_dict()["window"] == 256 << 20
    assert classes_per_batch(loader) >= 60
    # Version 1 has only a few pieces in a window of that size.
    with warnings.catch_warnings(action="ignore"):
        assert classes_per_batch(large.batches(256, shuffle=True, window="256MiB", order=1)) < 60
    assert len(large.chunks) == 32


def test_the_selected_columns_do_not_change_the_order(large):
    assert first(large.select(["id"]).batches(9, shuffle=True)) == first(
        large.batches(9, shuffle=True)
    )


@pytest.mark.parametrize("ranks", [(2, 9), (9, 2)], ids=str)
@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
def test_pieces_give_each_record_once_across_a_resume_and_the_next_epoch_is_fresh(large, ranks):
    data = large[:270_000]  # A little more than a window.

    def world(size):
        return [data.batches(10_000, shuffle=True, rank=r, world_size=size) for r in range(size)]

    before, after = world(ranks[0]), world(ranks[1])
    seen = [batch["id"] for loader in before for batch in itertools.islice(loader, 2)]
    for loader in after:
        loader.load_state_dict(before[0].state_dict())
        seen += [batch["id"] for batch in loader]
    assert np.array_equal(np.sort(np.concatenate(seen)), np.arange(len(data)))
    fresh = world(ranks[1])[0]
    fresh.set_epoch(1)
    assert first(after[0], 1) == first(fresh, 1)


@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
def test_a_state_resumes_under_a_memory_that_would_choose_other_chunks(large):
    data = large[:100_000]
    for saving, resuming in itertools.permutations([None, "64MiB"]):
        loader = data.batches(100, shuffle=True, memory=saving)
        batches = iter(loader)
        next(batches)
        resumed = data.batches(100, shuffle=True, memory=resuming)
        assert resumed.state_dict()["chunk_sizes"] != loader.state_dict()["chunk_sizes"]
        resumed.load_state_dict(loader.state_dict())
        assert first(resumed) == first(batches)


@silently
def test_data_that_fits_in_a_window_reaches_every_rank_evenly(tmp_path):
    data = write_sorted(tmp_path / "a.parquet", 8, 500, 8)
    for rank in range(2):
        counts = collections.Counter(
            ids(data.batches(50, shuffle=True, rank=rank, world_size=2), "label")
        )
        assert len(counts) == 8 and all(200 < count < 300 for count in counts.values())


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    data = rm.open(write_ids(tmp_path_factory.mktemp("ids"), [100] * 10))
    return [data[i : i + 10] for i in range(0, 1000, 10)]


def test_a_mixtures_batches_differ_in_their_sources_by_seed_epoch_and_step(sources):
    def sets(loader):
        return [frozenset(batch["_source"].tolist()) for batch in loader]

    mixture = rm.mix(sources)
    loader = mixture.batches(20, shuffle=True)
    epochs = sets(loader) + sets(loader) + sets(mixture.batches(20, shuffle=True, seed=1))
    assert len(set(epochs)) == len(epochs) == 150
    assert len(set(sets(mixture.batches(20, shuffle=True, order=1)))) == 5


def test_each_batch_of_a_mixture_follows_the_weights(sources):
    weights = np.array([50, 30, 15, 4, 1])
    loader = rm.mix(sources[:5], weights=weights.tolist(), total=6400).batches(64, shuffle=True)
    counts = np.array([np.bincount(batch["_source"], minlength=5) for batch in loader])
    assert counts.sum(axis=0).tolist() == (64 * weights).tolist()
    assert np.abs(counts - 0.64 * weights).max() < 3


def test_a_version_1_state_takes_its_run_on_in_version_1(sources):
    mixture = rm.mix(sources[:7])
    old = mixture.batches(4, shuffle=True, order=1)
    batches = iter(old)
    next(batches)
    resumed = mixture.batches(4, shuffle=True)
    assert resumed.state_dict()["version"] == 2
    resumed.load_state_dict(old.state_dict())
    assert ids(resumed) == ids(batches)
    assert ids(resumed) == ids(old)
    assert resumed.state_dict() == old.state_dict() and old.state_dict()["version"] == 1


def test_an_order_that_does_not_exist_or_fit_is_refused(sources):
    with pytest.raises(rm.Error, match="order"):
        sources[0].batches(4, order=3)
    with pytest.raises(rm.Error, match="order was 2 and is now 1"):
        sources[0].batches(4, order=1).load_state_dict(sources[0].batches(4).state_dict())


@pytest.mark.parametrize(
    "variables",
    [{"LOCAL_WORLD_SIZE": "4096"}, {"SLURM_TASKS_PER_NODE": "4096(x2)"}],
    ids=["torchrun", "slurm"],
)
def test_the_default_window_fits_a_ranks_share_of_the_machine(large, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.warns(rm.DataWarning, match="share of the machine's memory caps"):
        assert large.batches(8, shuffle=True).state_dict()["window"] < 256 << 20
