"""Many files as one table."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Unpack, overload

import numpy as np
import pyarrow as pa

from recordmill import _core
from recordmill._arguments import (
    Path,
    Source,
    choice,
    flag,
    names,
    optional_number,
    paths,
    row_number,
    row_numbers,
    shares,
    text,
    whole_number,
)
from recordmill._batches import Fill, Maker, Output, Presenter
from recordmill._display import MOST_COLUMNS, column_list, html_table
from recordmill._errors import ArgumentError, ArgumentTypeError, Damage, Error
from recordmill._filter import rows_by_expression, rows_by_function
from recordmill._loader import Loader
from recordmill._loader_options import LoaderOptions
from recordmill._options import OpenOptions, open_options, storage
from recordmill._packing import ByColumn, by_column
from recordmill._places import Chunk, FoundRow, Location, found_row, make_location, make_metadata
from recordmill._statistics import QUANTILES, statistics_of

_MAKER = Maker()
_SCAN_ROWS = 1024
_SCAN_BYTES = 16 << 20
_READ_AT_ONCE = 64 << 20


class Dataset:
    """Rows by number, and loaders over them. Views copy no records.

    A data set pickles as the calls that made it, and survives a fork.
    """

    def __init__(self, core: _core.Dataset, recipe: Callable[[], "Dataset"]) -> None:
        self._core = core
        self._recipe = recipe

    def _view(
        self, core: _core.Dataset, method: Callable[..., "Dataset"], *args: Any, **kwargs: Any
    ) -> "Dataset":
        return Dataset(core, functools.partial(method, self, *args, **kwargs))

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._recipe, self._core.fingerprint())

    def __len__(self) -> int:
        return self._core.size()

    def __repr__(self) -> str:
        return f"<Dataset: {len(self)} rows of {column_list(self.schema.names)}>"

    def _repr_html_(self) -> str:
        """What a notebook shows: the first rows."""
        shown = self.schema.names[:MOST_COLUMNS]
        caption = f"{len(self):,} rows, {len(self.schema):,} columns"
        return html_table(shown, self.select(shown).__getitems__(range(min(len(self), 5))), caption)

    @functools.cached_property
    def schema(self) -> pa.Schema:
        return pa.schema(self._core.schema())

    @property
    def metadata(self) -> dict[str, Any]:
        """`format`, `payload`, `files`, and what the format adds."""
        return make_metadata(*self._core.metadata())

    @property
    def chunks(self) -> list[Chunk]:
        return [Chunk(*fields) for fields in self._core.chunks()]

    @property
    def skipped(self) -> list[Damage]:
        """What on_error="skip" has left out so far."""
        return [Damage(*fields) for fields in self._core.skipped()]

    def locate(self, index: int) -> Location:
        return make_location(self._core.locate(row_number(index, len(self))))

    def find(self, key: int | str | bytes) -> FoundRow:
        """The number of the first row with this `_key`, with the attributes of its `locate`."""
        if isinstance(key, str):
            key = key.encode(errors="surrogateescape")
        elif not isinstance(key, bytes):
            key = whole_number("a key", key, -(2**63), 2**64 - 1)
        row = self._core.find(key)
        return found_row(row, self.locate(row))

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...
    def __getitem__(self, index: int | slice) -> "dict[str, Any] | Dataset":
        if not isinstance(index, slice):
            if isinstance(index, list | str):
                raise ArgumentTypeError(
                    "[] takes a row's number or a slice; take() gives rows, and select() columns"
                )
            return self._core.get(row_number(index, self._core.size())).rows(_MAKER)[0]
        rows = range(len(self))[index]
        if rows.step != 1:
            return self.subset(np.arange(rows.start, rows.stop, rows.step))
        return self._view(
            self._core.slice(rows.start, rows.start + len(rows)), Dataset.__getitem__, index
        )

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        return self._core.take(row_numbers(indices, len(self))).rows(_MAKER)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self._scan(self._rows_that_fit(64)):
            yield from batch.rows(_MAKER)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # Through Arrow's interface an Error loses its type, so the first batches are read here.
        batches, first, size = self._arrow_batches(), [], 0
        while size < _READ_AT_ONCE and (batch := next(batches, None)) is not None:
            first.append(batch)
            size += batch.nbytes
        if size < _READ_AT_ONCE:
            return pa.Table.from_batches(first, self.schema).__arrow_c_stream__(requested_schema)
        reader = pa.RecordBatchReader.from_batches(self.schema, itertools.chain(first, batches))
        return reader.__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> Any:
        """All rows, in memory, as a pandas.DataFrame."""
        return pa.Table.from_batches(list(self._arrow_batches()), self.schema).to_pandas()

    def _arrow_batches(self) -> Iterator[pa.RecordBatch]:
        # Each batch costs as much to hand over as a thousand small rows do to decode.
        rows = max(_SCAN_ROWS, min(len(self) // 32, 32 * _SCAN_ROWS))
        return map(pa.record_batch, self._scan(self._rows_that_fit(rows)))

    def _rows_that_fit(self, most: int) -> int:
        """Judged by the first row, decoded: an episode of images can take a hundred megabytes."""
        first = self.take(range(min(len(self), 1)), output="arrow")
        return max(1, min(most, _SCAN_BYTES // max(int(first.nbytes), 1)))

    def _scan(self, batch_size: int) -> Iterator[_core.Batch]:
        return Loader(self, batch_size, {"rank": 0, "world_size": 1})._steps()

    def take(self, indices: Iterable[int], *, output: Output = "numpy", fill: Fill = None) -> Any:
        """Those rows, in that order, as one batch."""
        present = Presenter(output, fill)
        present.check_names(self.schema)
        return present(self._core.take(row_numbers(indices, len(self))))

    def batches(self, batch_size: int | None = None, **options: Unpack[LoaderOptions]) -> Loader:
        """A loader: each loop over it is the next epoch. docs/python.md has the options."""
        return Loader(self, batch_size, options)

    def _joiner(self, options: LoaderOptions) -> None:
        """Its batches come whole."""

    def select(self, columns: Iterable[str]) -> "Dataset":
        """Only these columns; the others are not decoded."""
        listed = names(columns)
        return self._view(self._core.select(listed), Dataset.select, listed)

    def head(self, n: int = 5) -> "Dataset":
        """The first `n` rows, or all if there are fewer."""
        return self[: whole_number("n", n)]

    def with_row_numbers(self) -> "Dataset":
        """With the int64 column `_row`: each row's number here. Later views keep these numbers."""
        return self._view(self._core.with_row_numbers(), Dataset.with_row_numbers)

    def subset(self, indices: Iterable[int]) -> "Dataset":
        rows = row_numbers(indices, len(self))
        return self._view(self._core.subset(rows), Dataset.subset, rows)

    def filter(self, expression: Any, columns: Iterable[str] | None = None) -> "Dataset":
        """The rows for which a pyarrow expression is true, or a function's mask.

        The function takes NumPy batches of `columns`, by default all. Either kind of filter reads
        its columns once, now.
        """
        if callable(expression):
            listed = self.schema.names if columns is None else names(columns)
            rows = rows_by_function(self._core, expression, listed)
        elif columns is not None:
            raise ArgumentError("`columns` is for a function; an expression names its own")
        else:
            rows = rows_by_expression(self._core, expression)
        kept = np.zeros(len(self), bool)
        kept[rows] = True
        return self._masked(np.packbits(kept))

    def _masked(self, bits: np.ndarray) -> "Dataset":
        """The rows whose bit is set. So a filter pickles as its result, and is not run again."""
        core = self._core.subset(np.flatnonzero(np.unpackbits(bits)))
        return self._view(core, Dataset._masked, bits)

    def statistics(
        self, columns: Iterable[str] | None = None, *, quantiles: Iterable[float] = QUANTILES
    ) -> dict[str, dict[str, Any]]:
        """By column: `count`, `mean`, `std`, `min`, `max`, `not_finite`, and quantiles as `q01`.

        Where the last axis is fixed, each figure but `count` is an array along it. It takes one
        pass and bounded memory. By default it covers all columns of numbers but images.
        """
        return statistics_of(self._core, None if columns is None else names(columns), quantiles)

    def map(
        self,
        function: Callable[[dict[str, Any]], Mapping[str, Any]],
        cache: Path,
        columns: Iterable[str] | None = None,
        batch_size: int = 1000,
        workers: int = 0,
        check: bool = True,
    ) -> "Dataset":
        """With the columns that `function(batch)` gives, computed once and kept in `cache`."""
        from recordmill._map import map_dataset

        return map_dataset(self, function, cache, columns, batch_size, workers, check)

    def pack(
        self,
        length: int,
        columns: str | Iterable[str] = "input_ids",
        method: Literal["concat", "best_fit"] = "concat",
        pad: ByColumn = 0,
        separator: ByColumn | None = None,
        overlap: int = 0,
        long: Literal["split", "truncate", "drop", "raise"] = "split",
    ) -> "Dataset":
        """Rows of `length` tokens, made of the documents in `columns`.

        They have `position_ids`, from 0 in each piece of a document, and `segment_ids`, from 1 with
        0 for padding. "concat" lays documents end to end and cuts; "best_fit" cuts none that fits,
        and treats longer ones as `long` says. `metadata["packing"]` counts what was cut or dropped.
        """
        listed = names(columns)
        pads = by_column("pad", pad, listed)
        separators = {} if separator is None else by_column("separator", separator, listed)
        core = self._core.pack(
            whole_number("length", length, 1),
            listed,
            choice("method", method, ("concat", "best_fit")),
            pads,
            separators,
            whole_number("overlap", overlap),
            choice("long", long, ("split", "truncate", "drop", "raise")),
        )
        return self._view(
            core, Dataset.pack, length, listed, method, pads, separators, overlap, long
        )

    def join(
        self,
        other: "Dataset",
        on: str | tuple[str, str] = "_key",
        *,
        missing: Literal["raise", "drop"] = "raise",
    ) -> "Dataset":
        """These rows, each with the columns of the row of `other` that has its key.

        `on` names the key column, or is a pair of its names here and in `other`.
        """
        keys = names(on)
        if not isinstance(other, Dataset) or len(keys) not in (1, 2):
            raise ArgumentTypeError("join takes a data set, and a column's name or a pair of them")
        drop = choice("missing", missing, ("raise", "drop")) == 1
        matches = np.frombuffer(self._core.matches(other._core, keys[0], keys[-1], drop), np.int64)
        # The view keeps them for its pickles, so they take the smallest type that holds -1 too.
        return self._joined(
            other, keys[0], keys[-1], matches.astype(np.min_scalar_type(-len(other) - 1))
        )

    def _joined(self, other: "Dataset", on: str, right_on: str, matches: np.ndarray) -> "Dataset":
        core = self._core.join_matched(other._core, on, right_on, matches.astype(np.int64))
        return self._view(core, Dataset._joined, other, on, right_on, matches)

    def unnest(
        self,
        prefix: str | Iterable[str],
        *,
        offsets: Mapping[str, Iterable[int]] | None = None,
        numbers: bool = False,
        goals: Iterable[str] = (),
        goal_within: int | None = None,
    ) -> "Dataset":
        """A row for each step of the lists under `prefix`; the other columns repeat.

        A column in `offsets` gains a leading axis of the steps at those distances, clamped at the
        episode's ends, and a mask `<column>_valid`.
        `numbers` adds `_episode`, `_step` and `_steps`.
        A column in `goals` gains `<column>_goal`: its item at a random later step, `_goal_step`, at
        most `goal_within` ahead. A loader draws that anew in each epoch.
        """
        prefixes = [prefix] if isinstance(prefix, str) else names(prefix)
        windows = {} if offsets is None else offsets
        if not isinstance(windows, Mapping) or not all(
            isinstance(name, str) and isinstance(steps, Iterable) for name, steps in windows.items()
        ):
            raise ArgumentTypeError(f"offsets maps columns to lists of steps, not {offsets!r}")
        listed = {
            name: [whole_number("an offset", step, -(2**31), 2**31 - 1) for step in steps]
            for name, steps in windows.items()
        }
        extras: dict[str, Any] = {
            "numbers": flag("numbers", numbers),
            "goals": names(goals),
            "goal_within": optional_number("goal_within", goal_within, 1),
        }
        core = self._core.unnest(prefixes, list(listed.items()), **extras)
        return self._view(core, Dataset.unnest, prefixes, offsets=listed, **extras)

    def random_split(
        self, fractions: Sequence[float], *, seed: int = 0, by: str | None = None
    ) -> list["Dataset"]:
        """Disjoint parts that cover the data. Rows that agree in the column `by` stay together."""
        listed = shares("fractions", fractions)
        cores = self._core.random_split(
            listed, whole_number("seed", seed, 0, 2**64 - 1), text("by", by)
        )
        return [self._view(core, _split_part, listed, seed, by, i) for i, core in enumerate(cores)]


