"""The trainer's methods that change when its `train_dataset` is a loader."""

import math
from pathlib import Path
from typing import Any

from transformers.trainer_utils import get_last_checkpoint

from recordmill._errors import ArgumentError
from recordmill._loader import Loader
from recordmill.hf._feeds import Feed, Filler
from recordmill.hf._run import Run
from recordmill.hf._setup import SetupMixin


class TrainingMixin(SetupMixin):
    _run: Run | None = None  # None unless the latest call of `train` had a loader.
    # The `global_step` and the loader's state at the time that an update's batches were taken.
    _before_update: tuple[int, dict[str, Any]] | None = None
    _on_filler = False

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        loader, self._run, self._before_update = self.train_dataset, None, None
        if isinstance(loader, Loader):
            self._check_loader(loader)
            if len(loader) == 0:
                raise ArgumentError("an epoch of the train_dataset has no batch")
            self._run = Run(loader, self.args.gradient_accumulation_steps, loader.epoch)
            checkpoint = resume_from_checkpoint
            if checkpoint is True:
                checkpoint = get_last_checkpoint(self.args.output_dir)  # With none, super() raises.
            if checkpoint:
                self._run.resume(Path(checkpoint), self.args.ignore_data_skip)
        return super().train(resume_from_checkpoint, *args, **kwargs)

    def get_train_dataloader(self) -> Any:
        if not isinstance(self.train_dataset, Loader):
            return super().get_train_dataloader()
        return Feed(self.train_dataset, self._model_inputs())

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        return dataloader if self._run else super().get_resumed_dataloader(dataloader, num_batches)

    def set_initial_training_values(self, args: Any, dataloader: Any) -> Any:
        if (run := self._run) is None:
            return super().set_initial_training_values(args, dataloader)
        epochs, max_updates = run.end(args.max_steps, args.num_train_epochs)
        steps, records = len(run.loader), len(run.loader._data)
        per_update = math.ceil(records / steps) * run.accumulation
        samples = (
            max_updates * per_update if args.max_steps > 0 else records * args.num_train_epochs
        )
        return epochs, run.updates(steps), records, samples, per_update, steps, max_updates

    def _init_training_state(self, *args: Any, **kwargs: Any) -> Any:
        derived = super()._init_training_state(*args, **kwargs)
        return (self._run.epoch, self._run.steps_done()) if self._run else derived

    def _run_epoch(self, **call: Any) -> Any:
        if (run := self._run) is not None:
            run.loader.set_epoch(run.first_epoch + call["epoch"])
            done = run.steps_done() if call["resume_from_checkpoint"] else 0
            steps = done + run.loader.steps_left()
            call["steps_trained_in_current_epoch"] = done
            call["steps_in_epoch"] = steps
            call["num_update_steps_per_epoch"] = run.updates(steps)
        return super()._run_epoch(**call)

    def get_batch_samples(self, *args: Any, **kwargs: Any) -> Any:
        if self._run is not None:
            self._before_update = self.state.global_step, self._run.loader.state_dict()
        return super().get_batch_samples(*args, **kwargs)

    def training_step(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        self._on_filler = isinstance(inputs, Filler)
        try:
            return super().training_step(model, inputs, *args, **kwargs)
        finally:
            self._on_filler = False

    def compute_loss(self, *args: Any, **kwargs: Any) -> Any:
        loss = super().compute_loss(*args, **kwargs)
        return loss * 0 if self._on_filler else loss

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        # Before the trainer's own state, whose presence marks a checkpoint as whole.
        if self._run is not None and self.args.should_save:
            step = self.state.global_step
            state = self._run.loader.state_dict()
            if self._before_update is not None and self._before_update[0] == step:
                state = self._before_update[1]  # Saved inside an update, as on SIGTERM.
            self._run.save(Path(self._get_output_dir(trial=trial), f"checkpoint-{step}"), state)
        super()._save_checkpoint(model, trial)
