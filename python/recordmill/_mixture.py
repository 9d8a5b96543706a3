"""Data sets drawn from by weight."""

import functools
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from recordmill import _core
from recordmill._arguments import optional_number, shares
from recordmill._dataset import Dataset
from recordmill._display import column_list
from recordmill._errors import ArgumentError, ArgumentTypeError
from recordmill._loader import Loader
from recordmill._loader_options import LoaderOptions
from recordmill._pass import Transform
from recordmill._source_transforms import Parts, SourceTransforms

Transforms = Sequence[Transform | None]


def _checked(transforms: Transforms | None, count: int) -> Transforms | None:
    """None if there is no function among them."""
    if transforms is None:
        return None
    if not isinstance(transforms, Sequence) or not all(
        transform is None or callable(transform) for transform in transforms
    ):
        raise ArgumentTypeError(
            "transforms is a list with None or a function of (batch, rng) for each data set"
        )
    if len(transforms) != count:
        raise ArgumentError(f"there are {len(transforms)} transforms for {count} data sets")
    return None if all(transform is None for transform in transforms) else list(transforms)


class Mixture:
    """What `mix` gives. Its length is the number of records in an epoch."""

    def __init__(
        self,
        datasets: Sequence[Dataset],
        weights: Sequence[float] | None,
        total: int | None,
        transforms: Transforms | None = None,
    ) -> None:
        parts = None if isinstance(datasets, Dataset) else list(datasets)
        if parts is None or not all(isinstance(part, Dataset) for part in parts):
            raise ArgumentTypeError("mix takes a list of data sets from rm.open")
        listed = [] if weights is None else shares("weights", weights)
        self._parts, self._transforms = parts, _checked(transforms, len(parts))
        self._arguments = parts, listed, total, self._transforms
        self._core = _core.mix(
            [part._core for part in parts],
            listed,
            optional_number("total", total),
            apart=self._transforms is not None,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Mixture, self._arguments

    def __len__(self) -> int:
        return self._core.size()

    def __repr__(self) -> str:
        columns = "transformed columns" if self._transforms else column_list(self.schema.names)
        return (
            f"<Mixture: {len(self)} rows per epoch of {columns}, from {len(self._parts)} data sets>"
        )

    @functools.cached_property
    def schema(self) -> pa.Schema:
        """With `transforms`, it is found by running them on each data set's first row."""
        joiner = self._joiner({"output": "arrow"})
        if joiner is None:
            return pa.schema(self._core.schema())
        rows = {at: part.take([0]) for at, part in enumerate(self._parts) if len(part)}
        sample = Parts(rows or {0: self._parts[0].take([])}, {"_source": np.array([*rows], int)})
        return joiner(sample, np.random.default_rng(0)).schema

    def _joiner(self, options: LoaderOptions) -> SourceTransforms | None:
        if self._transforms is None:
            return None
        names = dict.fromkeys(name for part in self._parts for name in part.schema.names)
        return SourceTransforms(self._transforms, list(names), options)

    def batches(self, batch_size: int | None = None, **options: Unpack[LoaderOptions]) -> Loader:
        """As Dataset.batches. The column `_source` says which data set a row is from."""
        return Loader(self, batch_size, options)


def mix(
    datasets: Sequence[Dataset],
    *,
    weights: Sequence[float] | None = None,
    total: int | None = None,
    transforms: Transforms | None = None,
) -> Mixture:
    """Mixes by `weights` (default: by size), `total` records an epoch (default: all of them).

    `transforms` has None or a function `transform(batch, rng)` for each data set. It gets that
    set's rows of a batch, and keeps them. The results have to agree in columns; the sets need not.
    """
    return Mixture(datasets, weights, total, transforms)
