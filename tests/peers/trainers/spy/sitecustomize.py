"""Loaded into every process of an example: notes each batch's ids, and kills it when told to."""

import os
import signal

import recordmill as rm
from ranks import note_step

_iterate = rm.Loader.__iter__
_delivered = 0


def _watched(loader):
    global _delivered
    for batch in _iterate(loader):
        if _delivered == int(os.environ["SPY_KILL_AFTER"]):
            os.kill(os.getpid(), signal.SIGKILL)
        _delivered += 1
        ids = batch["id"][batch["_valid"]] if "_valid" in batch else batch["id"]
        note_step(os.environ["SPY_FOLDER"], os.environ["SPY_RUN"], loader.rank, ids)
        yield batch


rm.Loader.__iter__ = _watched
