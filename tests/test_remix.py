"""load_state_dict(state, remix=True): no source repeats or skips a record."""

import itertools
import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import ids, write_ids, write_jsonl
from token_files import numbered, write_megatron

pytestmark = pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
SIZES = [240, 61, 400, 150]
BASE = 1000  # Source n has the ids from n * BASE on.


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    shards = [[len(part) for part in np.array_split(range(size), 12)] for size in SIZES]
    return [rm.open(write_ids(folder / str(n), s, first=n * BASE)) for n, s in enumerate(shards)]


def run(mixture, state, steps, world_size=1, remix=True, batch_size=4, **options):
    """The batches of so many steps on all ranks, and the state after them."""
    ranks, states = [], []
    for rank in range(world_size):
        loader = mixture.batches(batch_size, rank=rank, world_size=world_size, threads=1, **options)
        if state is not None:
            loader.load_state_dict(state, remix=remix)
        ranks.append(list(itertools.islice(loader.forever(), steps)))
        states.append(json.loads(json.dumps(loader.state_dict())))
    assert all(other == states[0] for other in states)
    return [batch for step in zip(*ranks, strict=True) for batch in step], states[0]


def counts_of(seen, source):
    numbers = np.int64(seen)
    return np.bincount(numbers[numbers // BASE == source] % BASE, minlength=SIZES[source])


@pytest.mark.parametrize("seed", range(40))
def test_each_record_comes_equally_often_across_remixes_and_resumes(sources, seed):
    random = np.random.default_rng(seed)
    fixed = {"shuffle": seed % 4 > 0, "seed": seed}
    seen, state = [], None
    for _ in range(4):
        order = random.permutation(4)
        weights = random.integers(0, 5, 4) + np.eye(4)[0]
        total = int(random.choice([37, 300, 2000]))
        mixture = rm.mix([sources[n] for n in order], weights=weights, total=total)
        options = fixed | {"window": random.choice([None, "all", 900, 4000])}
        for remix in [True, False][: random.integers(1, 3)]:
            steps, world_size = int(random.integers(0, 25)), int(random.integers(1, 5))
            batches, state = run(mixture, state, steps, world_size, remix, **options)
            seen += ids(batches)

    # On one lane a source reads its passes strictly in turn. So once it has given a multiple of its
    # size, past all that were begun, every record must have come equally often.
    for source, size in enumerate(SIZES):
        counts = counts_of(seen, source)
        passes = 9000 // size + 2  # More than four epochs of any of those totals can have begun.
        missing = passes * size - int(counts.sum())
        alone = rm.mix([sources[source]], total=missing)
        batches, _ = run(alone, state, 1, batch_size=missing, **fixed)
        assert set(counts + counts_of(batches[0]["id"], source)) == {passes}


@pytest.mark.parametrize("window", [None, 900])
def test_no_record_repeats_while_its_source_has_others_left(sources, window):
    seen, state = [], None
    plan = [([0, 2], [1, 1], 2), ([2, 3, 0], [3, 1, 1], 3), ([0, 2], [1, 2], 4), ([2], [1], 1)]
    for chosen, weights, world_size in plan:
        mixture = rm.mix([sources[n] for n in chosen], weights=weights, total=500)
        batches, state = run(mixture, state, 14, world_size, shuffle=True, window=window)
        shares = np.bincount(ids(batches, "_source")) / len(ids(batches))
        assert shares == pytest.approx(np.divide(weights, sum(weights)), abs=0.04)
        seen += ids(batches)
    assert len(set(seen)) == len(seen) == 14 * 4 * 10
    assert counts_of(seen, 2).sum() > 340


def test_in_file_order_a_source_goes_on_and_a_new_one_starts(sources):
    batches, state = run(sources[0], None, 5)
    assert ids(batches) == list(range(20))
    batches, state = run(rm.mix([sources[1], sources[0]], weights=[1, 1]), state, 2)
    assert sorted(ids(batches)) == [20, 21, 22, 23, 1000, 1001, 1002, 1003]
    # The weight 0 pauses a source, but one that is left out is forgotten.
    _, state = run(rm.mix([sources[1], sources[2]], weights=[0, 1]), state, 3)
    batches, state = run(rm.mix(sources[:2], weights=[1, 1]), state, 1)
    assert sorted(ids(batches)) == [0, 1, 1004, 1005]


def test_equal_sources_match_in_order(sources):
    _, state = run(rm.mix([sources[0]] * 2, weights=[3, 1]), None, 4)
    (batch,), _ = run(rm.mix([sources[0]] * 3), state, 1, batch_size=3)
    assert batch["id"][np.argsort(batch["_source"])].tolist() == [12, 4, 0]


@pytest.mark.parametrize("world_size", [1, 3])
def test_a_remixed_run_resumes_exactly(sources, world_size):
    options = {"shuffle": True, "window": 2000}
    _, before = run(rm.mix(sources[:3]), None, 20, 2, **options)
    mixture = rm.mix(sources[1:], weights=[1, 2, 3], total=100)
    whole, _ = run(mixture, before, 60, world_size, **options)
    for stop in (0, 7, 25):
        first, state = run(mixture, before, stop, world_size, **options)
        rest, _ = run(mixture, state, 60 - stop, world_size, remix=False, **options)
        assert ids(first + rest) == ids(whole)


def test_a_new_epoch_of_the_new_total_begins(sources):
    _, state = run(rm.mix(sources[:2]), None, 3, shuffle=True)
    loader = rm.mix(sources[:3], total=50).batches(10, shuffle=True)
    loader.load_state_dict(state, remix=True)
    assert (loader.epoch, len(loader), loader.steps_left()) == (1, 5, 5)
    copy = pickle.loads(pickle.dumps(loader))
    first = ids(loader)
    assert (len(first), loader.epoch) == (50, 2)
    assert ids(copy) == first
    loader.set_epoch(1)
    assert ids(loader) == first
    with pytest.raises(rm.Error, match="remix in epoch 1"):
        loader.set_epoch(0)


def test_every_token_comes_once_across_remixes(tmp_path):
    lengths = np.random.default_rng(0).integers(1, 900, (3, 1500))
    documents = [numbered(row, first=1 + n * 10**6) for n, row in enumerate(lengths)]
    table = pa.table({"input_ids": pa.array(documents[2], pa.list_(pa.int32()))})
    pq.write_table(table, tmp_path / "c.parquet", data_page_size=1 << 16, use_dictionary=False)
    rows = ({"input_ids": document} for document in documents[1])
    paths = write_megatron(tmp_path / "a", documents[0]), write_jsonl(tmp_path / "b", rows, "zstd")
    packed = [
        rm.open(path).pack(256, method="best_fit") for path in (*paths, tmp_path / "c.parquet")
    ]

    batches, state = [], None
    options = {"shuffle": True, "batch_size": 32}
    for weights, world_size, window in (
        ([1, 1, 1], 2, "3MiB"),
        ([1, 5, 2], 3, None),
        ([4, 1, 3], 2, "1MiB"),
    ):
        more, state = run(
            rm.mix(packed, weights=weights), state, 15, world_size, window=window, **options
        )
        batches += more
    drawn = np.bincount(ids(batches, "_source"))
    for source, data in enumerate(packed):
        left = len(data) - int(drawn[source])
        batches += run(rm.mix([data], total=left), state, 1, shuffle=True, batch_size=left)[0]
    tokens = np.concatenate([batch["input_ids"][batch["segment_ids"] > 0] for batch in batches])
    expected = np.concatenate(
        [np.arange(row.sum()) + 1 + n * 10**6 for n, row in enumerate(lengths)]
    )
    assert np.array_equal(np.sort(tokens), expected)


def test_a_state_stays_small_over_many_remixes(sources):
    state = None
    for turn in range(30):
        mixture = rm.mix(sources[:2], weights=[1 + turn % 3, 2], total=10**6)
        _, state = run(mixture, state, 5, 1 + turn % 4, shuffle=True)
    assert len(json.dumps(state)) < 4000


def test_what_cannot_be_remixed_says_why(sources):
    def refused(match, loader, state, remix=True):
        with pytest.raises(rm.Error, match=match):
            loader.load_state_dict(state, remix=remix)

    old, new = rm.mix(sources[:2]), rm.mix(sources[1:])
    _, state = run(old, None, 2)
    refused("pass remix=True", new.batches(4), state, remix=False)
    refused("seed was 0 and is now 1", new.batches(4, seed=1), state)
    refused("only a mixture", sources[0].batches(4), state)
    refused("order version 2", new.batches(4), run(old, None, 2, order=1)[1])
    refused("order version 2", new.batches(4, order=1), state)
    refused("inside a pool", new.batches(4), run(old, None, 2, max_tokens=9000, length="id")[1])
    with pytest.warns(rm.DataWarning, match="keeps no source"):
        rm.mix(sources[2:]).batches(4).load_state_dict(state, remix=True)


def test_a_state_with_any_number_changed_raises_or_gives_rows(sources):
    def variants(value):
        if isinstance(value, dict | list):
            for key in value if isinstance(value, dict) else range(len(value)):
                for other in variants(value[key]):
                    changed = value.copy()
                    changed[key] = other
                    yield changed
        yield from (-1, 0, 7, 2**59, 2**63 - 1, "x", [])

    mixture = rm.mix(sources[:2], weights=[1, 1])
    _, state = run(mixture, run(sources[0], None, 3, shuffle=True)[1], 2, shuffle=True)
    outcomes = set()
    for changed, remix in itertools.product(variants(state), (False, True)):
        try:
            loader = mixture.batches(4, shuffle=True, threads=1)
            loader.load_state_dict(changed, remix=remix)
            outcomes.add(len(next(iter(loader))["id"]))
        except rm.Error as error:
            outcomes.add(error.kind)
    assert {4, "invalid_argument"} <= outcomes
