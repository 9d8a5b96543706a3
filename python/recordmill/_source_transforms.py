"""The `transforms` of a mixture: each runs on one data set's rows, before a batch is joined."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from recordmill import _core
from recordmill._batches import Presenter, as_tensors
from recordmill._errors import ArgumentError, Error
from recordmill._interleave import as_column, interleaved, type_of
from recordmill._loader_options import LoaderOptions
from recordmill._padding import Padder
from recordmill._pass import Transform
from recordmill._to_arrow import record_batch_of

Columns = dict[str, Any]


class Parts(NamedTuple):
    """A batch before it is joined."""

    by_source: dict[int, Columns]  # Of the data sets that have rows in it; one at least.
    common: Columns  # `_source` and, under last="pad", `_valid`.


class SourceTransforms:
    """A loader's transform from Parts to the batch that its options ask for. Thread-safe."""

    def __init__(
        self, transforms: Sequence[Transform | None], names: Sequence[str], options: LoaderOptions
    ) -> None:
        """`names` are the columns of all data sets together."""
        self._transforms = transforms
        self._output, self._padded = options.get("output", "numpy"), options.get("padded")
        self._afterwards = options.get("transform")
        self._present = Presenter("numpy", options.get("fill"))
        self._present.check_names(pa.schema([(name, pa.null()) for name in names]))
        if self._padded is not None and self._output == "arrow":
            raise ArgumentError('padded needs output="numpy" or "torch"')
        # Both are set by the first batch. Any batch will do, so threads may race for that.
        self._first: tuple[int, Columns] | None = None
        self._pad: Padder | None = None

    def split(self, batch: _core.Batch) -> Parts:
        count = len(self._transforms)
        common = batch.select(list(range(count, batch.width())))
        parts = {source: batch.part(source) for source in range(count)}
        # A batch may be empty, and still has to have its columns.
        wanted = [source for source, part in parts.items() if len(part)] or [0]
        return Parts({at: self._present(parts[at]) for at in wanted}, Presenter()(common))

    def __call__(self, parts: Parts, rng: "np.random.Generator") -> Any:
        # Spawning leaves `rng` as it is, and no source's draws depend on those of another.
        generators = rng.spawn(len(self._transforms))
        places = {at: np.flatnonzero(parts.common["_source"] == at) for at in parts.by_source}
        results = {
            at: self._transformed(at, rows, len(places[at]), generators[at])
            for at, rows in parts.by_source.items()
        }
        self._check_agreement(results)
        columns = {}
        for name in next(iter(results.values())):
            if name in parts.common:
                raise Error(f"the mixture adds the column {name!r}, so leave that out", "schema")
            pieces = [result[name] for result in results.values()]
            columns[name] = interleaved(pieces, list(places.values()))
        batch = self._finished(columns | parts.common)
        return batch if self._afterwards is None else self._afterwards(batch, rng)

    def _transformed(
        self, source: int, batch: Columns, rows: int, rng: "np.random.Generator"
    ) -> Columns:
        transform = self._transforms[source]
        result = batch if transform is None else transform(batch, rng)
        who = f"the transform of data set {source}"
        if not isinstance(result, Mapping):
            raise Error(f"{who} must give a dict of columns, not {type(result).__name__}", "schema")
        columns = {}
        for name, value in result.items():
            try:
                columns[name] = as_column(value)
            except TypeError as cause:
                raise Error(f"column {name!r} from {who} {cause}", "schema") from None
            if len(columns[name]) != rows:
                raise Error(
                    f"{who} was given {rows} rows, but gives {len(columns[name])} in column "
                    f"{name!r}; it must keep the rows, so filter() the data set instead",
                    "schema",
                )
        return columns

    def _check_agreement(self, results: dict[int, Columns]) -> None:
        """Within a batch in all, and from batch to batch in all but the sizes of axes."""

        def types(source: int, sizes: bool) -> tuple[int, Columns]:
            return source, {name: type_of(c, sizes) for name, c in results[source].items()}

        leader, *others = results
        for source in others:
            _require_same(types(leader, True), types(source, True))
        if self._first is None:
            self._first = types(leader, False)
        _require_same(self._first, types(leader, False))

    def _finished(self, columns: Columns) -> Any:
        if self._output == "arrow":
            # Transforms may list their columns in any order, and Arrow's schemas have one.
            return record_batch_of(dict(sorted(columns.items(), key=_arrow_order)))
        if self._padded is not None:
            self._pad = self._pad or Padder(self._padded, record_batch_of(columns).schema)
            columns = self._pad(columns)
        if self._output == "torch":
            return {name: as_tensors(name, column) for name, column in columns.items()}
        return columns


def _arrow_order(column: tuple[str, Any]) -> tuple[bool, str]:
    return column[0] in ("_source", "_valid"), column[0]


def _require_same(one: tuple[int, Columns], other: tuple[int, Columns]) -> None:
    """Each is the number of a data set, and the types of its columns."""
    for name in one[1] | other[1]:
        kinds = [types.get(name, "absent") for _, types in (one, other)]
        if kinds[0] != kinds[1]:
            raise Error(
                f"after the transforms, column {name!r} is {kinds[0]} in data set {one[0]} but "
                f"{kinds[1]} in data set {other[0]}; they must give the same columns, with the "
                "same dtypes and shapes",
                "schema",
            )
