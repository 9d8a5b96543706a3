"""RecordIO and token budgets

Recordmill reads the same 220 MB of random payloads in three formats: raw TFRecord, an MXNet `.rec`
with its `.idx`, and uncompressed Paddle RecordIO. A `small` record has 500 to 900 bytes, and a
`large` one 80 to 140 KB. The formats are timed in turns in one process, and each figure is the
median of nine epochs. `make bench` also prints each format's peak memory with `memory` at 64 MiB.
"""

import zlib
from functools import partial
from typing import Any

import numpy as np

from harness.bench import Bench
from harness.table import Goal
from harness.trial import Trial

TOTAL_BYTES = 220_000_000
# The least and most bytes of a record, and the batch size.
CASES = {"small": (500, 900, 4096), "large": (80_000, 140_000, 64)}
FILES = {"TFRecord": "data.tfrecord", "MXNet": "data.rec", "Paddle": "data.recordio"}
MEMORY = 64 << 20
BUDGETS = (8192, 65_536)


def write_payloads(trial: Trial, folder: str, case: str) -> None:
    import recordmill as rm

    least, most, _ = CASES[case]
    for name in FILES.values():
        rng = np.random.default_rng(7)
        with rm.Writer(f"{folder}/{name}", compression="none") as writer:
            for size in rng.integers(least, most + 1, 2 * TOTAL_BYTES // (least + most)):
                writer.write(rng.bytes(size))


def epoch(loader: Any) -> int:
    return sum(len(batch["record"]) for batch in loader)


def epochs(trial: Trial, folder: str, case: str, shuffle: bool) -> None:
    import recordmill as rm

    loaders = {
        name: rm.open(f"{folder}/{file}", payload="raw").batches(CASES[case][2], shuffle=shuffle)
        for name, file in FILES.items()
    }
    sums = {
        sum(zlib.crc32(r) for batch in each for r in batch["record"]) for each in loaders.values()
    }
    assert len(sums) == 1, "the formats' payloads differ"
    trial.take_turns({name: partial(epoch, each) for name, each in loaders.items()}, rounds=9)


def bounded_epoch(trial: Trial, path: str, case: str) -> None:
    import recordmill as rm

    loader = rm.open(path, payload="raw").batches(CASES[case][2], shuffle=True, memory=MEMORY)
    trial.time(partial(epoch, loader), repeats=1)


def token_fill(trial: Trial, paths: list[str], budget: int, world_size: int) -> None:
    import recordmill as rm

    data = rm.open(paths)
    rows, tokens, steps = 0, 0, 0
    for rank in range(world_size):
        for batch in data.batches(
            max_tokens=budget, length="tokens", shuffle=True, rank=rank, world_size=world_size
        ):
            lengths = np.diff(batch["tokens"].offsets)
            assert len(lengths) * lengths.max(initial=0) <= budget
            rows, tokens, steps = rows + len(lengths), tokens + int(lengths.sum()), steps + 1
    assert rows == len(data)
    trial.note(fill=100 * tokens / (steps * budget))


def run(bench: Bench) -> None:
    speed = bench.table(
        "An epoch in each format, in records per CPU-second",
        ["Records", "Order", "TFRecord", "MXNet", "Ratio", "Paddle", "Ratio"],
        "Each ratio is to TFRecord.",
    )
    memory = bench.table(
        "Peak MB of a shuffled epoch with `memory` at 64 MiB", ["Records", *FILES], published=False
    )
    for case in filter(bench.wants, CASES):
        folder = bench.generate(f"recordio-{case}", write_payloads, case=case)
        for order in ("file", "shuffled"):
            result = bench.measure(epochs, folder=folder, case=case, shuffle=order != "file")
            base, cells = result["TFRecord"].per_cpu, []
            for name in ("MXNet", "Paddle"):
                cells += [result[name].per_cpu, Goal(result[name].per_cpu / base, at_least=1)]
            speed.row(case, order, base, *cells)
        peaks = (bench.measure(bounded_epoch, path=folder / f, case=case) for f in FILES.values())
        memory.row(case, *(result.peak_mb for result in peaks))

    if bench.wants("tokens"):
        fill = bench.table(
            "How full `max_tokens` batches are",
            ["`max_tokens`", "1 rank", "8 ranks"],
            "The share of the budget that real tokens fill, on the `tokens` workload.",
        )
        paths = bench.workload("tokens")
        for budget in BUDGETS:
            runs = (
                bench.measure(token_fill, paths=paths, budget=budget, world_size=n) for n in (1, 8)
            )
            fill.row(str(budget), *(Goal(run.notes["fill"], at_least=85, unit="%") for run in runs))
