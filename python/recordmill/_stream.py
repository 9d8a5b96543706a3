"""Streams, which read rows in file order and need no index."""

import contextlib
import io
import numbers
import os
import select
from collections.abc import Callable
from typing import Any, BinaryIO, Unpack

import pyarrow as pa

from recordmill import _core
from recordmill._arguments import Source, flag, paths, whole_number
from recordmill._batches import Fill, Output, Presenter
from recordmill._errors import ArgumentTypeError, Damage
from recordmill._lock import OwnerLock
from recordmill._options import OpenOptions, open_options
from recordmill._places import make_metadata


class Stream:
    """An iterator of batches in file order. `recordmill.stream` makes one."""

    def __init__(self, core: _core.Stream, present: Presenter) -> None:
        self._core = core
        self._present = present
        self._lock = OwnerLock("stream")
        self._position = 0

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> Any:
        with self._lock.usable():
            batch = self._take(wait=True)
            if batch is None:
                raise StopIteration
            return batch

    def poll(self) -> Any:
        """Returns a batch of the rows that are available now, or None. It never blocks."""
        lock = self._lock.usable()
        if not lock.acquire(blocking=False):
            return None
        try:
            return self._take(wait=False)
        finally:
            lock.release()

    def _take(self, wait: bool) -> Any:
        """Returns the next batch or None. If it raises, the next call returns the same rows."""
        batch = self._core.fetch(self._position, wait)
        _core.flush_warnings()
        if batch is None:
            return None
        rows, columns = len(batch), self._present(batch)
        self._position += rows
        return columns

    def reset(self) -> None:
        """Starts again from the first row. Raises `Error` for a pipe."""
        with self._lock.usable():
            self._core.reset()
            self._position = 0
        _core.flush_warnings()

    @property
    def schema(self) -> pa.Schema | None:
        """The columns that are known so far. It waits as `metadata` does, and may be None."""
        with self._lock.usable():
            header = self._core.header()
        return None if header is None else pa.schema(header[0])

    @property
    def metadata(self) -> dict[str, Any] | None:
        """As `Dataset.metadata`, for what has been read so far.

        This waits for a file's header or first record, but uses up no row. It is None if
        `idle_timeout` passes first.
        """
        with self._lock.usable():
            header = self._core.header()
        return None if header is None else make_metadata(*header[1])

    @property
    def position(self) -> int:
        """The number of rows delivered so far."""
        return self._position

    @property
    def skipped(self) -> list[Damage]:
        """The damaged ranges that `on_error="skip"` has left out so far."""
        return [Damage(*fields) for fields in self._core.skipped()]


def _reader(file: Any) -> Callable[[int], bytes | None]:
    """Returns a function that reads from `file`, and returns None while a pipe is empty."""
    read: Callable[[int], bytes | None] = getattr(file, "read1", file.read)
    if not isinstance(file, io.BufferedReader | io.FileIO) or file.seekable():
        return read
    try:
        descriptor = file.fileno()
    except io.UnsupportedOperation:
        return read
    watch = select.poll()
    watch.register(descriptor, select.POLLIN)

    def read_ready(size: int) -> bytes | None:
        if watch.poll(0):
            return read(size)
        # Nothing new has come, but the file object may hold bytes that it read earlier.
        blocking = os.get_blocking(descriptor)
        os.set_blocking(descriptor, False)
        try:
            return read(size) or None
        finally:
            os.set_blocking(descriptor, blocking)

    return read_ready


def _rewinder(file: Any) -> Callable[[], None] | None:
    """Returns a function that moves `file` back to where it is now, or None if it cannot seek."""
    with contextlib.suppress(AttributeError, OSError):
        if file.seekable():
            start = file.tell()

            def rewind() -> None:
                file.seek(start)

            return rewind
    return None


def stream(
    source: Source | BinaryIO,
    *,
    batch_size: int = 1024,
    follow: bool = False,
    idle_timeout: float | None = None,
    output: Output = "numpy",
    fill: Fill = None,
    **options: Unpack[OpenOptions],
) -> Stream:
    """Returns an iterator of batches in file order. It needs no index, so it can read pipes.

        for batch in recordmill.stream("logs/events.tfrecord", follow=True, idle_timeout=60):
            print(batch["step"])

    Columns that `features` does not declare are typed by the records seen so far, so a later
    batch may have more columns or wider types.

    Args:
        source: Anything that `open` takes, a pipe, a binary file object, or "-" for standard input.
        batch_size: The most rows per batch.
        follow: Whether to wait for more rows at the end of the data, as `tail -f` does.
        idle_timeout: Ends the loop once no byte has arrived for this many seconds.
        output, fill: As in `Dataset.batches`.
        **options: As in `open`.
    """
    if "images" in options:
        raise ArgumentTypeError(
            "a stream has no seed or epoch, so it takes no image recipes; use "
            'open(...).batches(images=...), or give `features` a Feature(encoding="image", '
            "resize=(height, width))"
        )
    present = Presenter(output, fill)
    if not isinstance(idle_timeout, numbers.Real | None):
        raise ArgumentTypeError(f"idle_timeout is a number of seconds, not {idle_timeout!r}")
    sources = [] if hasattr(source, "read") else paths(source)
    settings = _core.StreamOptions(
        open_options(options, sources),
        whole_number("batch_size", batch_size, 1),
        flag("follow", follow),
        idle_timeout,
    )
    # A named temporary file keeps the real one in `file`.
    if isinstance(getattr(source, "file", source), io.TextIOBase):
        raise ArgumentTypeError("the file object must be binary: open it with 'rb'")
    if not hasattr(source, "read"):
        return Stream(_core.stream(sources, settings), present)
    name = getattr(source, "name", None)
    label = os.fsencode(name if isinstance(name, str) else "<file object>")
    return Stream(_core.stream_from(label, _reader(source), _rewinder(source), settings), present)
