"""`Dataset.map`: computing columns once, and keeping them."""

import bisect
import contextlib
import functools
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import pyarrow as pa
from tqdm import tqdm

from recordmill import _core
from recordmill._arguments import Path as PathArgument
from recordmill._arguments import flag, paths, whole_number
from recordmill._errors import ArgumentError, ArgumentTypeError, Error, warn
from recordmill._json import holds_dicts
from recordmill._map_cache import MapCache, Plan, common_schema, conformed
from recordmill._map_workers import run_in_workers
from recordmill._options import open_options
from recordmill._places import Chunk, Location
from recordmill._to_arrow import record_batch_of

Function = Callable[[dict[str, Any]], Mapping[str, Any]]

# Fewer rows than this are mapped quickly in any order.
_MANY_ROWS = 10_000


class Mappable(Protocol):
    """The part of `Dataset` that mapping uses."""

    @property
    def chunks(self) -> list[Chunk]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> dict[str, Any]: ...
    def locate(self, index: int) -> Location: ...
    def take(self, indices: Iterable[int]) -> Any: ...
    def select(self, columns: Iterable[str]) -> Self: ...
    def _view(self, core: _core.Dataset, method: Callable[..., Any], *args: Any) -> Self: ...
    @property
    def _core(self) -> _core.Dataset: ...


Data = TypeVar("Data", bound=Mappable)


def _as_table(result: Any, rows: int) -> pa.Table:
    if not isinstance(result, Mapping) or not result:
        given = "an empty one" if isinstance(result, Mapping) else f"a {type(result).__name__}"
        raise Error(f"the function must give a dict of columns, not {given}", "schema")
    columns = dict(result)
    # Dicts stay as they are: as structs, each would gain the keys of all others.
    as_json = [name for name, column in columns.items() if holds_dicts(column)]
    for name, column in columns.items():
        if isinstance(column, list) and name not in as_json:
            # A tokeniser's lists of ints go many times faster this way.
            with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
                columns[name] = pa.array(column)
    table = pa.table(record_batch_of(columns, as_json))
    if len(table) != rows:
        raise Error(
            f"the function gave {len(table)} rows for a batch of {rows}; it must give as many, so "
            "use filter() to drop rows",
            "schema",
        )
    return table


class _Mapper:
    """Applies the function to rows of the data, and fills the cache with the results."""

    def __init__(self, data: Mappable, function: Function, cache: MapCache) -> None:
        self._data = data
        self._function = function
        self._cache = cache

    def check(self, part: int) -> None:
        """Refuses the cache unless the function gives the first batch of this part again."""
        rows = self._cache.plan.rows_of(part)[: self._cache.plan.batch_size]
        stored, fresh = self._cache.read(part).slice(0, len(rows)), self._apply(rows)
        try:
            schema = common_schema([stored.schema, fresh.schema])
            # As text, since NaN does not equal itself.
            old, new = conformed(stored, schema), conformed(fresh, schema)
            other = [
                n for n in schema.names if repr(old[n].to_pylist()) != repr(new[n].to_pylist())
            ]
            difference = other and f"other values in {', '.join(map(repr, other))}"
        except Error:
            difference = "other columns or types"
        if difference:
            raise self._cache.refusal(
                f"for its first rows the function now gives {difference} (if the function is "
                "random, pass check=False)"
            )

    def fill(self, after_batch: Callable[[], None]) -> None:
        """Returns when every part is there, whoever has made it."""
        # First the parts that nobody is working on; then wait for the rest, whose owners may die.
        for wait, part in itertools.product((False, True), self._cache.plan.parts):
            with self._cache.claim(self._cache.path(part), wait) as mine:
                if mine:
                    self._make(part, after_batch)

    def _make(self, part: int, after_batch: Callable[[], None]) -> None:
        rows, size = self._cache.plan.rows_of(part), self._cache.plan.batch_size
        tables = []
        for start in range(0, max(len(rows), 1), size):
            tables.append(self._apply(rows[start : start + size]))
            after_batch()
        # A clash with the first part is better found now than after all the others.
        schemas = [table.schema for table in tables]
        if self._cache.path(0).exists():
            common_schema([self._cache.schema(0), *schemas])
        schema = common_schema(schemas)
        table = pa.concat_tables(conformed(table, schema) for table in tables)
        # With row groups that end where chunks do, loading a chunk reads no other rows.
        ends = self._chunk_ends
        inner = ends[bisect.bisect_right(ends, rows.start) : bisect.bisect_left(ends, rows.stop)]
        cuts = itertools.pairwise([rows.start, *inner, rows.stop])
        self._cache.write(part, table, [end - begin for begin, end in cuts])

    @functools.cached_property
    def _chunk_ends(self) -> list[int]:
        return list(itertools.accumulate(chunk.records for chunk in self._data.chunks))

    def _apply(self, rows: range) -> pa.Table:
        batch = self._data.take(rows)
        if any(len(column) != len(rows) for column in batch.values()):
            for row in rows:
                self._data[row]  # Raises for the row that was skipped, which would have no result.
        try:
            result = self._function(batch)
        except Exception as failure:
            raise self._blame(rows, failure) from failure
        try:
            return _as_table(result, len(rows))
        except Error as error:
            raise Error(f"{_span(rows)}: {error}", error.kind) from error.__cause__

    def _blame(self, rows: range, failure: Exception) -> Error:
        """Halves the batch until it finds a row that fails alone in the same way."""

        def fails(some: range) -> bool:
            try:
                self._function(self._data.take(some))
            except Exception as again:
                return type(again) is type(failure)
            return False

        cause = f"the function raised {type(failure).__name__}: {failure}"
        suspects = rows
        while len(suspects) > 1:
            halves = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
            suspects = next(filter(fails, halves), range(0))
        if not suspects:
            return Error(f"{_span(rows)}: {cause}")
        at = self._data.locate(suspects[0])
        place = (
            f"{at.file}: byte {at.offset}, record {at.record} (row {suspects[0]} of the data set)"
        )
        return Error(f"{place}: {cause}", "invalid_argument", at.file, at.offset, at.record)


