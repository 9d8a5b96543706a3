"""Hugging Face folders

The data is a folder of four shards from `save_to_disk`, delivered as shuffled NumPy batches. Here
`tokens` has lists of 64 to 2,048 int32 ids in batches of 256, which Recordmill delivers as a
`Ragged`. `clicks` has a label, 13 floats and 26 ids, in batches of 4,096.

`datasets` is indexed with slices of a permutation, as in `ds.with_format("numpy")[rows]`. We try it
on mapped files and in memory. pyarrow calls `take` on one contiguous table that is already in
memory. Every batch costs these two peers the same, so they are timed on 1/32 of an epoch.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from harness.bench import Bench
from harness.headline import Place
from harness.settings import Setting, with_and_without_malloc
from harness.table import Goal
from harness.trial import Trial
from harness.workloads import VOCABULARY, job_name

ROWS = {"tokens": 65_536, "clicks": 262_144}
BATCH = {"tokens": 256, "clicks": 4096}
SAMPLED = 32
DATASETS = with_and_without_malloc(
    Setting(name, {"in_memory": name == "in memory"}) for name in ("mapped", "in memory")
)

Batch = dict[str, Any]


def _write(trial: Trial, folder: str, case: str) -> None:
    import datasets
    import pyarrow as pa

    rng, count = np.random.default_rng(7), ROWS[case]
    columns: dict[str, Any] = {"label": rng.integers(0, 2, count)}
    if case == "tokens":
        offsets = np.cumsum([0, *rng.integers(64, 2049, count)], dtype=np.int32)
        ids = rng.integers(0, VOCABULARY, offsets[-1], np.int32)
        columns["input_ids"] = pa.ListArray.from_arrays(offsets, ids)
    else:
        columns |= {f"I{i}": rng.random(count, np.float32) for i in range(1, 14)}
        columns |= {f"C{i}": rng.integers(0, 2**32, count) for i in range(1, 27)}
    datasets.Dataset(pa.table(columns)).save_to_disk(folder, num_shards=4)


def _sampled_rows(case: str) -> Any:
    """The first batches of a shuffled epoch."""
    batches = np.random.default_rng(7).permutation(ROWS[case]).reshape(-1, BATCH[case])
    return batches[: len(batches) // SAMPLED]


def _sum_up(batches: Iterable[Batch], case: str) -> int:
    total = 0
    for batch in batches:
        values = batch["input_ids" if case == "tokens" else "C26"]
        flat = values.values if hasattr(values, "offsets") else np.hstack(list(values))
        total += int(flat.sum(dtype=np.int64)) + int(batch["label"].sum())
    return total


def _count(batches: Iterable[Batch]) -> int:
    return sum(len(batch["label"]) for batch in batches)


def _compete(trial: Trial, case: str, read: Callable[[Any], Batch]) -> None:
    """The first pass, which sums up the values, is the warm-up."""
    sample = _sampled_rows(case)
    trial.delivered(_sum_up(map(read, sample), case))
    trial.time(lambda: _count(map(read, sample)), warm_up=False)


def our_epoch(trial: Trial, folder: str, case: str) -> None:
    import recordmill as rm

    data = rm.open(folder)
    trial.delivered(_sum_up(map(data.take, _sampled_rows(case)), case))
    loader = data.batches(BATCH[case], shuffle=True)
    assert _sum_up(loader, case) == _sum_up(data.batches(BATCH[case]), case)
    assert trial.time(lambda: _count(loader)).items == ROWS[case]


def datasets_epoch(trial: Trial, folder: str, case: str, in_memory: bool) -> None:
    import datasets

    data = datasets.load_from_disk(folder, keep_in_memory=in_memory).with_format("numpy")
    _compete(trial, case, data.__getitem__)


def pyarrow_epoch(trial: Trial, folder: str, case: str) -> None:
    import pyarrow as pa

    paths = sorted(Path(folder).glob("*.arrow"))
    shards = [pa.ipc.open_stream(pa.memory_map(str(path))).read_all() for path in paths]
    # `take` would otherwise join the record batches anew in every call.
    table = pa.concat_tables(shards).combine_chunks()

    def read(rows: Any) -> Batch:
        batch = table.take(rows)
        return {name: batch[name].to_numpy() for name in batch.column_names}

    _compete(trial, case, read)


def run(bench: Bench) -> None:
    table = bench.table(
        "A shuffled epoch of `save_to_disk` folders, in records per CPU-second",
        ["Data", "Recordmill", "`datasets`", "Ratio", "Its best setting", "pyarrow"],
    )
    for case in filter(bench.wants, ROWS):
        folder = bench.generate(f"saved-{case}", _write, "folders", case=case)
        ours = bench.measure(our_epoch, folder=folder, case=case)
        theirs = bench.search(datasets_epoch, "folders", DATASETS, folder=folder, case=case)
        plain = bench.search(pyarrow_epoch, "folders", folder=folder, case=case)
        bench.same_values(ours, theirs, plain)
        rate, best = ours.timing.per_cpu, theirs.per_cpu()
        goal = Goal(rate / best.rate, at_least=3)
        table.row(case, rate, best.rate, goal, best.setting, plain.per_cpu().rate)
        peers = {"`datasets`": best.rate, "pyarrow (in memory)": plain.per_cpu().rate}
        place = Place.README if case == "tokens" else Place.SUMMARY
        bench.headline(job_name("Hugging Face", case), rate, peers, place)
