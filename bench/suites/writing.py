"""Writing

Both libraries write 65,536 records of `clicks` as Examples, from values that are already in memory.
The files are then read back and compared. Recordmill's `write_batch` gets NumPy batches of 4,096
rows, and its `write` gets one dict per row.

TensorFlow's Python writer gets the dicts. We try it with a new `tf.train.Example` per row, and with
one Example whose values it overwrites.
"""

import os
from collections.abc import Iterator

from harness.bench import Bench
from harness.digest import digest
from harness.settings import Setting, with_and_without_malloc
from harness.table import Goal, times
from harness.trial import Trial
from harness.workloads import workload_of

ROWS = 65_536


def records() -> list[dict[str, list[float]]]:
    import numpy as np

    return list(workload_of("clicks").make(np.random.default_rng(7), ROWS))


def ours(trial: Trial, folder: str) -> None:
    import warnings

    import recordmill as rm

    warnings.filterwarnings("ignore", ".*rounded to float32")
    rows = [{name: values[0] for name, values in record.items()} for record in records()]

    def by_row() -> int:
        with rm.Writer(f"{folder}/rows.tfrecord") as writer:
            for row in rows:
                writer.write(row)
        return ROWS

    def by_batch() -> int:
        with rm.Writer(f"{folder}/batches.tfrecord") as writer:
            for batch in batches:
                writer.write_batch(batch)
        return ROWS

    trial.time(by_row, "write", warm_up=False)
    batches = list(rm.open(f"{folder}/rows.tfrecord").batches(4096))
    trial.time(by_batch, "write_batch", repeats=7)


def tensorflow(trial: Trial, folder: str, reuse: bool) -> None:
    import tensorflow as tf

    rows = records()
    lists = {key: f"{column.kind}_list" for key, column in workload_of("clicks").columns.items()}

    def new_examples() -> Iterator[bytes]:
        for row in rows:
            example = tf.train.Example()
            features = example.features.feature
            for key, values in row.items():
                getattr(features[key], lists[key]).value.extend(values)
            yield example.SerializeToString()

    def one_example() -> Iterator[bytes]:
        example, slots = tf.train.Example(), {}
        features = example.features.feature
        for row in rows:
            for key in slots.keys() - row.keys():
                del features[key], slots[key]
            for key, values in row.items():
                if key in slots:
                    slots[key][0] = values[0]
                else:
                    slots[key] = getattr(features[key], lists[key]).value
                    slots[key].extend(values)
            yield example.SerializeToString()

    def write() -> int:
        with tf.io.TFRecordWriter(f"{folder}/tensorflow-{reuse}.tfrecord") as writer:
            for payload in one_example() if reuse else new_examples():
                writer.write(payload)
        return ROWS

    trial.time(write, warm_up=False)


def read_back(trial: Trial, path: str) -> None:
    import recordmill as rm

    trial.delivered(digest(rm.open(path).batches(4096), workload_of("clicks").columns))


def convert(trial: Trial, paths: list[str], output: str) -> None:
    from recordmill import _core

    def once() -> int:
        if _core.main([os.fsencode(word) for word in ["convert", *paths, "-o", output]]) != 0:
            raise SystemExit("the conversion failed")
        return workload_of("clicks").records

    trial.time(once, repeats=1)
    trial.note(megabytes=os.path.getsize(output) / 1e6)


def run(bench: Bench) -> None:
    we = bench.measure(ours, folder=bench.scratch)
    choices = with_and_without_malloc(
        [Setting("new Examples", {"reuse": False}), Setting("one Example", {"reuse": True})]
    )
    theirs = bench.search(tensorflow, "tensorflow", choices, folder=bench.scratch).per_cpu().rate
    paths = sorted(bench.scratch.glob("*.tfrecord"))
    bench.same_values(*(bench.measure(read_back, path=path) for path in paths))
    table = bench.table(
        "Examples written per CPU-second", ["Call", "Recordmill", "TensorFlow", "Ratio"]
    )
    batch, row = we["write_batch"].per_cpu, we["write"].per_cpu
    table.row("`write_batch`", batch, theirs, Goal(batch / theirs, at_least=20))
    table.row("`write`", row, theirs, times(row / theirs))
    bench.headline("writing TFRecord in batches", batch, {"TensorFlow": theirs})
    bench.headline("writing TFRecord row by row", row, {"TensorFlow": theirs})

    table = bench.table(
        "Converting `clicks`",
        ["To", "Records per CPU-second", "Per second", "File MB", "Peak MB"],
        "`recordmill convert` takes the whole workload, with its index cached.",
    )
    for ending in ["tfrecord", "tfrecord.gz", "parquet", "ctf"]:
        if bench.wants(ending):
            output = bench.scratch / f"converted.{ending}"
            result = bench.measure(convert, paths=bench.workload("clicks"), output=output)
            timing, size = result.timing, result.notes["megabytes"]
            table.row(f"`.{ending}`", timing.per_cpu, timing.per_wall, size, result.peak_mb)
            output.unlink()
