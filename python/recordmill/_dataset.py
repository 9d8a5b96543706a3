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
    """A table whose rows are the records of one or more files. `recordmill.open` makes one.

    `ds[i]` is one row as a dict, `ds.take(rows)` is one batch, and `ds.batches(...)` is a loader
    for training. `ds[a:b]`, `select`, `filter`, `join` and the like return views: data sets that
    read from the same files and copy no records.

    A data set can be shared by threads and survives a fork. It pickles as the calls that made it.
    """

    def __init__(self, core: _core.Dataset, recipe: Callable[[], "Dataset"]) -> None:
        self._core = core
        self._recipe = recipe

    def _view(
        self, core: _core.Dataset, method: Callable[..., "Dataset"], *args: Any, **kwargs: Any
    ) -> "Dataset":
        """Wraps a view of this data set, which `method(self, *args, **kwargs)` would make again."""
        return Dataset(core, functools.partial(method, self, *args, **kwargs))

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._recipe, self._core.fingerprint())

    def __len__(self) -> int:
        return self._core.size()

    def __repr__(self) -> str:
        return f"<Dataset: {len(self)} rows of {column_list(self.schema.names)}>"

    def _repr_html_(self) -> str:
        """Returns the first rows as a table, for notebooks."""
        shown = self.schema.names[:MOST_COLUMNS]
        caption = f"{len(self):,} rows, {len(self.schema):,} columns"
        return html_table(shown, self.select(shown).__getitems__(range(min(len(self), 5))), caption)

    @functools.cached_property
    def schema(self) -> pa.Schema:
        """The names and types of the columns, as a `pyarrow.Schema`."""
        return pa.schema(self._core.schema())

    @property
    def metadata(self) -> dict[str, Any]:
        """A dict with the keys `format`, `payload` and `files`, and any that the format adds."""
        return make_metadata(*self._core.metadata())

    @property
    def chunks(self) -> list[Chunk]:
        """The runs of rows that are read and shuffled as units, with their places in the files."""
        return [Chunk(*fields) for fields in self._core.chunks()]

    @property
    def skipped(self) -> list[Damage]:
        """The damaged ranges that `on_error="skip"` has left out so far."""
        return [Damage(*fields) for fields in self._core.skipped()]

    def classes(self, column: str) -> list[str]:
        """Returns the class names that the files declare for a column, ordered by class number."""
        return self._core.classes(text("column", column))

    def locate(self, index: int) -> Location:
        """Returns the file, byte offset, size and chunk of the record behind row `index`."""
        return make_location(self._core.locate(row_number(index, len(self))))

    def find(self, key: int | str | bytes) -> FoundRow:
        """Returns the number of the first row whose `_key` column equals `key`.

        The result is an int that also has the attributes of `locate(row)`. Raises KeyError if no
        row has that key.
        """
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
                    "[] takes a row's number or a slice; use take() for rows, select() for columns"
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
        """Reads all rows into a `pandas.DataFrame`."""
        # What pandas noted in a file, such as its index, need not hold for a view of many files.
        return pa.table(self).to_pandas(ignore_metadata=True)

    def _arrow_batches(self) -> Iterator[pa.RecordBatch]:
        # Each batch costs as much to hand over as a thousand small rows do to decode.
        rows = max(_SCAN_ROWS, min(len(self) // 32, 32 * _SCAN_ROWS))
        return map(pa.record_batch, self._scan(self._rows_that_fit(rows)))

    def _rows_that_fit(self, most: int) -> int:
        """Returns how many rows to scan per batch, up to `most`, judging by the first row.

        A fixed count would not do, since one episode of images can take a hundred megabytes.
        """
        first = self.take(range(min(len(self), 1)), output="arrow")
        return max(1, min(most, _SCAN_BYTES // max(int(first.nbytes), 1)))

    def _scan(self, batch_size: int) -> Iterator[_core.Batch]:
        return Loader(self, batch_size, {"rank": 0, "world_size": 1})._steps()

    def take(self, indices: Iterable[int], *, output: Output = "numpy", fill: Fill = None) -> Any:
        """Returns the rows with these numbers, in this order, as one batch.

        Negative numbers count from the end. `output` and `fill` are as in `batches`.
        """
        present = Presenter(output, fill)
        present.check_names(self.schema)
        return present(self._core.take(row_numbers(indices, len(self))))

    def batches(self, batch_size: int | None = None, **options: Unpack[LoaderOptions]) -> Loader:
        """Returns a loader. Each loop over it delivers this rank's batches of the next epoch.

            loader = ds.batches(256, shuffle=True, seed=7)
            for epoch in range(10):
                for batch in loader:
                    train(batch["image"], batch["label"])

        A batch is a dict of columns. Numbers of a fixed shape come as an array with one row per
        record, lists of varying length as `Ragged`, and bytes or text as `Bytes`. Each record
        comes once per epoch, and all ranks take the same number of steps. To resume a run, see
        `Loader.state_dict`.

        Size of a batch:
            batch_size: Rows per batch on each rank. With `max_tokens` it is an optional cap.
            max_tokens: Groups rows of similar length, so that the number of rows times the
                longest row's length is at most this on each rank. Needs `length`.
            length: The column that gives a row's length: a list, text, bytes or a number.
            last: What to do with a final step that is not full. "keep" (the default) delivers it
                shorter, and "drop" leaves it out. "pad" fills it with repeated rows, and adds the
                boolean column `_valid` to every batch.

        Order:
            shuffle: Whether to shuffle, differently in each epoch. The default is file order.
            seed: Fixes the shuffle, and the random numbers of `transform`. The default is 0.
            window: Bytes of records that each rank shuffles at a time, as a number or as text
                such as "1GiB". The default is 256 MiB. "all" permutes all records at once.
            rank, world_size: This process's number, and the number of processes that share the
                data. By default they come from torch.distributed or jax.distributed.
            lanes: The number of shares into which an epoch is cut; by default the world size.
                Set it to get the same global sequence of records on any number of ranks.
            order: The version of the ordering rules. The default is 2; 1 is the first release's.

        Form of a batch:
            output: "numpy" (the default), "torch", or "arrow" for a `pyarrow.RecordBatch`.
            fill: Replaces absent values: one number for all numeric columns, or a dict by column.
                Without it, such columns are masked arrays, which "torch" cannot deliver.
            padded: The number to pad with, or a dict by column. Lists of numbers then come as
                arrays of shape (rows, longest), each with a boolean column `COLUMN_mask`.
            images: A dict of `ImageRecipe` by column. The images of such a column are decoded,
                cropped, resized, flipped and normalised on the loader's threads, into one array.
            transform: A function `transform(batch, rng)` whose result is delivered in place of
                the batch. It runs ahead of your loop, on threads. `rng` is a NumPy generator that
                is fixed by the seed, the epoch and the step.
            pin_memory: Whether to put tensors into pinned memory, if there is a CUDA device.

        Resources:
            threads: The number of threads that read and decode. The default is this process's
                share of the cores, up to 16. It never changes the order.
            workers: Runs `transform` in this many processes, in place of threads.
            memory: The most bytes that the loader holds, as a number or as text such as "1GiB".
                If that lowers the window it changes the order, and the loader warns.
        """
        return Loader(self, batch_size, options)

    def _transforms_for(self, options: LoaderOptions) -> None:
        """Returns None: only a mixture has a transform per source."""

    def select(self, columns: Iterable[str]) -> "Dataset":
        """Returns a view with only these columns, in this order. The others are never decoded.

        The name "a/b" selects the member `b` of the struct column `a`.
        """
        listed = names(columns)
        return self._view(self._core.select(listed), Dataset.select, listed)

    def head(self, n: int = 5) -> "Dataset":
        """Returns a view of the first `n` rows, or of all rows if there are fewer."""
        return self[: whole_number("n", n)]

    def with_row_numbers(self) -> "Dataset":
        """Returns a view that adds the int64 column `_row`, each row's number in this data set.

        Views of the result, such as subsets, keep these numbers.
        """
        return self._view(self._core.with_row_numbers(), Dataset.with_row_numbers)

    def subset(self, indices: Iterable[int]) -> "Dataset":
        """Returns a view of the rows with these numbers, in this order. Numbers may repeat."""
        rows = row_numbers(indices, len(self))
        return self._view(self._core.subset(rows), Dataset.subset, rows)

    def filter(self, expression: Any, columns: Iterable[str] | None = None) -> "Dataset":
        """Returns a view of the rows that pass a test. The test runs once, during this call.

        Args:
            expression: A pyarrow expression, such as `pyarrow.compute.field("label") > 0`; or a
                function that takes a NumPy batch and returns one boolean per row. A row whose
                answer is null or masked is left out.
            columns: The columns that a function receives; by default all.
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
        """Returns the rows whose bit is set. A filter pickles as this call, and so runs once."""
        core = self._core.subset(np.flatnonzero(np.unpackbits(bits)))
        return self._view(core, Dataset._masked, bits)

    def statistics(
        self, columns: Iterable[str] | None = None, *, quantiles: Iterable[float] = QUANTILES
    ) -> dict[str, dict[str, Any]]:
        """Returns a dict of summary figures per column, computed in one pass in bounded memory.

        The figures are `count`, `mean`, `std`, `min`, `max`, `not_finite`, and the quantiles under
        keys such as `q01`. Where a column's last axis has a fixed size, each figure except `count`
        is an array along that axis. Quantiles of many values are estimates.

        Args:
            columns: By default, all numeric columns except images.
            quantiles: Fractions from 0 to 1.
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
        """Returns a view with the columns that `function` computes. They are computed only once.

        Args:
            function: Takes a NumPy batch, and returns a dict of columns with as many rows. A
                returned column replaces an existing one of the same name.
            cache: The folder that keeps the results. A later call with this folder reuses them,
                or completes them if the run was interrupted.
            columns: The columns that the function receives; by default all.
            batch_size: Rows per call of the function.
            workers: Runs the function in this many forked processes.
            check: Whether to refuse an existing cache if the function now gives other results for
                the first batch. Turn it off for a function that is random.
        """
        from recordmill._map import map_dataset  # It imports tqdm and multiprocessing.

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
        """Returns a view whose rows are sequences of `length` tokens, packed from the documents.

        Each row also has `position_ids`, which count from 0 in each piece of a document, and
        `segment_ids`, which number the pieces from 1 and are 0 in padding. Other columns are left
        out. `metadata["packing"]` counts what was cut or dropped.

        Args:
            length: Tokens per row.
            columns: The list columns to pack. They must agree in length within each document.
            method: "concat" lays the documents end to end, and cuts them wherever a row is full.
                "best_fit" never cuts a document that fits in a row, and pads the rest.
            pad: The value to pad with, or a dict of them by column.
            separator: A token to add after each document, or a dict of them by column.
            overlap: Under "concat", the number of tokens that are repeated at each cut. Use 1 for
                labels that are shifted by one.
            long: What "best_fit" does with a document of more than `length` tokens.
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
        """Returns a view in which each row also has the columns of its match in `other`.

        Args:
            other: The data set in which to look up each row's key.
            on: The name of the key column, or a pair of its names here and in `other`.
            missing: Whether a row without a match raises an error or is dropped.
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
        """Returns a view with one row per step of each episode.

        Args:
            prefix: Names the list columns that hold the steps, such as "steps". The values of all
                other columns are repeated for each step.
            offsets: Maps a column to distances from the step, such as [-1, 0]. That column gains
                a leading axis with the values at those distances, clamped to the episode, and a
                mask `<column>_valid` that is false where they were clamped.
            numbers: Whether to add the columns `_episode`, `_step` and `_steps`.
            goals: Each of these columns gains `<column>_goal`: its value at a random later step,
                whose number is in `_goal_step`. A loader draws a new goal in each epoch.
            goal_within: The most steps that a goal may lie ahead.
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
        """Splits the rows at random into disjoint views, one per fraction.

        Args:
            fractions: Each part's share of the rows, such as [0.9, 0.1].
            seed: Fixes the split.
            by: A column whose equal values stay in one part, such as a user's id.
        """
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
    """Makes a path absolute. Unlike `abspath`, it keeps a `..` that may follow a symbolic link."""
    return path if b"://" in path or os.path.isabs(path) else os.path.join(os.getcwdb(), path)


def open(source: Source, **options: Unpack[OpenOptions]) -> Dataset:
    """Opens record files where they lie, and returns them as one data set.

        ds = recordmill.open("data/train-*.tfrecord.gz", columns=["image", "label"])

    The format and the compression are detected from the content. Files that have no index of
    their own are scanned once, and the index is kept for later calls.

    What to read:
        source: A file, a folder, a glob, a brace pattern such as "train-{000..127}.tar", "name@N"
            for N numbered shards, a URL, or a list of them.
        split: The split of a folder, such as "train", or for TFDS "train[:90%]".
        columns: Reads only these columns, in this order. "a/b" is the member `b` of a struct `a`.
        features: A dict from column name to `Feature`, to set types, shapes and defaults. For
            Examples and CNTK text it is the whole schema; elsewhere it overrides single columns.
        format: The format's name, for files whose content does not tell it.
        payload: How to decode each record. "raw" gives its bytes, in the column `record`.
        options: A dict of settings that are particular to the format.

    Damage:
        on_error: "raise" (the default) raises `Error` at a damaged record. "skip" leaves it out
            with a warning, and lists it in `Dataset.skipped`.
        max_errors: The most damaged ranges to skip. One more raises `Error`.
        missing_shards: "raise" (the default), or "skip" to read an incomplete set of shards.

    Storage:
        index: The folder in which to keep the index, or False to keep it in memory only. The
            default is $RECORDMILL_CACHE_DIR, or else ~/.cache/recordmill.
        storage_options: For s3:// and gs://, a dict with `endpoint_url`, `region` or `anonymous`.
            For any other URL, the options of its fsspec file system.
        cache: A local folder that keeps what is fetched from URLs, so that later epochs and other
            processes need not fetch it again.
        cache_size: The most that `cache` may hold, in bytes or as text such as "200GiB". The
            default is 80% of the disk space that is available to it.
        mmap: Whether to map the files into memory. If one shrinks meanwhile, the process dies.
        progress: Whether to show a bar while indexing. By default it shows on a terminal only.
    """
    sources = paths(source)
    if (columns := options.get("columns")) is not None:
        options["columns"] = names(columns)
    core = _core.open(sources, open_options(options, sources))
    if (index := options.get("index")) and not isinstance(index, bool):
        options["index"] = _anchored(paths(index)[0])
    if cache := options.get("cache"):
        options["cache"] = _anchored(paths(cache)[0])
    # The caller may go on to change its dicts.
    kept: Any = {k: dict(v) if isinstance(v, Mapping) else v for k, v in options.items()}
    return Dataset(core, functools.partial(open, [_anchored(path) for path in sources], **kept))


def detect(path: Path, *, storage_options: Mapping[str, Any] | None = None) -> str | None:
    """Returns the name of a file's format, as its content shows it, or None if none fits."""
    return _core.detect(paths(path)[0], storage(storage_options, paths(path)))