def _span(rows: range) -> str:
    return f"rows {rows[0]} to {rows[-1]}" if rows else "an empty batch"


def _warn_of_random_order(data: Mappable) -> None:
    """Warns if the first rows jump backwards in the files, as half do in a random order."""
    if len(data) < _MANY_ROWS:
        return
    places = [(at.file, at.record) for at in map(data.locate, range(64))]
    if sum(later < earlier for earlier, later in itertools.pairwise(places)) >= 16:
        warn(
            "map() reads these rows in a random order, which is many times slower on compressed "
            "and Parquet files. Call map() first, and take the subset of its result"
        )


def _fill(mapper: _Mapper, cache: MapCache, workers: int) -> None:
    def rows_done() -> int:
        return sum(len(cache.plan.rows_of(part)) for part in cache.finished_parts())

    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    shown = on_terminal or "ipykernel" in sys.modules
    bar = tqdm(
        desc="mapping", total=cache.plan.rows, initial=rows_done(), unit=" rows", disable=not shown
    )
    listed = 0.0

    def show() -> None:
        """Counts the parts in the folder, so that the work of other ranks shows too."""
        nonlocal listed
        if shown and time.monotonic() > listed + 0.5:
            bar.update(rows_done() - bar.n)
            listed = time.monotonic()

    with bar:
        if workers:
            run_in_workers(mapper.fill, workers, show)
        else:
            mapper.fill(show)
        bar.update(cache.plan.rows - bar.n)
    cache.complete()


def _open_cache(data: Mappable, folder: Path, batch_size: int) -> MapCache:
    return MapCache(folder, Plan.make(data._core.fingerprint(), len(data), batch_size))


def _with_cache(data: Data, folder: Path) -> Data:
    """Adds the cached columns. The result pickles as this call, and so without the function."""
    if not MapCache.is_begun(folder) or not (cache := _open_cache(data, folder, 1)).is_complete():
        raise Error(f"{folder}: the cache of map() is gone or incomplete", "changed", str(folder))
    files = paths([cache.path(part) for part in cache.plan.parts])
    added = _core.open(files, open_options({"format": "parquet"}))
    return data._view(data._core.with_columns_of(added), _with_cache, folder)


def map_dataset(
    data: Data,
    function: Function,
    cache: PathArgument,
    columns: Iterable[str] | None,
    batch_size: int,
    workers: int,
    check: bool,
) -> Data:
    if not callable(function):
        raise ArgumentTypeError(f"map takes a function of a batch, not {function!r}")
    if not isinstance(cache, str | bytes | os.PathLike):
        raise ArgumentTypeError(f"cache is the folder that keeps the results, not {cache!r}")
    if "://" in os.fsdecode(cache) or not os.fspath(cache):
        raise ArgumentError(f"cache must be a folder on a local or shared disk, not {cache!r}")
    batch_size = whole_number("batch_size", batch_size, 1)
    workers = whole_number("workers", workers, 0, 1024)
    check = flag("check", check)
    given = data if columns is None else data.select(columns)
    folder = Path(os.fsdecode(cache)).absolute()
    try:
        stored = _open_cache(data, folder, batch_size)
        mapper = _Mapper(given, function, stored)
        if check and (finished := stored.finished_parts()):
            mapper.check(finished[0])
        if not stored.is_complete():
            _warn_of_random_order(given)
            _fill(mapper, stored, workers)
    except OSError as cause:
        if isinstance(cause, Error):
            raise
        raise Error(f"{folder}: cannot keep the cache here: {cause}", "io", str(folder)) from cause
    return _with_cache(data, folder)
