"""One loop over a loader."""

from collections.abc import Callable
from typing import Any, Protocol, Self

from recordmill import _core
from recordmill._lock import OwnerLock


class Steps(Protocol):
    """The results of a pass, by the number of their step."""

    def get(self, number: int) -> tuple[_core.Step, Any] | None:
        """None past the end. `number` is that of the last call, or the one after it."""

    def close(self) -> None: ...


class PlainSteps:
    """Batches as they were read."""

    def __init__(self, core: _core.Pass, present: Callable[[_core.Batch], Any]) -> None:
        self._core = core
        self._present = present

    def get(self, number: int) -> tuple[_core.Step, Any] | None:
        fetched = self._core.fetch(number)
        return None if fetched is None else (fetched[0], self._present(fetched[1]))

    def close(self) -> None:
        pass


class Pass:
    """An iterator over one epoch's batches, which threads may share.

    It is no generator, because an exception ends a generator, and the rest of the epoch would then
    be lost in silence. After Ctrl-C, or a warning that was raised as an exception, the next call
    goes on with the same batch. After an error, every later call raises that error.
    """

    def __init__(self, core: _core.Pass, steps: Steps) -> None:
        self._core = core
        self._steps = steps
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
            found = None if self._closed else self._fetch()
            _core.flush_warnings()
            if found is None:
                self._stop()
                raise StopIteration
            self._core.deliver(found[0])
            self._delivered += 1
            return found[1]

    def _fetch(self) -> tuple[_core.Step, Any] | None:
        try:
            return self._steps.get(self._delivered)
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
        if not self._closed:
            self._closed = True
            self._steps.close()
            self._core.stop()

    def __del__(self) -> None:
        self._stop()
