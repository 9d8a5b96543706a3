"""Data sets drawn from by weight."""

from collections.abc import Sequence
from typing import Any, Unpack

import pyarrow as pa

from recordmill import _core
from recordmill._arguments import optional_number, shares
from recordmill._dataset import Dataset
from recordmill._display import column_list
from recordmill._errors import ArgumentTypeError
from recordmill._loader import Loader
from recordmill._loader_options import LoaderOptions


class Mixture:
    """What `mix` gives. Its length is the number of records in an epoch."""

    def __init__(
        self, datasets: Sequence[Dataset], weights: Sequence[float] | None, total: int | None
    ) -> None:
        parts = None if isinstance(datasets, Dataset) else list(datasets)
        if parts is None or not all(isinstance(part, Dataset) for part in parts):
            raise ArgumentTypeError("mix takes a list of data sets from rm.open")
        listed = [] if weights is None else shares("weights", weights)
        self._arguments = parts, listed, total
        self._core = _core.mix(
            [part._core for part in parts], listed, optional_number("total", total)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Mixture, self._arguments

    def __len__(self) -> int:
        return self._core.size()

    def __repr__(self) -> str:
        return (
            f"<Mixture: {len(self)} rows per epoch of {column_list(self.schema.names)}, "
            f"from {len(self._arguments[0])} data sets>"
        )

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self._core.schema())

    def batches(self, batch_size: int | None = None, **options: Unpack[LoaderOptions]) -> Loader:
        """As Dataset.batches. The column `_source` says which data set a row is from."""
        return Loader(self, batch_size, options)


def mix(
    datasets: Sequence[Dataset], *, weights: Sequence[float] | None = None, total: int | None = None
) -> Mixture:
    """Mixes by `weights` (default: by size), `total` records an epoch (default: all of them)."""
    return Mixture(datasets, weights, total)
