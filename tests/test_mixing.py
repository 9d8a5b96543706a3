"""Data sets drawn from by weight."""

import collections
import itertools
import random

import pytest

import recordmill as rm
from helpers import ids, open_records, write_ids

pytestmark = pytest.mark.filterwarnings("ignore:.*fewer than 4 a lane")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ids")
    return rm.open(write_ids(folder, [10] * 10, tokens=lambda i: [1] * (i % 7)))


def advance(mixture, size, state=None, steps=None, **options):
    """The ids that all ranks deliver up to the epoch's end or for some steps, and their state."""
    options = options or {"batch_size": 3}
    seen, states = [], []
    for rank in range(size):
        loader = mixture.batches(shuffle=True, rank=rank, world_size=size, **options)
        if state:
            loader.load_state_dict(state)
        seen += ids(itertools.islice(loader, steps))
        states.append(loader.state_dict())
    assert all(state == states[0] for state in states)
    return seen, states[0]


def test_every_rank_gets_the_mixtures_weights(data):
    mixture = rm.mix([data[:16], data[40:]], weights=[3, 1], total=320)
    for rank in range(8):
        batches = list(mixture.batches(8, shuffle=True, rank=rank, world_size=8))
        assert collections.Counter(ids(batches, "_source")) == {0: 30, 1: 10}
        assert all(((b["id"] >= 40) == b["_source"]).all() for b in batches)


def test_a_mixture_uses_up_a_source_before_it_repeats_one(data):
    loader = rm.mix([data[:10], data[10:]], weights=[1, 1], total=60).batches(7, shuffle=True)
    drawn = collections.Counter(i for _ in range(3) for i in ids(loader))
    assert drawn == {i: 9 if i < 10 else 1 for i in range(100)}
    assert sorted(ids(rm.mix([data[:13], data[13:50], data[50:]]).batches(9))) == list(range(100))


def test_a_mixture_resumes_on_another_world_size(data):
    mixture = rm.mix([data[:30], data[30:]], weights=[0.6, 0.4], total=150)

    def world(size):
        return [mixture.batches(4, shuffle=True, rank=r, world_size=size) for r in range(size)]

    before = world(3)
    seen = [i for loader in before for i in ids(itertools.islice(loader, 5))]
    for loader in world(2):
        loader.load_state_dict(before[0].state_dict())
        seen += ids(loader)
    assert sorted(seen) == sorted(i for loader in world(3) for i in ids(loader))
    with pytest.raises(rm.Error, match="weight"):
        rm.mix([data[:30], data[30:]], total=150).batches(4).load_state_dict(before[0].state_dict())


def test_mixed_schemas_are_matched_or_named(tmp_path):
    one = open_records(tmp_path / "a", [{"x": [1]}])
    many = open_records(tmp_path / "b", [{"x": [2, 3]}, {"x": []}])
    assert sorted(next(iter(rm.mix([one, many]).batches(3)))["x"].tolist()) == [[], [1], [2, 3]]
    with pytest.raises(rm.Error, match="'x' is int64 in data set 0 but float32 in data set 1"):
        rm.mix([one, open_records(tmp_path / "c", [{"x": 0.5}])])
    with pytest.raises(rm.Error, match="data set 1 has the column 'y'"):
        rm.mix([one, open_records(tmp_path / "d", [{"x": 1, "y": 1}])])


def test_by_default_each_epoch_has_each_record_once(data):
    mixture, state = rm.mix([data[:3], data[3:34], data[34:]]), None
    for size in (8, 8, 3, 64, 1, 7):
        seen, state = advance(mixture, size, state)
        assert sorted(seen) == list(range(100))
        assert [lanes for _, lanes in state["cuts"]] == []


@pytest.mark.parametrize("options", [{}, {"max_tokens": 12, "length": "tokens"}], ids=str)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("order", [{"order": 1}, {"order": 2}, {"window": 1500}], ids=str)
def test_sources_go_on_across_epochs_and_world_sizes(data, seed, options, order):
    options = (options or {"batch_size": 3}) | order
    # Four epochs use up the first source twice, and the second once.
    mixture, state, seen = rm.mix([data[:40], data[40:]], weights=[4, 3], total=35), None, []
    rng = random.Random(seed)
    while not state or state["epoch"] < 4:
        more, state = advance(mixture, rng.randint(1, 6), state, rng.choice([1, None]), **options)
        seen += more
    assert collections.Counter(seen) == {i: 2 if i < 40 else 1 for i in range(100)}


def test_a_small_share_does_not_round_away_on_many_ranks(data):
    seen, _ = advance(rm.mix([data[:90], data[90:]], weights=[99, 1], total=300), 16)
    assert sum(i >= 90 for i in seen) == 3
    with pytest.warns(rm.DataWarning, match="data set 1 is never drawn from"):
        rm.mix([data[:90], data[90:]], weights=[999, 1], total=300).batches(3)


def test_an_epoch_too_far_to_count_is_refused(data):
    loader = rm.mix([data, data], total=2**62).batches(2)
    loader.set_epoch(2)
    with pytest.raises(rm.Error, match="too large"):
        next(iter(loader))
