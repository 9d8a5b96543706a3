"""What a loader has to know of PyTorch. Nothing here imports it."""

import os
import sys
from typing import Any

from recordmill._arguments import whole_number
from recordmill._errors import ArgumentError, warn


def resolve_ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if rank is None and world_size == 1:
        rank = 0
    if rank is None or world_size is None:
        group: Any = sys.modules.get("torch.distributed")
        if group is not None and group.is_available() and group.is_initialized():
            rank = group.get_rank() if rank is None else rank
            world_size = group.get_world_size() if world_size is None else world_size
        elif world_size is not None:
            whole_number("world_size", world_size, 1)
            raise ArgumentError(f"world_size={world_size} needs `rank` too")
        elif (launched := os.environ.get("WORLD_SIZE", "")) not in ("", "0", "1"):
            raise ArgumentError(
                f"WORLD_SIZE is {launched} but torch.distributed is not initialised, so every "
                "process would read all records; initialise it first, or give rank and world_size"
            )
        else:
            rank, world_size = rank or 0, 1
    return whole_number("rank", rank), whole_number("world_size", world_size, 1)


def current_worker() -> Any:
    """The DataLoader worker that this process is, or None."""
    data = sys.modules.get("torch.utils.data")
    return data.get_worker_info() if data is not None else None


def mark_iterable(loader_class: type) -> None:
    """Lets a DataLoader take the class for an IterableDataset."""
    if (data := sys.modules.get("torch.utils.data")) is not None:
        data.IterableDataset.register(loader_class)


def refuse_duplicates(rank: int, world_size: int) -> None:
    """Raises in a DataLoader worker, unless the rank is this worker's alone."""
    worker = current_worker()
    if worker is None or worker.num_workers == 1:
        return
    jobs, rest = divmod(world_size, worker.num_workers)
    if rest or worker.id not in (rank % worker.num_workers, rank // jobs):
        raise ArgumentError(
            f"each of the DataLoader's {worker.num_workers} workers would deliver every record of "
            "this loader. Loop over ds.batches(...) itself, which has threads of its own, and give "
            "it transform=... and workers=N for Python work; or give the data set to the DataLoader"
        )


def warn_of_copy() -> None:
    """For a loader that was made outside any DataLoader worker."""
    if current_worker() is not None:
        warn(
            "a DataLoader worker loops over a copy of this loader, so the loader's own epoch and "
            "state_dict() stand still, and without set_epoch() each epoch has the same order. "
            "Loop over ds.batches(...) itself, which has threads of its own"
        )
