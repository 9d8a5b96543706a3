"""The threads that answer the core's calls, and what becomes of them at a fork."""

# The first two take locks before a fork. They must have registered that before this module does,
# so that they take the locks after our wait for the calls under way, which may need them.
import concurrent.futures.thread  # noqa: F401
import contextlib
import logging  # noqa: F401
import os
import threading

from recordmill import _core
from recordmill._urls.client import Client

_MOST_THREADS = 128
_LONGEST_WAIT_TO_FORK = 10  # Seconds. By then a silent connection has timed out.


class _Workers:
    """Daemon threads, of which one more starts whenever the last idle one gets a call."""

    def __init__(self) -> None:
        self._wake_up = _core.start_answering_url_calls()
        self._default_client = Client({})
        self._changed = threading.Condition()  # Guards the three counts.
        self._threads = 0
        self._busy = 0
        self._forks_waiting = 0
        self._add_thread()

    def _add_thread(self) -> None:
        threading.Thread(target=self._run, name="recordmill-urls", daemon=True).start()
        self._threads += 1

    def _run(self) -> None:
        while True:
            os.eventfd_read(self._wake_up)
            with self._changed:
                self._changed.wait_for(lambda: self._forks_waiting == 0)
                self._busy += 1
                if self._busy == self._threads < _MOST_THREADS:
                    # No thread can start while Python exits. Those that exist do the work then.
                    with contextlib.suppress(RuntimeError):
                        self._add_thread()
            try:
                self._do(_core.take_url_work())
            finally:
                with self._changed:
                    self._busy -= 1
                    if self._forks_waiting:
                        self._changed.notify_all()

    def _do(self, work: object) -> None:
        """Any work but a call is a client that the core has finished with. It is dropped here."""
        if isinstance(work, _core.UrlCall) and not work.abandoned:
            (work.client or self._default_client).answer(work)

    def pause(self) -> None:
        """A call under way may hold a lock of OpenSSL or of an import, which a child would need."""
        with self._changed:
            self._forks_waiting += 1
            self._changed.wait_for(lambda: self._busy == 0, _LONGEST_WAIT_TO_FORK)

    def resume(self) -> None:
        with self._changed:
            self._forks_waiting -= 1
            self._changed.notify_all()


_workers: _Workers


def _start_in_child() -> None:
    global _workers
    Client.abandon_connections()
    _workers = _Workers()


def start() -> None:
    global _workers
    _workers = _Workers()
    os.register_at_fork(
        before=lambda: _workers.pause(),
        after_in_parent=lambda: _workers.resume(),
        after_in_child=_start_in_child,
    )
