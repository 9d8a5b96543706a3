"""Runs a user's function on batches, ahead of the consumer and in order."""

import atexit
import functools
import multiprocessing
import os
import pickle
import queue
import random
import signal
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np

from recordmill import _core
from recordmill._errors import Error
from recordmill._pass import Stages, Transform


def _apply(transform: Transform, batch: Any, entropy: list[int]) -> Any:
    try:
        return transform(batch, np.random.default_rng(entropy))
    except StopIteration as stop:
        raise RuntimeError("the transform raised StopIteration") from stop


def _seed_globals(entropy: list[int]) -> None:
    """Seeds the global generators. Forked workers would otherwise all repeat the parent's draws."""
    seed = int(np.random.SeedSequence(entropy).spawn(1)[0].generate_state(1, np.uint64)[0])
    random.seed(seed)
    np.random.seed(divmod(seed, 2**32))
    if (torch := sys.modules.get("torch")) is not None:
        torch.default_generator.manual_seed(seed)


def _portable(error: BaseException) -> BaseException:
    """The error with its traceback as a note, or a stand-in if it would not survive pickling."""
    trace = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(f"In a transform worker:\n{trace}")
    return error


def _serve(transform: Transform, pipe: Connection, parents_end: Connection) -> None:
    # With its own copy of the parent's end open, the worker would outlive a killed parent.
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if (torch := sys.modules.get("torch")) is not None:
        torch.set_num_threads(1)  # Its thread pool does not survive a fork.
    try:
        while True:
            batch, entropy = pickle.loads(pipe.recv_bytes())
            _seed_globals(entropy)
            try:
                reply = pickle.dumps((True, _apply(transform, batch, entropy)), protocol=5)
            except Exception as error:
                reply = pickle.dumps((False, _portable(error)))
            pipe.send_bytes(reply)
    except (EOFError, OSError):
        return


class _Worker:
    """A process with a pipe of its own, so that its death is seen at once."""

    def __init__(self, transform: Transform) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.Process(
            target=_serve, args=(transform, theirs, self._pipe), daemon=True
        )
        self._process.start()
        theirs.close()

    def run(self, batch: Any, entropy: list[int]) -> Any:
        try:
            self._pipe.send_bytes(pickle.dumps((batch, entropy), protocol=5))
            if self._pipe not in wait([self._pipe, self._process.sentinel]):
                raise EOFError
            reply = self._pipe.recv_bytes()
        except (EOFError, OSError):
            self._process.join(1)
            raise Error(
                f"transform worker {self._process.pid} died with exit code {self._process.exitcode}"
                " (-9 means that it was killed, often for lack of memory)",
                "io",
            ) from None
        succeeded, result = pickle.loads(reply)
        if not succeeded:
            raise result
        return result

    def kill(self) -> None:
        self._process.kill()
        self._process.join()


class _Pool:
    """The threads of one pass, and the worker processes that they hand their batches to."""

    def __init__(self, stages: Stages, width: int) -> None:
        self._stages = stages
        self._owner = os.getpid()
        self._workers = [
            _Worker(stages.transform) for _ in range(stages.workers) if stages.transform
        ]
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(width, "recordmill-transform")
        _pools.add(self)

    def submit(self, batch: Any, entropy: list[int]) -> Future[Any]:
        try:
            return self._threads.submit(self._run, batch, entropy)
        except RuntimeError:
            return self._run_here(batch, entropy)

    def _run_here(self, batch: Any, entropy: list[int]) -> Future[Any]:
        """Runs a task on this thread, since executors refuse tasks once the main thread ends."""
        if threading.current_thread().daemon:
            raise SystemExit  # Python will not wait for it, and this ends it without a message.
        done: Future[Any] = Future()
        try:
            done.set_result(self._run(batch, entropy))
        except Exception as error:
            done.set_exception(error)
        return done

    def _run(self, batch: Any, entropy: list[int]) -> Any:
        transform, finish, _, timers = self._stages
        if transform is not None:
            began = time.perf_counter()
            batch = self._transformed(transform, batch, entropy)
            spent = time.perf_counter() - began
            timers.transform += spent
        return batch if finish is None else finish(batch)

    def _transformed(self, transform: Transform, batch: Any, entropy: list[int]) -> Any:
        if not self._workers:
            return _apply(transform, batch, entropy)
        worker = self._idle.get()
        try:
            return worker.run(batch, entropy)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        if os.getpid() != self._owner:
            return
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.kill()


_pools: "weakref.WeakSet[_Pool]" = weakref.WeakSet()


@atexit.register
def _close_pools() -> None:
    """Runs before multiprocessing's own handler, whose SIGTERM a worker may be set to ignore."""
    for pool in list(_pools):
        pool.close()


class TransformedSteps:
    """The results of the transform, computed ahead of the consumer. The pool starts lazily."""

    def __init__(
        self,
        core: _core.Pass,
        present: Callable[[_core.Batch], Any],
        stages: Stages,
        seed: int,
        threads: int,
        memory: int | None,
    ) -> None:
        self._core = core
        self._present = present
        self._seed = seed
        self._width = stages.workers or threads
        self._memory = memory
        self._make_pool = functools.partial(_Pool, stages, self._width)
        self._pool: _Pool | None = None
        self._pending: dict[int, tuple[_core.Step, Future[Any]]] = {}  # By the step's number.
        self._submitted = 0
        self._failure: Error | None = None  # Of reading. It comes after the results before it.

    def get(self, number: int) -> tuple[_core.Step, Any] | None:
        self._pending.pop(number - 1, None)
        try:
            self._submit_up_to(number + 2 * self._width)
        except Error as error:
            self._failure = error
        if number in self._pending:
            step, future = self._pending[number]
            return step, future.result()
        if self._failure is not None:
            raise self._failure
        return None

    def _has_room(self) -> bool:
        """Whether to queue another batch. Those that wait may take a quarter of `memory`."""
        waiting = sum(step.bytes for step, _ in self._pending.values())
        return self._memory is None or waiting <= self._memory // 4

    def _submit_up_to(self, end: int) -> None:
        if self._pool is None:
            self._pool = self._make_pool()
        while self._failure is None and self._submitted < end and self._has_room():
            if (fetched := self._core.fetch(self._submitted)) is None:
                return
            step, batch = fetched
            entropy = [*divmod(self._seed, 2**32), step.epoch, step.position]
            self._pending[self._submitted] = step, self._pool.submit(self._present(batch), entropy)
            self._submitted += 1

    def close(self) -> None:
        self._pending.clear()
        if self._pool is not None:
            self._pool.close()
