"""Exactly once, equal steps and exact resume, through the whole product."""

import itertools
import json
import random

import pytest

import recordmill as rm
from helpers import ids, write_ids

pytestmark = pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
DEFAULTS = {"shuffle": True, "seed": 3, "window": 2000}


@pytest.fixture(scope="module", params=[None, "gzip"])
def data(request, tmp_path_factory):
    """129 records in 12 chunks."""
    sizes = [11, 0, 1, 30, 2, 17, 9, 9, 20, 5, 3, 21, 1]
    folder = tmp_path_factory.mktemp("ids")
    return rm.open(write_ids(folder, sizes, request.param, tokens=lambda i: [1] * (i * 7 % 23)))


@pytest.fixture(autouse=True, params=[1, 2], ids=["order1", "order2"])
def order(request, monkeypatch):
    """Every test here runs under both versions of the order."""
    monkeypatch.setitem(DEFAULTS, "order", request.param)


def world(data, size, batch_size, state=None, **options):
    options = DEFAULTS | options
    loaders = [data.batches(batch_size, rank=r, world_size=size, **options) for r in range(size)]
    for loader in loaders if state else ():
        loader.load_state_dict(json.loads(json.dumps(state)))
    return loaders


def run(loaders, steps=None):
    """The ids of each rank's batches, and the state that they agree on afterwards."""
    ranks = [[ids([batch]) for batch in itertools.islice(loader, steps)] for loader in loaders]
    states = [loader.state_dict() for loader in loaders]
    assert len({len(batches) for batches in ranks}) == 1
    assert all(state == states[0] for state in states)
    return ranks, states[0]


def flat(ranks):
    return [i for batches in ranks for batch in batches for i in batch]


