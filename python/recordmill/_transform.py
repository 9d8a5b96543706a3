"""Runs a user's function on batches, ahead of the consumer and in order."""

import collections
import multiprocessing
import os
import pickle
import queue
import random
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection, wait
from typing import Any, TypeAlias

import numpy as np

from recordmill import _core
from recordmill._errors import Error

Transform: TypeAlias = Callable[[Any, np.random.Generator], Any]


def _apply(transform: Transform, batch: Any, entropy: list[int]) -> Any:
    return transform(batch, np.random.default_rng(entropy))


def _seed_globals(entropy: list[int]) -> None:
    """Each worker starts with a copy of the parent's generators, which would repeat its draws."""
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


class Transformer:
    """The threads, or worker processes, of one pass."""

    def __init__(self, transform: Transform, seed: int, threads: int | None, workers: int) -> None:
        self._transform = transform
        self._seed = seed
        self._width = workers or threads or min(len(os.sched_getaffinity(0)), 8)
        self._owner = os.getpid()
        self._workers = [_Worker(transform) for _ in range(workers)]
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._pool = ThreadPoolExecutor(self._width, "recordmill-transform")

    def __enter__(self) -> "Transformer":
        return self

    def __exit__(self, *_: object) -> None:
        if os.getpid() != self._owner:
            return
        self._pool.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.kill()

    def _run(self, batch: Any, entropy: list[int]) -> Any:
        if not self._workers:
            return _apply(self._transform, batch, entropy)
        worker = self._idle.get()
        try:
            return worker.run(batch, entropy)
        finally:
            self._idle.put(worker)

    def results(
        self, fetch: Callable[[], _core.Step | None], present: Callable[[_core.Batch], Any]
    ) -> Iterator[tuple[_core.Step, Any]]:
        """Each step with its result. A failure to read comes after the results before it."""
        pending: collections.deque[tuple[_core.Step, Future[Any]]] = collections.deque()
        failure = None
        while True:
            try:
                while failure is None and len(pending) < 2 * self._width and (step := fetch()):
                    entropy = [*divmod(self._seed, 2**32), step.epoch, step.position]
                    pending.append(
                        (step, self._pool.submit(self._run, present(step.take_batch()), entropy))
                    )
            except Error as error:
                failure = error
            if not pending:
                break
            done, future = pending.popleft()
            yield done, future.result()
        if failure is not None:
            raise failure
