"""Writing files, row by row or batch by batch."""

import functools
import os
from collections.abc import Mapping
from typing import Any, Self

from recordmill import _core
from recordmill._arguments import Path, flag, optional_number, paths, text
from recordmill._errors import ArgumentTypeError, Error, warn
from recordmill._lock import OwnerLock
from recordmill._options import format_options, storage
from recordmill._to_arrow import arrow_batches, value_as_batch


class Writer:
    """Writes one file or a set of shards, which appear at `flush()` or `close()`.

    Threads may share it. docs/writing.md has each format's options.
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
            storage=storage(storage_options),
        )
        self._as_json = self._core.takes_json()
        self._value_as_batch = functools.partial(value_as_batch, as_json=self._as_json)
        self._open = True

    @property
    def paths(self) -> list[str]:
        """The files that have been published."""
        with self._lock.usable():
            return self._core.paths()

    def write(self, row: Mapping[str, Any] | bytes | bytearray | memoryview) -> None:
        """One row, with None for an absent value; or one raw record."""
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
        """A dict of columns; an Arrow batch, table or stream; a pandas frame; or a data set."""
        with self._lock.usable():
            for part in arrow_batches(batch, self._as_json):
                self._core.write_batch(part)

    def flush(self) -> None:
        """Makes every record so far visible to readers."""
        with self._lock.usable():
            self._core.flush()

    def close(self) -> None:
        """Publishes everything."""
        with self._lock.usable():
            self._open = False
            self._core.close()

    def abort(self) -> None:
        """Drops the records since the last flush."""
        with self._lock.usable():
            self._open = False
            self._core.abort()

    def _placed(self, error: Error) -> Error:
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
