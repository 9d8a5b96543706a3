"""Running one job in several forked processes."""

import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, wait

from recordmill._errors import Error

_TICK_SECONDS = 0.2

# It calls its argument often, which ends a worker whose parent has been killed.
Job = Callable[[Callable[[], None]], None]


def _work(job: Job, parent: int, report: Connection) -> None:
    def leave_if_orphaned() -> None:
        if os.getppid() != parent:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer.
    try:
        job(leave_if_orphaned)
        report.send(None)
    except Exception as failure:
        # An Error can be pickled, which need not hold for its cause.
        error = failure if isinstance(failure, Error) else Error(repr(failure), "io")
        error.add_note("In a worker process:\n" + traceback.format_exc())
        report.send(error)


def run_in_workers(job: Job, count: int, tick: Callable[[], None]) -> None:
    """Raises the first failure, once all workers have been stopped.

    The workers are forked, so the job need not be picklable.
    """
    context = multiprocessing.get_context("fork")
    running = {}
    try:
        for _ in range(count):
            reader, writer = context.Pipe(duplex=False)
            with writer:
                process = context.Process(target=_work, args=(job, os.getpid(), writer))
                process.start()
            running[reader] = process
        while running:
            ready = wait(list(running), _TICK_SECONDS)
            for reader in [reader for reader in running if reader in ready]:
                try:
                    failure = reader.recv()
                except EOFError:
                    running[reader].join()
                    status = running[reader].exitcode
                    failure = Error(f"a worker process ended with status {status}", "io")
                if failure is not None:
                    raise failure
                running.pop(reader).join()
                reader.close()
            tick()
    finally:
        for reader, process in running.items():
            process.kill()
            process.join()
            reader.close()