@pytest.mark.parametrize("size", [0, 1, 2, 17, 129])
def test_each_record_comes_once_in_equal_steps(data, size):
    for ranks, batch_size, window in itertools.product([1, 3, 4], [1, 4], [2000, "all"]):
        loaders = world(data[:size], ranks, batch_size, window=window)
        got, state = run(loaders)
        assert sorted(flat(got)) == list(range(size))
        assert len(got[0]) == len(loaders[0]) == -(-size // (ranks * batch_size))
        assert state["epoch"] == 1
        assert batch_size == 1 or size < ranks or all(map(all, (map(len, b) for b in got)))


def test_drop_and_pad(data):
    dropped, _ = run(world(data, 4, 5, last="drop"))
    assert len(set(flat(dropped))) == len(flat(dropped)) == 120
    for size, batch_size in ((129, 4), (2, 3)):
        batches = [b for loader in world(data[:size], 4, batch_size, last="pad") for b in loader]
        assert {len(batch["id"]) for batch in batches} == {batch_size}
        assert sorted(i for b in batches for i in b["id"][b["_valid"]]) == list(range(size))


def test_threads_and_memory_never_change_the_order(data):
    orders = [run(world(data, 1, 7, threads=n))[0] for n in (1, 2, 5)]
    assert orders[0] == orders[1] == orders[2] != run(world(data, 1, 7, seed=4))[0]
    assert (
        run(world(data, 1, 7, window="all"))[0] == run(world(data, 1, 7, window="all", memory=1))[0]
    )


def test_fixed_lanes_give_one_sequence_on_any_hardware(data):
    whole = flat(run(world(data, 1, 12, lanes=4))[0])
    for size in (2, 3, 4):
        ranks, _ = run(world(data, size, 12 // size, lanes=4))
        assert [flat([batches]) for batches in ranks] == [whole[r::size] for r in range(size)]


@pytest.mark.parametrize("options", [{}, {"last": "pad"}, {"last": "drop"}, {"shuffle": False}])
def test_resuming_at_every_step_gives_the_same_batches(data, options):
    loaders = world(data, 2, 8, **options)
    first, second = run(loaders)[0], run(loaders)[0]
    assert (first != second) == options.get("shuffle", True)
    for stop in range(len(first[0]) + 1):
        resumed = world(data, 2, 8, run(world(data, 2, 8, **options), stop)[1], **options)
        if stop < len(first[0]):
            assert run(resumed)[0] == [batches[stop:] for batches in first]
        assert run(resumed)[0] == second


@pytest.mark.parametrize(
    "options",
    [{}, {"window": "all"}, {"window": None}, {"lanes": 5}, {"max_tokens": 60, "length": "tokens"}],
)
def test_repeated_changes_of_world_size_lose_and_repeat_nothing(data, options):
    rng = random.Random(1)
    for _ in range(6):
        seen, state = [], None
        while state is None or state["epoch"] == 0:
            got, state = run(world(data, rng.randint(1, 5), 3, state, **options), rng.randint(0, 4))
            seen += flat(got)
            assert len(json.dumps(state)) < 1024
        assert sorted(seen) == list(range(len(data)))


def test_the_next_epoch_follows_the_new_world_size(data):
    resumed = world(data, 2, 4, run(world(data, 3, 4), 2)[1])
    fresh = world(data, 2, 4)
    run(resumed), run(fresh)
    assert run(resumed) == run(fresh)


def test_token_batches_stay_under_their_budget(data):
    loaders = world(data, 3, None, max_tokens=50, length="tokens")
    steps = len(loaders[0])
    ranks = [list(loader) for loader in loaders]
    assert {len(batches) for batches in ranks} == {steps}
    assert all(batch["tokens"].padded(0).size <= 50 for batches in ranks for batch in batches)
    with pytest.raises(
        rm.Error, match=r"record \d+: 'tokens' has length 2\d here, over max_tokens"
    ):
        data.batches(max_tokens=20, length="tokens")


def test_token_batches_and_their_states_are_the_same_after_len(data):
    mixture = rm.mix([data[:50], data[50:]], total=30_000)  # Several pools.

    def epochs(counted):
        loader, steps = world(mixture, 3, None, max_tokens=900, length="tokens")[1], []
        for _ in range(2):
            assert not counted or len(loader) > 0
            steps += [(ids([batch]), loader.state_dict()) for batch in loader]
        return steps

    assert epochs(counted=True) == epochs(counted=False)


def test_what_trainers_do_to_a_loader(data):
    (loader,) = world(data, 1, 50)
    epoch = [ids([batch]) for batch in world(data, 1, 50)[0]]
    assert ids([next(iter(loader))]) == ids([next(iter(loader))]) == epoch[0]
    state = loader.state_dict()
    (resumed,) = world(data, 1, 50, state)
    resumed.set_epoch(0)
    iter(resumed)
    assert (len(resumed), resumed.state_dict()) == (3, state)
    batches = iter(resumed)
    assert [ids([next(batches)]), ids([next(batches)])] == epoch[1:]
    assert resumed.epoch == 1


def test_a_foreign_state_is_refused_by_name(data, tmp_path):
    state = run(world(data, 1, 4), 2)[1]
    for options, message in (
        ({"seed": 4}, "seed was 3 and is now 4"),
        ({"window": "all"}, "window"),
    ):
        with pytest.raises(rm.Error, match=message):
            world(data, 1, 4, state, **options)
    for other, message in (
        (data[1:], "129 records"),
        (data[::-1].subset([0] * 129), "fingerprint"),
    ):
        with pytest.raises(rm.Error, match=message):
            world(other, 1, 4, state)
    for broken in (
        {"a": 1},
        state | {"position": 129},
        state | {"cuts": [[0, 0]]},
        state | {"version": 3},
    ):
        with pytest.raises(rm.Error):
            world(data, 1, 4, broken)


def test_an_unfinished_loop_does_not_undo_set_epoch(data):
    loader = data.batches(10)
    batches = iter(loader)
    next(batches)
    loader.set_epoch(5)
    next(batches)
    assert (loader.epoch, loader.state_dict()["position"]) == (5, 0)


def test_parquet_files_of_one_shape_are_told_apart(tmp_path):
    paths = [tmp_path / f"{name}.parquet" for name in "ab"]
    for number, path in enumerate(paths):
        with rm.Writer(path, compression="none") as writer:
            writer.write_batch({"id": list(range(10 * number, 10 * number + 10))})
    state = rm.open(paths).batches(4).state_dict()
    with pytest.raises(rm.Error, match="their order"):
        rm.open(paths[::-1]).batches(4).load_state_dict(state)


def test_a_refusal_says_when_damage_may_be_the_difference(tmp_path):
    (path,) = write_ids(tmp_path, [9]).iterdir()
    state = rm.open(path).batches(4).state_dict()
    path.write_bytes(path.read_bytes().replace(b"id", b"XX", 1))
    with pytest.raises(rm.Error, match=r"had 9 records.*damage"):
        rm.open(path, on_error="skip").batches(4).load_state_dict(state)