def _split_part(
    data: Dataset, fractions: list[float], seed: int, by: str | None, part: int
) -> Dataset:
    return data.random_split(fractions, seed=seed, by=by)[part]


def _reopen(recipe: Callable[[], Dataset], fingerprint: int) -> Dataset:
    data = recipe()
    if data._core.fingerprint() != fingerprint:
        raise Error("the files have changed since this data set was pickled", "changed")
    return data


def _anchored(path: bytes) -> bytes:
    """The same place from any working folder. Unlike abspath, it keeps a `..` after a link."""
    return path if b"://" in path or os.path.isabs(path) else os.path.join(os.getcwdb(), path)


def open(source: Source, **options: Unpack[OpenOptions]) -> Dataset:
    """Opens a path, folder, glob, name@N, URL, or a list of them. The options: docs/python.md."""
    sources = paths(source)
    if (columns := options.get("columns")) is not None:
        options["columns"] = names(columns)
    core = _core.open(sources, open_options(options))
    if (index := options.get("index")) and not isinstance(index, bool):
        options["index"] = _anchored(paths(index)[0])
    # The caller may go on to change its dicts.
    kept: Any = {k: dict(v) if isinstance(v, Mapping) else v for k, v in options.items()}
    return Dataset(core, functools.partial(open, [_anchored(path) for path in sources], **kept))


def detect(path: Path, *, storage_options: Mapping[str, Any] | None = None) -> str | None:
    """The name of a file's format, told by its content, or None."""
    return _core.detect(paths(path)[0], storage(storage_options))
