"""More threads

This is the shuffled TFRecord epoch again, with `threads` doubled from 1 up to the number of cores,
or 16 at most. Each shard is listed once per two cores, so that an epoch stays long enough to time.
The thread counts are timed in turns, and each figure is the median of five epochs in wall time.
"""

import os

from harness.bench import Bench
from harness.table import Cell, Goal, percent, times
from harness.trial import Trial
from suites.tfrecord import shuffled_epoch

MOST_THREADS = 16
TWO_THREADS_OVER_ONE = 1.7


def thread_counts(cores: int) -> list[int]:
    """The powers of two below the number of cores, and then that number."""
    most = min(cores, MOST_THREADS)
    return [2**power for power in range((most - 1).bit_length())] + [most]


def epochs(trial: Trial, case: str, paths: list[str], counts: list[int]) -> None:
    paths = paths * max(1, counts[-1] // 2)
    works = {str(count): shuffled_epoch(case, paths, threads=count) for count in counts}
    trial.take_turns(works, rounds=5)


def run(bench: Bench) -> None:
    counts = thread_counts(len(os.sched_getaffinity(0)))
    more = [f"{count} threads" for count in counts[1:]]
    table = bench.table(
        "Speed as a multiple of one thread's",
        ["Data", "Records per second, 1 thread", *more, "Consumer's share of CPU time"],
        "The consumer's share is that of the epoch with the most threads.",
    )
    for case, paths in bench.cases().items():
        result = bench.measure(epochs, case=case, paths=paths, counts=counts)
        one_thread = result["1"].per_wall
        gains: list[Cell] = []
        for count in counts[1:]:
            gain = result[str(count)].per_wall / one_thread
            gains.append(Goal(gain, at_least=TWO_THREADS_OVER_ONE) if count == 2 else times(gain))
        table.row(case, one_thread, *gains, percent(result[str(counts[-1])].consumer_share))
