"""A lock for objects that threads may share and that a fork may copy."""

import os
import threading
import weakref
from typing import Any

from recordmill._errors import ArgumentError


class OwnerLock:
    """Use it as `with lock.usable():`.

    A forked child has none of its parent's other threads. If one of them held the lock, the object
    is halfway through a call that will never end, so `usable` raises instead of waiting for ever.
    """

    def __init__(self, owner: str, reentrant: bool = False) -> None:
        self._owner = owner
        self._lock = threading.RLock() if reentrant else threading.Lock()
        self.orphaned = False
        _locks.add(self)

    def usable(self) -> Any:
        # The lock itself, since Ctrl-C cannot come between its __enter__ and the `with` block.
        if self.orphaned:
            raise ArgumentError(
                f"this process was forked while a thread was using the {self._owner}; "
                "make a new one here"
            )
        return self._lock

    def _after_fork(self) -> None:
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self.orphaned = True


_locks: "weakref.WeakSet[OwnerLock]" = weakref.WeakSet()


def _after_fork() -> None:
    for lock in _locks:
        lock._after_fork()


os.register_at_fork(after_in_child=_after_fork)
