"""Writing files, row by row or batch by batch."""

import functools
import os
from collections.abc import Container, Iterator, Mapping
from typing import Any, Self

from recordmill import _core
from recordmill._arguments import Path, flag, optional_number, paths, text
from recordmill._dataset import Dataset
from recordmill._errors import ArgumentTypeError, Error, warn
from recordmill._lock import OwnerLock
from recordmill._options import format_options, storage
from recordmill._to_arrow import arrow_batches, value_as_batch

_DATASET_ROWS = 1024


class _JsonColumns:
    """The names of the columns whose Python values the format stores as JSON."""

    def __init__(self, writer: _core.Writer) -> None:
        self._writer = writer

    def __contains__(self, name: object) -> bool:
        # A name that UTF-8 cannot hold is refused later, with a better message.
        return self._writer.takes_json(str(name).encode(errors="replace").decode())


def _batches_of(data: Any, as_json: Container[str]) -> Iterator[Any]:
    """Yields what `write_batch` was given as Arrow batches: at least one, for its schema."""
    if isinstance(data, Dataset):
        yield data.take([], output="arrow")
        yield from data._scan(data._rows_that_fit(_DATASET_ROWS))
    else:
        yield from arrow_batches(data, as_json)


class Writer:
    """Writes rows to one file, or to a set of shards.

        with recordmill.Writer("train.tfrecord.gz") as writer:
            writer.write({"label": 3, "tokens": [7, 8, 9]})
            writer.write_batch({"label": [1, 2], "tokens": [[4], [5, 6]]})

    Readers see nothing until `flush` or `close`. Leaving a `with` block closes the writer, unless
    an exception is raised, which aborts it. A row or batch that the format cannot hold raises
    `Error` of kind "schema" and is left out whole; the writer stays usable. Threads may share it.

    Args:
        path: A file in an existing folder, or a URL.
        format: The format's name. By default the extension decides; with none it is "tfrecord".
        compression: Such as "gzip", "zstd" or "none". By default the extension decides, or else
            the format.
        options: A dict of the format's settings, which docs/writing.md lists.
        append: Whether to add to an existing file. By default it is replaced.
        shard_size: Maximum number of records per file. "train.parquet" then becomes
            "train-00000-of-00003.parquet" and so on.
        storage_options: As in `open`.
    """

    _open = False

    def __init__(
        self,
        path: Path,
        *,
        format: str | None = None,
        compression: str | None = None,
        options: Mapping[str, object] | None = None,
        append: bool = False,
        shard_size: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(path, str | bytes | os.PathLike):
            raise ArgumentTypeError(f"a writer takes one path, not {path!r}")
        settings = {
            key: ",".join(value) if isinstance(value, list | tuple) else value
            for key, value in (options or {}).items()
        }
        self._path = os.fsdecode(path)
        self._lock = OwnerLock("writer", reentrant=True)
        self._owner = os.getpid()
        self._core = _core.Writer(
            paths(path)[0],
            format=text("format", format),
            compression=text("compression", compression),
            options=format_options(settings),
            append=flag("append", append),
            shard_size=optional_number("shard_size", shard_size, 1),
            storage=storage(storage_options, paths(path)),
        )
        self._as_json = _JsonColumns(self._core)
        self._value_as_batch = functools.partial(value_as_batch, as_json=self._as_json)
        self._open = True

    @property
    def paths(self) -> list[str]:
        """The files that `flush` or `close` has published so far."""
        with self._lock.usable():
            return self._core.paths()

    def write(self, row: Mapping[str, Any] | bytes | bytearray | memoryview) -> None:
        """Writes one row, given as a dict of values, or one raw record, given as bytes.

        Values may be Python, NumPy or PyTorch ones. None stands for an absent value.
        """
        if isinstance(row, bytes | bytearray | memoryview):
            row = {"record": bytes(row)}
        elif not isinstance(row, Mapping):
            raise ArgumentTypeError(f"a row is a dict, or bytes, not a {type(row).__name__}")
        with self._lock.usable():
            try:
                self._core.write_row(dict(row), self._value_as_batch)
            except Error as error:
                raise self._placed(error) from error.__cause__

    def write_batch(self, batch: Any) -> None:
        """Writes many rows at once, which is faster than writing them one by one.

        `batch` is a dict of columns, an Arrow batch, table or stream, a pandas frame or a data set.
        """
        with self._lock.usable():
            for part in _batches_of(batch, self._as_json):
                self._core.write_batch(part)

    def flush(self) -> None:
        """Makes every record written so far visible to readers."""
        with self._lock.usable():
            self._core.flush()

    def close(self) -> None:
        """Writes all remaining records to disk, and gives the files their final names."""
        with self._lock.usable():
            self._open = False
            self._core.close()

    def abort(self) -> None:
        """Closes the writer, and drops the records written since the last `flush`."""
        with self._lock.usable():
            self._open = False
            self._core.abort()

    def _placed(self, error: Error) -> Error:
        """Adds the path and the record's number to an error about a value."""
        if error.kind != "schema" or error.path is not None:
            return error
        record = self._core.size()
        return Error(f"{self._path}: record {record}: {error}", "schema", self._path, None, record)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self.close()
        else:
            self.abort()

    def __del__(self) -> None:
        if self._open and self._owner == os.getpid():
            self.abort()
            warn(f"{self._path}: the writer was never closed, so unflushed records are dropped")
