"""Verifying, and searching damaged files

`recordmill verify` and an epoch in file order are timed in turns on the TFRecord
[workloads](#workloads), seven times each.

`make bench` also times the search for the first sound record after 25 MB and 100 MB of garbage, and
checks that the time grows linearly. The garbage is random bytes, zeros, or false headers that have
a sound checksum and promise 1 MiB.
"""

import struct
import warnings
from pathlib import Path

import numpy as np

from harness.bench import Bench
from harness.table import Goal
from harness.trial import Trial
from harness.workloads import workload_of

GARBAGE_MB = (25, 100)


def verify_and_read(trial: Trial, case: str, paths: list[str]) -> None:
    import recordmill as rm
    from recordmill import _core

    data = rm.open(paths)
    loader = data.batches(workload_of(case).batch_size)

    def verify() -> int:
        assert _core.main([word.encode() for word in ("verify", *paths)]) == 0
        return len(data)

    trial.take_turns({"verify": verify, "epoch": lambda: sum(1 for _ in loader) and len(data)})


def write_garbage(trial: Trial, folder: str) -> None:
    """Each file is a record, garbage, and a record."""
    import tensorflow as tf

    def framed(payload: bytes) -> bytes:
        with tf.io.TFRecordWriter(f"{folder}/frame") as writer:
            writer.write(payload)
        return Path(folder, "frame").read_bytes()

    header = framed(bytes(1 << 20))[: struct.calcsize("<QI")]
    for megabytes in GARBAGE_MB:
        size = megabytes * 10**6
        kinds = {
            "random bytes": np.random.default_rng(7).bytes(size),
            "zeros": bytes(size),
            # The last 2 MiB are zeros, so that no false frame reaches over the last record.
            "false headers": (header * (size // len(header)))[: size - 2**21] + bytes(2**21),
        }
        for kind, garbage in kinds.items():
            content = framed(b"first") + garbage + framed(b"last")
            Path(folder, f"{kind}-{megabytes}").write_bytes(content)


def search(trial: Trial, folder: str, kind: str) -> None:
    import recordmill as rm

    def read(megabytes: int) -> int:
        batches = rm.stream(f"{folder}/{kind}-{megabytes}", payload="raw", on_error="skip")
        assert [record for batch in batches for record in batch["record"]] == [b"first", b"last"]
        return megabytes

    warnings.simplefilter("ignore")
    for megabytes in GARBAGE_MB:
        trial.time(lambda megabytes=megabytes: read(megabytes), str(megabytes))


def run(bench: Bench) -> None:
    table = bench.table(
        "`verify` beside an unshuffled epoch, in records per second on all cores",
        ["Data", "`verify`", "Epoch", "Ratio"],
    )

    def add_row(label: str, case: str, paths: list[str]) -> None:
        result = bench.measure(verify_and_read, case=case, paths=paths)
        verify, epoch = result["verify"].per_wall, result["epoch"].per_wall
        table.row(label, verify, epoch, Goal(verify / epoch, at_least=1))

    for case, paths in bench.cases().items():
        add_row(case, case, paths)
        if case == "clicks":
            joined = bench.scratch / "joined.tfrecord"
            joined.write_bytes(b"".join(Path(path).read_bytes() for path in paths))
            add_row("clicks, as one file", case, [str(joined)])

    if not bench.wants("garbage"):
        return
    table = bench.table(
        "Finding the record that follows garbage, in CPU seconds",
        ["Garbage", *(f"{size} MB" for size in GARBAGE_MB), "Ratio"],
        "Linear time gives a ratio of 4, and quadratic time gives 16.",
        published=False,
    )
    folder = bench.generate("garbage", write_garbage, "tensorflow")
    for kind in ("random bytes", "zeros", "false headers"):
        small, large = bench.measure(search, folder=folder, kind=kind).timings.values()
        table.row(kind, small.cpu, large.cpu, Goal(large.cpu / small.cpu, at_most=5))
