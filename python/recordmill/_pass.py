"""One loop over a loader."""

import dataclasses
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from recordmill import _core
from recordmill._errors import ArgumentError
from recordmill._lock import OwnerLock


@dataclasses.dataclass
class Timers:
    """The times in `Loader.stats` that only Python can measure, in seconds."""

    wait: float = 0.0
    transform: float = 0.0


Transform: TypeAlias = Callable[[Any, "np.random.Generator"], Any]


class Stages(NamedTuple):
    """What happens to each batch ahead of the consumer."""

    transform: Transform | None
    finish: Callable[[Any], Any] | None  # Runs after it, and always in this process.
    workers: int
    timers: Timers


class Steps(Protocol):
    """The results of a pass, by the number of their step."""

    def get(self, number: int, /) -> tuple[_core.Step | None, Any] | None:
        """Returns step `number`, or None past the end. A call repeats a step or takes the next."""

    def close(self) -> None: ...


class PlainSteps:
    """The steps of a loader that has no transform."""

    def __init__(self, core: _core.Pass, present: Callable[[_core.Batch], Any]) -> None:
        self._core = core
        self._present = present

    def get(self, number: int) -> tuple[_core.Step, Any] | None:
        fetched = self._core.fetch(number)
        return None if fetched is None else (fetched[0], self._present(fetched[1]))

    def close(self) -> None:
        pass


class ColumnSteps:
    """PlainSteps for batches that need nothing but `maker`, with no Python code per step."""

    def __init__(self, core: _core.Pass, maker: object) -> None:
        self.get = functools.partial(core.fetch_columns, maker)

    def close(self) -> None:
        pass


class Pass:
    """An iterator over one epoch's batches, which threads may share.

    It is no generator, because an exception ends a generator, and the rest of the epoch would then
    be lost in silence. After Ctrl-C, or a warning that was raised as an exception, the next call
    goes on with the same batch. After an error, every later call raises that error.
    """

    def __init__(self, start: Callable[[], tuple[_core.Pass, Steps]], timers: Timers) -> None:
        """`start` is called when the first batch is asked for."""
        self._start = start
        self._started: tuple[_core.Pass, Steps] | None = None
        self._timers = timers
        self._lock = OwnerLock("loader's iterator")
        self._delivered = 0
        self._failure: Exception | None = None
        self._closed = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        with self._lock.usable():
            if self._failure is not None:
                raise self._failure.with_traceback(None)
            asked = time.perf_counter()
            found = None if self._closed else self._fetch()
            waited = time.perf_counter() - asked
            self._timers.wait += waited
            _core.flush_warnings()
            if found is None:
                self._stop()
                raise StopIteration
            assert self._started is not None
            self._started[0].deliver(found[0])
            self._delivered += 1
            return found[1]

    def _fetch(self) -> tuple[_core.Step | None, Any] | None:
        try:
            if self._started is None:
                self._started = self._start()
            return self._started[1].get(self._delivered)
        except Warning:
            raise
        except Exception as error:
            self._failure = error
            self._stop()
            raise

    def close(self) -> None:
        """Ends the pass early, and stops its threads and worker processes."""
        with self._lock.usable():
            self._stop()

    def _stop(self) -> None:
        was_closed, self._closed = self._closed, True
        if self._started is not None and not was_closed:
            core, steps = self._started
            steps.close()
            core.stop()

    def __del__(self) -> None:
        self._stop()


class Endless:
    """Chains passes without end. Like Pass it is no generator, so an error loses no batch."""

    def __init__(self, begin: Callable[[], Iterator[Any]]) -> None:
        self._begin = begin
        self._pass = begin()
        self._lock = OwnerLock("loader's iterator")

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        with self._lock.usable():
            for batch in self._pass:
                return batch
            self._pass = self._begin()
            for batch in self._pass:
                return batch
            raise ArgumentError("an epoch of this loader has no batch, so forever() would hang")
