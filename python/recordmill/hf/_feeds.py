"""What a trainer loops over in the place of a DataLoader."""

import functools
from collections.abc import Iterator
from typing import Any

import torch
from accelerate.data_loader import DataLoaderStateMixin
from accelerate.utils import recursively_apply

from recordmill._errors import ArgumentError
from recordmill._loader import Loader
from recordmill.hf._inputs import IGNORED, ModelInputs


class Filler(dict[str, Any]):
    """Inputs for a rank whose batch has no record, and which must still take part in the step."""


class Feed:
    """A loader's batches as a model's inputs."""

    def __init__(self, loader: Loader, to_inputs: ModelInputs) -> None:
        self.loader = loader
        self.dataset = loader._data  # Transformers takes the number of records from it.
        self.rows = 0  # The records in the latest inputs.
        self._to_inputs = to_inputs

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self.loader:
            inputs, self.rows = self._to_inputs(batch)
            yield inputs if self.rows else Filler(self._filler)

    @functools.cached_property
    def _filler(self) -> dict[str, Any]:
        """One real record, with labels that count for nothing where they are per token."""
        for batch in self.loader._one_by_one():
            inputs, rows = self._to_inputs(batch)
            if rows:
                if "labels" in inputs and inputs["labels"].ndim > 1:
                    labels = inputs["labels"]
                    inputs["labels"] = (
                        labels if labels.is_floating_point() else labels * 0 + IGNORED
                    )
                return inputs
        raise ArgumentError("no record of this loader can be read")


class EvaluationFeed(Feed, DataLoaderStateMixin):  # type: ignore[misc]
    """Also gathers the results of ranks whose batches differ in size, with each record once."""

    def __init__(self, loader: Loader, to_inputs: ModelInputs, accelerator: Any) -> None:
        super().__init__(loader, to_inputs)
        self.gradient_state = accelerator.gradient_state
        self._accelerator = accelerator
        self._rows_by_rank: list[int] = []  # Of the latest step.
        self.owners: list[int] = []  # For each record so far, the rank that it was gathered from.

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self.begin()
        steps = len(self)
        try:
            for step, inputs in enumerate(super().__iter__(), 1):
                self.end_of_dataloader = step == steps  # For `batch_eval_metrics`.
                rows = torch.tensor([self.rows], device=self._accelerator.device)
                self._rows_by_rank = self._accelerator.gather(rows).tolist()
                self.owners += [rank for rank, n in enumerate(self._rows_by_rank) for _ in range(n)]
                yield inputs
        finally:
            self.end()

    def gather(self, results: Any) -> Any:
        """Of each tensor, the first rows of every rank: as many as that rank has records."""
        return recursively_apply(self._gather_tensor, results)

    def _gather_tensor(self, tensor: Any) -> Any:
        most = max(self._rows_by_rank)
        own = torch.atleast_1d(tensor)[: self.rows]
        even = own.new_zeros((max(most, 1), *own.shape[1:]))
        even[: len(own)] = own
        parts = self._accelerator.gather(even).split(len(even))
        return torch.cat([part[:n] for part, n in zip(parts, self._rows_by_rank, strict=True)])
