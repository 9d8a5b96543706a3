"""Where a training run stands, and how many steps it has left.

Transformers derives both from `global_step` and one fixed length of an epoch. Neither holds when
the number of ranks changes, or under `max_tokens`, so here they come from the loader.
"""

import dataclasses
import json
import math
import sys
from pathlib import Path
from typing import Any

from recordmill._errors import ArgumentError
from recordmill._loader import Loader

STATE_FILE = "recordmill_state.json"


@dataclasses.dataclass
class Run:
    """One call of `train`. A step is one batch, and an update one step of the optimiser."""

    loader: Loader
    accumulation: int  # Steps per update.
    first_epoch: int  # The loader's epoch in the run's epoch 0.
    updates_before: int = 0  # Those of the checkpoint that the run goes on from.

    def resume(self, checkpoint: Path, ignore_data_skip: bool) -> None:
        trainer_state = json.loads((checkpoint / "trainer_state.json").read_text())
        self.updates_before = trainer_state["global_step"]
        if ignore_data_skip:
            self.first_epoch = 0
            self.loader.set_epoch(int(trainer_state["epoch"] or 0))
            return
        if not (checkpoint / STATE_FILE).exists():
            raise ArgumentError(
                f"{checkpoint} has no {STATE_FILE}, so it does not say which records were seen. "
                "To start its epoch again, set ignore_data_skip=True in the training arguments"
            )
        saved = json.loads((checkpoint / STATE_FILE).read_text())
        self.first_epoch = saved["first_epoch"]
        self.loader.load_state_dict(saved["loader"])

    def save(self, checkpoint: Path, loader_state: dict[str, Any]) -> None:
        checkpoint.mkdir(parents=True, exist_ok=True)
        saved = {"first_epoch": self.first_epoch, "loader": loader_state}
        (checkpoint / STATE_FILE).write_text(json.dumps(saved))

    @property
    def epoch(self) -> int:
        return self.loader.epoch - self.first_epoch

    def updates(self, steps: int) -> int:
        return -(-steps // self.accumulation)

    def steps_done(self) -> int:
        """Of the current epoch, as if on today's ranks, and rounded up to whole updates."""
        return self.updates(max(len(self.loader) - self.loader.steps_left(), 0)) * self.accumulation

    def end(self, max_updates: int, epochs: float) -> tuple[int, int]:
        """The epoch to stop before and the update to stop at. `max_updates` above 0 overrides."""
        if max_updates <= 0:
            max_updates = self.updates_before + sum(
                self._updates_in(epoch, min(epochs - epoch, 1))
                for epoch in range(self.epoch, math.ceil(epochs))
            )
            last = math.ceil(epochs)
        elif self.loader._steps_vary:
            last = sys.maxsize
        else:
            later = max_updates - self.updates_before - self.updates(self.loader.steps_left())
            last = self.epoch + 1 + math.ceil(max(later, 0) / self.updates(len(self.loader)))
        return last if max_updates > self.updates_before else self.epoch, max_updates

    def _updates_in(self, epoch: int, share: float) -> int:
        """Those that are still to come in the first `share` of that epoch."""
        whole = self.updates(self.loader.steps_in(self.first_epoch + epoch))
        left = self.updates(self.loader.steps_left()) if epoch == self.epoch else whole
        return max(left - (whole - math.ceil(share * whole)), 0)
