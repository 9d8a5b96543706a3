"""Tensors, and PyTorch's DataLoader."""

import random

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import recordmill as rm
from helpers import ids, open_records, write_ids

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def test_tensors(tmp_path):
    ds = open_records(
        tmp_path / "x", [{"x": [1.0, 2.0], "t": [1], "gap": 1}, {"x": [3.0, 4.0], "t": [2, 3]}]
    )
    with pytest.raises(ValueError, match=r"'gap'.*`fill`"):
        ds.batches(2, output="torch")
    batch = next(iter(ds.batches(2, output="torch", fill=0)))
    assert torch.equal(batch["x"], torch.tensor([[1.0, 2.0], [3.0, 4.0]]))
    assert torch.equal(batch["t"].padded(0), torch.tensor([[1, 0], [2, 3]]))
    assert not batch["x"].untyped_storage().resizable()  # It borrows the batch's buffer.


def test_a_change_of_type_leaves_positions_exact():
    offsets, values = torch.tensor([0, 1, 2051]), torch.ones(2051)
    ragged = rm.Ragged(values, offsets).to(torch.float16)
    assert (ragged.values.dtype, ragged.lengths.tolist()) == (torch.float16, [1, 2050])
    sparse = rm.Sparse(torch.arange(2051), values, offsets, torch.arange(3), 4000).to(torch.float16)
    assert (sparse.values.dtype, sparse.indices.tolist()) == (torch.float16, list(range(2051)))
    assert ragged.to("meta").offsets.is_meta


@pytest.mark.parametrize(("start", "workers"), [("fork", 4), ("spawn", 2)])
def test_a_dataloader_delivers_each_record_once(tmp_path, start, workers):
    ds = rm.open(write_ids(tmp_path, [300, 300], "gzip"))[10:]
    running = iter(ds.batches(1))
    next(running)  # Its threads are alive during the fork.
    loader = DataLoader(ds, 16, shuffle=True, num_workers=workers, multiprocessing_context=start)
    assert sorted(ids(loader)) == list(range(10, 600))


def test_a_loader_refuses_to_repeat_itself_in_workers(tmp_path):
    loader = rm.open(write_ids(tmp_path, [9])).batches(2)
    assert ids(DataLoader(loader, batch_size=None)) == list(range(9))
    batches = iter(DataLoader(loader, batch_size=None, num_workers=2))
    with pytest.raises(rm.Error, match="workers=N"):
        next(batches)
    batches._shutdown_workers()  # The traceback would keep them until the process ends.


@pytest.mark.filterwarnings("error::recordmill.DataWarning")
def test_a_loader_warns_that_a_worker_advances_only_its_copy(tmp_path):
    loader = rm.open(write_ids(tmp_path, [9])).batches(2)
    batches = iter(DataLoader(loader, batch_size=None, num_workers=1))
    with pytest.raises(rm.DataWarning, match="stand still"):
        next(batches)
    batches._shutdown_workers()


def test_bfloat16_is_written_as_float32(tmp_path):
    with rm.Writer(tmp_path / "a") as writer:
        writer.write({"x": torch.tensor([1.5, -2], dtype=torch.bfloat16)})
    assert rm.open(tmp_path / "a")[0]["x"].tolist() == [1.5, -2]


def test_workers_do_not_repeat_the_draws_of_global_generators(tmp_path):
    def draw(batch, rng):
        return int(torch.randint(2**60, (1,))), np.random.randint(2**60), random.getrandbits(60)

    def draws(workers):
        loader = rm.open(write_ids(tmp_path, [6])).batches(1, transform=draw, workers=workers)
        return [number for _ in range(2) for numbers in loader for number in numbers]

    assert len(set(draws(2))) == 36 and draws(1) == draws(2)
