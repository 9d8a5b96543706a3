"""One contestant's run, in a process of its own: `python -m harness.trial JOB.json`."""

import importlib
import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Timing:
    items: int
    cpu: float  # Seconds, of all threads and of child processes that have ended.
    wall: float
    own_cpu: float = 0.0  # Seconds of the thread that called the work.

    @property
    def per_cpu(self) -> float:
        return self.items / self.cpu

    @property
    def per_wall(self) -> float:
        return self.items / self.wall

    @property
    def consumer_share(self) -> float:
        """The calling thread's share of all CPU time, from 0 to 1."""
        return self.own_cpu / self.cpu


def _median(timings: list[Timing]) -> Timing:
    return Timing(
        timings[-1].items,
        statistics.median(timing.cpu for timing in timings),
        statistics.median(timing.wall for timing in timings),
        statistics.median(timing.own_cpu for timing in timings),
    )


@dataclass
class Result:
    timings: dict[str, Timing] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    values: Any = None
    peak_mb: float = 0.0

    def __getitem__(self, name: str) -> Timing:
        return self.timings[name]

    @property
    def timing(self) -> Timing:
        """The only one."""
        (only,) = self.timings.values()
        return only

    @staticmethod
    def load(path: Path) -> "Result":
        result = Result(**(saved := json.loads(path.read_text())))
        result.timings = {name: Timing(**timing) for name, timing in saved["timings"].items()}
        return result


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _time_once(work: Callable[[], int]) -> Timing:
    cpu_before = _cpu_seconds()
    own_before = time.thread_time()
    wall_before = time.perf_counter()
    items = work()
    wall = time.perf_counter() - wall_before
    own_cpu = time.thread_time() - own_before
    return Timing(int(items), _cpu_seconds() - cpu_before, wall, own_cpu)


def peak_mb() -> float:
    # Not getrusage(): its figure is inherited from the parent process.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


class Trial:
    """A contestant's first argument."""

    def __init__(self) -> None:
        self.result = Result()

    def time(
        self, work: Callable[[], int], name: str = "", *, warm_up: bool = True, repeats: int = 3
    ) -> Timing:
        """Keeps the medians of `repeats` calls. `work` returns how many items it handled."""
        if warm_up:
            work()
        timing = _median([_time_once(work) for _ in range(repeats)])
        self.result.timings[name] = timing
        self.result.peak_mb = peak_mb()
        return timing

    def take_turns(self, works: dict[str, Callable[[], int]], rounds: int = 7) -> None:
        """As `time` for each, but in turns, so that a machine whose speed drifts favours none."""
        timed = [
            {name: self.time(work, name, warm_up=first, repeats=1) for name, work in works.items()}
            for first in [True] + [False] * (rounds - 1)
        ]
        for name in works:
            self.result.timings[name] = _median([timings[name] for timings in timed])

    def note(self, **notes: Any) -> None:
        """Any other figures, as JSON values."""
        self.result.notes.update(notes)

    def delivered(self, values: Any) -> None:
        """A JSON summary of the data, for `Bench.same_values`."""
        self.result.values = values


def main(job_path: Path) -> None:
    job = json.loads(job_path.read_text())
    trial = Trial()
    getattr(importlib.import_module(job["module"]), job["function"])(trial, **job["arguments"])
    trial.result.peak_mb = trial.result.peak_mb or peak_mb()
    job_path.with_name("result.json").write_text(json.dumps(asdict(trial.result)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
