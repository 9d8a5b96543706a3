"""The trainer's methods that change when it evaluates or predicts on a loader."""

from typing import Any

import numpy as np
from accelerate.utils import recursively_apply

from recordmill._errors import ArgumentError
from recordmill._loader import Loader
from recordmill.hf._feeds import EvaluationFeed
from recordmill.hf._setup import SetupMixin


class EvaluationMixin(SetupMixin):
    _evaluated: EvaluationFeed | None = None  # While its loop runs.
    gather_function: Any

    def _evaluation_feed(self, loader: Loader) -> EvaluationFeed:
        self._check_loader(loader)
        return EvaluationFeed(loader._restarted(), self._model_inputs(), self.accelerator)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        data = self.eval_dataset if eval_dataset is None else eval_dataset
        data = self.eval_dataset[data] if isinstance(data, str) else data
        if isinstance(data, Loader):
            return self._evaluation_feed(data)
        return super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if not isinstance(test_dataset, Loader):
            return super().get_test_dataloader(test_dataset)
        options = test_dataset._options
        for name in ("shuffle", "max_tokens", "lanes"):
            if options.get(name):
                raise ArgumentError(
                    f"predictions come in the order of the rows, so their loader cannot have {name}"
                )
        if test_dataset.world_size > 1 and not self.args.eval_do_concat_batches:
            raise ArgumentError("to predict on several ranks, set eval_do_concat_batches=True")
        return self._evaluation_feed(test_dataset)

    def prediction_step(self, *args: Any, **kwargs: Any) -> Any:
        loss, logits, labels = super().prediction_step(*args, **kwargs)
        if self._evaluated is not None and loss is not None:
            loss = loss.expand(max(self._evaluated.rows, 1))  # So that it weighs by its records.
        return loss, logits, labels

    def evaluation_loop(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(dataloader, EvaluationFeed):
            return super().evaluation_loop(dataloader, *args, **kwargs)
        gather, averaged = self.gather_function, self.args.average_tokens_across_devices
        self._evaluated, self.gather_function = dataloader, dataloader.gather
        # Otherwise a rank's loss is scaled by its share of all ranks' tokens, and weighed twice.
        self.args.average_tokens_across_devices = False
        try:
            output = super().evaluation_loop(dataloader, *args, **kwargs)
        finally:
            self._evaluated, self.gather_function = None, gather
            self.args.average_tokens_across_devices = averaged
        output = output._replace(num_samples=len(dataloader.owners))
        if dataloader.loader.world_size == 1 or not self.args.eval_do_concat_batches:
            return output
        # Without shuffling, each rank reads one run of rows, and the runs follow in rank order.
        order = np.argsort(dataloader.owners, kind="stable")
        predictions, labels = recursively_apply(
            lambda rows: rows[order],
            (output.predictions, output.label_ids),
            test_type=lambda value: isinstance(value, np.ndarray),
        )
        return output._replace(predictions=predictions, label_ids=labels)
