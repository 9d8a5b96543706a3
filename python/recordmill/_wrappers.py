"""Refuses the ways of wrapping a loader that would lose or repeat records.

A wrapper tells the loader nothing, so it is recognised by the frames that call `iter(loader)`.
Nothing here imports a framework.
"""

import sys
import traceback
from types import FrameType
from typing import Any

from recordmill._errors import ArgumentError, warn
from recordmill._ranks import Ranks, current_worker

USE_THE_ADAPTER = (
    "With Transformers, give the loader to recordmill.hf.Trainer as its train_dataset or "
    "eval_dataset; with a subclass such as TRL's SFTTrainer, write "
    "`class Mine(recordmill.hf.TrainerMixin, SFTTrainer)`"
)


def refuse_duplicates(ranks: Ranks) -> None:
    """In a DataLoader worker: raises unless the rank is this worker's alone."""
    worker = current_worker()
    if worker.num_workers == 1:
        return
    jobs, rest = divmod(ranks.world_size, worker.num_workers)
    if rest or worker.id not in (ranks.rank % worker.num_workers, ranks.rank // jobs):
        raise ArgumentError(
            f"each of the DataLoader's {worker.num_workers} workers would deliver every record of "
            "this loader. Loop over ds.batches(...) itself, which has threads of its own, and give "
            "it transform=... and workers=N for Python work; or give the data set to the DataLoader"
        )


def warn_of_copy() -> None:
    """Warns in a DataLoader worker that a loader which was made outside it is only a copy."""
    warn(
        "a DataLoader worker loops over a copy of this loader, so the loader's own epoch and "
        "state_dict() stand still, and without set_epoch() each epoch has the same order. "
        "Loop over ds.batches(...) itself, which has threads of its own"
    )


def _frames_in(module: str, innermost: FrameType) -> list[FrameType]:
    stack = traceback.walk_stack(innermost)
    return [frame for frame, _ in stack if frame.f_globals.get("__name__") == module]


def under_accelerate(caller: FrameType) -> bool:
    """Whether a DataLoader that Accelerate has prepared is asking for the batches."""
    return "accelerate" in sys.modules and bool(_frames_in("accelerate.data_loader", caller))


def refuse_second_split(loader: Any, caller: FrameType) -> None:
    """Under Accelerate: raises if the batches would be split among ranks, or batched, again."""
    processes = sys.modules["accelerate"].PartialState().num_processes
    if processes > 1 and loader.world_size > 1:
        raise ArgumentError(
            f"this loader gives each rank its share, and Accelerate would split that among "
            f"{processes} processes again, which loses records. {USE_THE_ADAPTER}. With Accelerate "
            "alone, loop over the loader itself, not over a prepared DataLoader"
        )
    for frame in _frames_in("transformers.trainer", caller):
        trainer: Any = frame.f_locals.get("self")
        collator = getattr(trainer, "data_collator", None)
        stock = getattr(collator, "__module__", "").startswith("transformers.")
        if stock and (loader is trainer.train_dataset or loader is trainer.eval_dataset):
            raise ArgumentError(
                f"transformers.Trainer would take each batch for one record. {USE_THE_ADAPTER}"
            )


def refuse_fixed_count(caller: FrameType) -> None:
    """For a loader whose epochs differ in steps: raises if Transformers drives it directly."""
    if caller.f_globals.get("__name__") == "transformers.trainer":
        raise ArgumentError(
            "under max_tokens the epochs differ in steps, and transformers.Trainer would cut the "
            f"longer ones short. {USE_THE_ADAPTER}"
        )
