"""A recommender's matrices

A recommender model wants the `clicks` workload as three arrays: the label, a float32 matrix of the
13 numbers, and an int64 matrix of the 26 ids reduced to 1,000,003 buckets. Recordmill can build
them while it decodes, or NumPy can stack them from the 40 separate columns that the plain loader
gives with `fill=0`. The three shuffled epochs are timed in turns, seven times each.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from harness.bench import Bench
from harness.table import Goal, times
from harness.trial import Trial
from harness.workloads import WORKLOADS

BUCKETS = 1_000_003
NUMBERS = [f"I{i}" for i in range(1, 14)]
IDS = [f"C{i}" for i in range(1, 27)]

Batch = dict[str, Any]


def stacked(batches: Iterable[Batch]) -> Iterator[Batch]:
    for batch in batches:
        yield {
            "label": batch["label"],
            "dense": np.stack([batch[name] for name in NUMBERS], axis=1),
            "ids": np.stack([batch[name] for name in IDS], axis=1) % BUCKETS,
        }


def count(batches: Iterable[Batch]) -> int:
    return sum(len(batch["label"]) for batch in batches)


def three_ways(trial: Trial, paths: list[str]) -> None:
    import recordmill as rm

    features = {
        "label": rm.Feature("int64"),
        "dense": rm.Feature("float32", key="I*", default=0),
        "ids": rm.Feature(key="C*", buckets=BUCKETS, default=0),
    }
    size = WORKLOADS["clicks"].batch_size
    plain = rm.open(paths).batches(size, shuffle=True, fill=0)
    declared = rm.open(paths, features=features).batches(size, shuffle=True)
    for ours, theirs in zip(declared, stacked(plain), strict=True):
        assert all(np.array_equal(ours[name], theirs[name]) for name in features)
    trial.take_turns(
        {
            "plain": partial(count, plain),
            "declared": partial(count, declared),
            "numpy": lambda: count(stacked(plain)),
        }
    )


def run(bench: Bench) -> None:
    table = bench.table(
        "Matrices from `clicks`, in records per CPU-second",
        ["Method", "Rate", "Ratio to the plain loader"],
    )
    result = bench.measure(three_ways, paths=bench.workload("clicks"))
    plain, declared, in_numpy = (result[way].per_cpu for way in ("plain", "declared", "numpy"))
    table.row("The plain loader", plain, None)
    table.row("`Feature(key=, buckets=)`", declared, Goal(declared / plain, at_least=0.9))
    table.row("Stacking in NumPy", in_numpy, times(in_numpy / plain))
