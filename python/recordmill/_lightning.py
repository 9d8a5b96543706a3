"""Keeps Lightning's count of batches in step with a loader.

Lightning reads `len(loader)` once, and ends every epoch, and validates, after that many batches.
The true count differs between epochs under `max_tokens`, and within an epoch that is resumed on
another number of ranks. Lightning offers a loader no way to say so. But it calls `set_epoch` before
each epoch, and the calling frame leads to its loop. The loop's counts are corrected there, and only
where they are wrong. Nothing here imports Lightning.
"""

import math
from types import FrameType
from typing import Any, Protocol


class _Loader(Protocol):
    @property
    def epoch(self) -> int: ...
    def __len__(self) -> int: ...
    def set_epoch(self, epoch: int) -> None: ...
    def steps_left(self) -> int: ...


def start_epoch(loader: _Loader, epoch: int, caller: FrameType | None) -> bool:
    """Does the work of `set_epoch` if its caller is a loop of Lightning. Says whether it is."""
    if caller is None or caller.f_code.co_name != "_set_sampler_epoch" or caller.f_back is None:
        return False
    loop: Any = caller.f_back.f_locals.get("self")
    loaders = getattr(getattr(loop, "_combined_loader", None), "flattened", [])
    place = next((i for i, other in enumerate(loaders) if other is loader), None)
    if place is None:
        return False
    if loop is loop.trainer.fit_loop:
        _start_training(loop, loader, place, epoch)
    else:
        loader.set_epoch(epoch)
        loop._max_batches[place] = _limited(len(loader), loop.trainer.limit_val_batches)
    return True


def _limited(steps: int, limit: float) -> int:
    """What `limit_train_batches` or its like leaves: a whole number is a count, a float a share."""
    return min(steps, limit) if isinstance(limit, int) else int(steps * limit)


def _start_training(loop: Any, loader: _Loader, place: int, epoch: int) -> None:
    progress = loop.epoch_loop.batch_progress
    # After a restart, Lightning goes on counting from the batches in the checkpoint.
    counted = progress.current.processed if loop.is_resuming and loop.epoch_loop.restarting else 0
    if counted and not progress.is_last_batch:
        steps = _steps_after_resume(loop, loader, place, epoch, counted)
    else:
        if loop.is_resuming:
            # The shorter of two loaders may have been saved inside this very epoch, which a run
            # that was never stopped would start again.
            loader.set_epoch(epoch + 1)
        loader.set_epoch(epoch)
        steps = loader.steps_left()
    _set_count(loop, place, _limited(steps, loop.trainer.limit_train_batches))
    if counted and progress.is_last_batch and loop.max_batches != math.inf:
        # Lightning tells a finished epoch by comparing the old count with the new one.
        shift = loop.max_batches - progress.current.ready
        for counter in ("ready", "started", "processed", "completed"):
            setattr(progress.current, counter, getattr(progress.current, counter) + shift)


def _steps_after_resume(loop: Any, loader: _Loader, place: int, epoch: int, counted: int) -> int:
    """The loader's steps in a Lightning epoch that is resumed midway. Its state stays as loaded."""
    combined = loop._combined_loader
    ran_out = len(combined.flattened) > 1 and (loader.epoch > epoch or len(loader) <= counted)
    if not ran_out:
        return counted + loader.steps_left()
    if combined._mode == "max_size":  # The other mode that gets here cycles a shorter loader.
        combined._iterator.iterators[place] = iter(())
    return counted


def _set_count(loop: Any, place: int, steps: int) -> None:
    combined, trainer = loop._combined_loader, loop.trainer
    if combined.limits[place] == steps:
        return
    combined.limits[place] = steps
    total = min(combined.limits) if combined._mode == "min_size" else max(combined.limits)
    if total == math.inf:
        return
    loop.max_batches = loop._data_fetcher.length = total
    if isinstance(trainer.val_check_interval, float):
        trainer.val_check_batch = max(1, int(total * trainer.val_check_interval))
