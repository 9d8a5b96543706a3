"""Mixtures, which draw from several data sets by weight."""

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
    """Checks the argument `transforms`. Returns None if it holds no function."""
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
    """Several data sets that are read together by weight. `recordmill.mix` makes one.

    Its length is the number of records per epoch. It has no rows by number, only `batches`.
    """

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
        """The columns of a batch. With `transforms`, each is run on one row to find them."""
        transforms = self._transforms_for({"output": "arrow"})
        if transforms is None:
            return pa.schema(self._core.schema())
        rows = {at: part.take([0]) for at, part in enumerate(self._parts) if len(part)}
        sample = Parts(rows or {0: self._parts[0].take([])}, {"_source": np.array([*rows], int)})
        return transforms(sample, np.random.default_rng(0)).schema

    def _transforms_for(self, options: LoaderOptions) -> SourceTransforms | None:
        if self._transforms is None:
            return None
        names = dict.fromkeys(name for part in self._parts for name in part.schema.names)
        return SourceTransforms(self._transforms, list(names), options)

    def batches(self, batch_size: int | None = None, **options: Unpack[LoaderOptions]) -> Loader:
        """Returns a loader, with the options of `Dataset.batches`.

        Each batch has the extra column `_source`: the position of each row's data set in the mix.
        """
        return Loader(self, batch_size, options)


def mix(
    datasets: Sequence[Dataset],
    *,
    weights: Sequence[float] | None = None,
    total: int | None = None,
    transforms: Transforms | None = None,
) -> Mixture:
    """Returns a mixture, whose batches draw from several data sets by weight.

        loader = recordmill.mix([web, code], weights=[3, 1]).batches(32, shuffle=True)

    A data set that runs out starts again, and one that is not used up in an epoch continues in
    the next. The data sets must have the same columns, unless `transforms` makes them agree.

    Args:
        datasets: A list of data sets.
        weights: Each data set's relative share of the records. The default is its size.
        total: Records per epoch. The default is the sum of the sizes.
        transforms: For each data set, None or a function `transform(batch, rng)`. It receives
            that data set's rows of each batch, and returns a dict of columns with as many rows.
            The results of all data sets must agree in column names, types and shapes.
    """
    return Mixture(datasets, weights, total, transforms)
