"""A loader's ranks follow the process group until its first batch. tests/peers has real groups."""

import pickle
import sys
from types import SimpleNamespace

import pytest

import recordmill as rm
from helpers import write_tfrecord

RECORDS = 48


@pytest.fixture
def ds(tmp_path):
    for shard in range(16):
        rows = [{"id": i, "tokens": [1] * (1 + i % 5)} for i in range(3 * shard, 3 * shard + 3)]
        write_tfrecord(tmp_path / f"{shard}.tfrecord", rows)
    return rm.open(tmp_path)


@pytest.fixture(params=["torch", "jax"])
def join(request, monkeypatch):
    """Makes this process one rank of a group."""

    def join_as(rank, size):
        if request.param == "torch":
            answers = {"is_available": True, "is_initialized": True}
            answers |= {"get_rank": rank, "get_world_size": size}
            module = SimpleNamespace(**{name: lambda v=v: v for name, v in answers.items()})
            monkeypatch.setitem(sys.modules, "torch.distributed", module)
        else:
            module = SimpleNamespace(process_index=lambda: rank, process_count=lambda: size)
            module.distributed = SimpleNamespace(is_initialized=lambda: True)
            monkeypatch.setitem(sys.modules, "jax", module)

    return join_as


def ids(batches):
    return [batch["id"].tolist() for batch in batches]


@pytest.mark.parametrize("size", [{"batch_size": 4}, {"max_tokens": 10, "length": "tokens"}])
def test_a_loader_follows_a_group_that_forms_before_its_first_batch(ds, join, size):
    loader = ds.batches(**size, shuffle=True)
    alone = len(loader)
    loader.set_epoch(2)
    started = iter(loader)
    join(1, 3)
    told = ds.batches(**size, shuffle=True, rank=1, world_size=3)
    told.set_epoch(2)
    assert (loader.rank, loader.world_size, loader.state_dict()) == (1, 3, told.state_dict())
    assert len(loader) == len(told) < alone
    assert ids(started) == ids(told)


@pytest.mark.parametrize("size", [{"batch_size": 4}, {"max_tokens": 10, "length": "tokens"}])
def test_a_state_that_is_loaded_before_the_group_resumes_on_the_group(ds, join, size):
    before = ds.batches(**size, shuffle=True, rank=0, world_size=2)
    next(iter(before))
    loader, told = (
        ds.batches(**size, shuffle=True),
        ds.batches(**size, shuffle=True, rank=2, world_size=3),
    )
    for each in (loader, told):
        each.load_state_dict(before.state_dict())
    copy = pickle.loads(pickle.dumps(loader))
    join(2, 3)
    left = told.steps_left()
    assert ids(loader) == ids(copy) == (expected := ids(told))
    assert left == len(expected)


def test_a_group_at_the_start_or_the_first_batch_settles_the_ranks(ds, join):
    early = ds.batches(4)
    join(1, 2)
    late = ds.batches(4)
    next(iter(early))
    join(0, 4)
    for loader in (early, late, pickle.loads(pickle.dumps(early))):
        assert (loader.rank, loader.world_size) == (1, 2)


def test_a_batch_before_the_group_is_warned_of_and_refused_in_a_copy(ds, join, monkeypatch):
    loader = ds.batches(4)
    next(iter(loader))
    join(1, 2)
    assert loader.world_size == 1
    with pytest.warns(rm.DataWarning, match="before the process group existed"):
        assert len(list(loader)) == 12
    sent = pickle.dumps(loader)
    monkeypatch.setattr("os.getpid", lambda: -1)
    with pytest.raises(rm.Error, match="each of the 2 ranks would read all records"):
        list(pickle.loads(sent))


def test_under_a_launcher_the_ranks_wait_for_its_group(ds, join, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    loader = pickle.loads(pickle.dumps(ds.batches(4)))
    assert "rank" not in repr(loader)
    for use in (len, lambda it: next(iter(it)), lambda it: it.rank):
        with pytest.raises(rm.Error, match="WORLD_SIZE is 2"):
            use(loader)
    join(1, 2)
    assert ids(loader)[0] == [24, 25, 26, 27]


@pytest.mark.parametrize("variable", ["SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE"])
def test_several_tasks_without_a_group_are_warned_of(ds, monkeypatch, variable, recwarn):
    monkeypatch.setenv(variable, "4")
    assert len(list(ds.batches(4, world_size=1))) == 12
    assert len(list(ds)) == RECORDS
    assert not recwarn
    with pytest.warns(rm.DataWarning, match=f"{variable} is 4"):
        assert len(list(ds.batches(4))) == 12


def test_a_spawned_worker_reads_for_the_rank_that_sent_it_the_loader(ds, join, monkeypatch):
    loader = ds.batches(4)
    join(1, 2)
    sent = pickle.dumps(loader)
    monkeypatch.undo()
    assert pickle.loads(sent).world_size == 1
    copy = pickle.loads(sent)
    worker = SimpleNamespace(get_worker_info=lambda: SimpleNamespace(num_workers=1, id=0))
    monkeypatch.setitem(sys.modules, "torch.utils.data", worker)
    assert (copy.rank, copy.world_size) == (1, 2)


def test_an_old_jax_is_no_group(ds, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", SimpleNamespace(distributed=SimpleNamespace()))
    assert len(list(ds.batches(4))) == 12


def test_a_pickle_of_the_release_opens(ds):
    loader = ds.batches(4, shuffle=True)
    next(iter(loader))

    class AsReleased:
        def __reduce__(self):
            options = {"shuffle": True, "rank": 0, "world_size": 1}
            return rm.Loader, (ds, 4, options), loader.state_dict()

    assert ids(pickle.loads(pickle.dumps(AsReleased()))) == ids(loader)[1:]


def test_forever_goes_on_after_the_last_batch_that_was_delivered(ds):
    loader, plain = ds.batches(5, shuffle=True), ds.batches(5, shuffle=True)
    taken = [next(batches) for n in (3, 7, 15) for batches in [loader.forever()] * n]
    assert ids(taken) == (ids(plain) + ids(plain) + ids(plain))[:25]
    with pytest.raises(rm.Error, match="no batch"):
        next(ds.batches(100, last="drop").forever())


def test_steps_are_counted_without_moving_the_loader(ds):
    loader = rm.mix([ds[:9], ds], total=30).batches(max_tokens=10, length="tokens", shuffle=True)
    counts = [loader.steps_in(epoch) for epoch in range(6)]
    assert counts == [len(list(loader)) for _ in range(6)]
    assert len(set(counts)) > 1
