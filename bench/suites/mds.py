"""Mosaic MDS

`MDSWriter` writes uncompressed shards at its default size. Here `tokens` has 2,048 ids per sample,
as the `ndarray:int32` that LLM Foundry uses. `text` has a `str` of about 2.7 KB, `clicks` has 40
numbers, and `images` has 80 to 140 KB of `bytes` and a label.

Recordmill delivers shuffled NumPy batches. Mosaic Streaming delivers lists of samples, and is not
charged for collating them. We try it as a shuffled `StreamingDataset`, and as a `LocalDataset` that
is indexed by a permutation. Every sample costs it the same, so it is timed on part of an epoch,
after it has computed its order.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from harness.bench import Bench
from harness.headline import Place
from harness.mosaic import leave_out_example_data_sets
from harness.table import Goal
from harness.trial import Trial
from harness.workloads import VOCABULARY, job_name

ROWS = {"tokens": 32_768, "text": 131_072, "clicks": 262_144, "images": 3072}
BATCH = {"tokens": 256, "text": 256, "clicks": 4096, "images": 64}
# How many samples the peer is timed on.
SAMPLED = {"tokens": 8192, "text": 8192, "clicks": 4096, "images": 3072}
CHECKED = 256
COLUMNS = {
    "tokens": {"tokens": "ndarray:int32"},
    "text": {"text": "str"},
    "clicks": {"label": "int"}
    | {f"I{i}": "float32" for i in range(1, 14)}
    | {f"C{i}": "int" for i in range(1, 27)},
    "images": {"image": "bytes", "label": "int"},
}
READERS = ("LocalDataset", "StreamingDataset")


Sample = dict[str, Any]


def _samples(case: str) -> Iterator[Sample]:
    rng = np.random.default_rng(7)
    words = np.array([rng.bytes(3).hex()[: 2 + n % 5] + "é" * (n % 50 == 7) for n in range(9999)])
    for _ in range(ROWS[case]):
        if case == "tokens":
            yield {"tokens": rng.integers(0, VOCABULARY, 2048, np.int32)}
        elif case == "text":
            yield {"text": " ".join(words[rng.zipf(1.2, rng.integers(100, 1000)) % 9999].tolist())}
        elif case == "clicks":
            yield dict(zip(COLUMNS[case], rng.integers(0, 2**20, 40).tolist(), strict=True))
        else:
            yield {"image": rng.bytes(rng.integers(80_000, 140_001)), "label": int(rng.integers(9))}


def _write(trial: Trial, folder: str, case: str) -> None:
    leave_out_example_data_sets()
    from streaming import MDSWriter

    with MDSWriter(out=folder, columns=COLUMNS[case]) as writer:
        for sample in _samples(case):
            writer.write(sample)


def _sum_up(data: Any, case: str) -> int:
    total = 0
    for row in np.random.default_rng(7).permutation(ROWS[case])[:CHECKED].tolist():
        for value in data[row].values():
            content = value.encode() if isinstance(value, str) else value
            numbers = np.frombuffer(content, np.uint8) if isinstance(content, bytes) else content
            total += int(np.sum(numbers, dtype=np.int64))
    return total


def _count(samples: Iterable[Sample], case: str) -> int:
    samples = itertools.islice(samples, SAMPLED[case])
    return sum(map(len, iter(lambda: list(itertools.islice(samples, BATCH[case])), [])))


def our_epoch(trial: Trial, folder: str, case: str) -> None:
    import recordmill as rm

    data = rm.open(folder)
    trial.delivered(_sum_up(data, case))
    loader, column = data.batches(BATCH[case], shuffle=True), data.schema.names[0]
    assert trial.time(lambda: sum(len(batch[column]) for batch in loader)).items == ROWS[case]


def mosaic_epochs(trial: Trial, folders: dict[str, str]) -> None:
    """All cases share a process, since importing the package takes longer than reading."""
    leave_out_example_data_sets()
    from streaming import LocalDataset, StreamingDataset

    sums = {}
    for case, folder in folders.items():
        local = LocalDataset(folder)
        sums[case] = _sum_up(local, case)
        order = np.random.default_rng(7).permutation(ROWS[case]).tolist()
        by_index = map(local.__getitem__, itertools.cycle(order))
        streamed = StreamingDataset(local=folder, shuffle=True, batch_size=BATCH[case])
        by_epoch = itertools.chain.from_iterable(itertools.repeat(streamed))
        for reader, samples in zip(READERS, (by_index, by_epoch), strict=True):
            trial.time(lambda: _count(samples, case), f"{case} {reader}")  # noqa: B023
        # The two threads of an unfinished epoch go on polling. They would take the GIL from the
        # later cases, and their CPU time would be charged to those.
        streamed._iterator.exit()
    trial.note(sums=sums)


def run(bench: Bench) -> None:
    table = bench.table(
        "A shuffled MDS epoch, in records per CPU-second",
        ["Data", "Recordmill", "Mosaic Streaming", "Ratio", "Its best setting"],
    )
    folders = {
        case: bench.generate(f"mds-{case}", _write, "mosaic", case=case)
        for case in filter(bench.wants, ROWS)
    }
    theirs = bench.search(mosaic_epochs, "mosaic", folders=folders)
    for case, folder in folders.items():
        ours = bench.measure(our_epoch, folder=folder, case=case)
        if any(result.notes["sums"][case] != ours.values for result in theirs.results.values()):
            raise SystemExit(f"The contestants' values differ on {case}")
        by_reader = {reader: theirs.per_cpu(f"{case} {reader}") for reader in READERS}
        reader, best = max(by_reader.items(), key=lambda item: item[1].rate)
        rate = ours.timing.per_cpu
        goal = Goal(rate / best.rate, at_least=5)
        table.row(case, rate, best.rate, goal, f"`{reader}`, {best.setting}")
        place = {"tokens": Place.README, "images": Place.SUMMARY}.get(case, Place.IF_BEHIND)
        bench.headline(job_name("MDS", case), rate, {"Mosaic Streaming": best.rate}, place)
