"""ArrayRecord

Both libraries read a shuffled epoch of one file from `ArrayRecordWriter`, and deliver the records
undecoded. A `words` record has 200 words, as in ArrayRecord's own benchmark, and an `images` record
has 80 to 140 KB of incompressible bytes. Each chunk holds one record, as Grain recommends, except
in `words-zstd-256`, where it holds 256. Recordmill verifies every hash.

`ArrayRecordReader.read` gets slices of a permutation, and is timed on part of an epoch. We try
slices of one batch and of 4,096 records, with and without its thread pool and read-ahead, and with
two sizes of read buffer.
"""

import itertools
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from harness.bench import Bench
from harness.headline import Place
from harness.table import Goal
from harness.trial import Trial

CASES = {
    "words": "group_size:1,uncompressed",
    "words-zstd": "group_size:1,zstd:3",
    "words-zstd-256": "group_size:256,zstd:3",
    "images": "group_size:1,uncompressed",
}
HEADLINES = {
    "words": ("ArrayRecord text", Place.SUMMARY),
    "words-zstd": ("zstd ArrayRecord text", Place.IF_BEHIND),
    "words-zstd-256": ("zstd ArrayRecord text in groups", Place.IF_BEHIND),
    "images": ("ArrayRecord images", Place.SUMMARY),
}
ROWS = {"words": 131_072, "images": 3072}
BATCH = {"words": 256, "images": 64}
CHECKED = 256
READER_OPTIONS = {"thread pool": "", "one thread": "readahead_buffer_size:0,max_parallelism:0"}
BUFFER_SIZES = {"4 KiB buffer": 4096, "256 KiB buffer": 262_144}
FILE = "data.array_record"


def _kind(case: str) -> str:
    return case.partition("-")[0]


def _write(trial: Trial, folder: str, case: str) -> None:
    from array_record.python.array_record_module import ArrayRecordWriter

    rng = np.random.default_rng(7)
    words = np.array([rng.bytes(5).hex()[: 2 + n % 9] for n in range(9999)])
    writer = ArrayRecordWriter(str(Path(folder) / FILE), CASES[case])
    for _ in range(ROWS[_kind(case)]):
        if case == "images":
            writer.write(rng.bytes(rng.integers(80_000, 140_001)))
        else:
            writer.write(" ".join(words[rng.zipf(1.2, 200) % 9999].tolist()).encode())
    writer.close()


def _order(case: str) -> list[int]:
    return np.random.default_rng(7).permutation(ROWS[_kind(case)]).tolist()


def _sum_up(records: Iterable[bytes]) -> int:
    return zlib.crc32(b"".join(records))


def our_epoch(trial: Trial, path: str, case: str) -> None:
    import recordmill as rm

    data = rm.open(path)
    trial.delivered(_sum_up(data.take(_order(case)[:CHECKED])["record"]))
    loader = data.batches(BATCH[_kind(case)], shuffle=True)
    assert trial.time(lambda: sum(len(batch["record"]) for batch in loader)).items == len(data)


def their_reads(trial: Trial, path: str, case: str) -> None:
    from array_record.python.array_record_module import ArrayRecordReader

    order = _order(case)
    steps = (BATCH[_kind(case)], 4096)
    for threads, buffer, step in itertools.product(READER_OPTIONS, BUFFER_SIZES, steps):
        reader = ArrayRecordReader(
            path, READER_OPTIONS[threads], file_reader_buffer_size=BUFFER_SIZES[buffer]
        )
        trial.delivered(_sum_up(reader.read(order[:CHECKED])))
        # Each record of a large group costs the whole group, so fewer of those are enough.
        count = max(step, 512 if case.endswith(("256", "images")) else 16_384)
        slices = [order[at : at + step] for at in range(0, min(count, len(order)), step)]
        trial.time(
            lambda: sum(len(reader.read(rows)) for rows in slices),  # noqa: B023
            f"{threads}, {buffer}, {step:,} per call",
        )


def run(bench: Bench) -> None:
    table = bench.table(
        "A shuffled ArrayRecord epoch, in records per CPU-second",
        ["Data", "Recordmill", "`ArrayRecordReader.read`", "Ratio", "Its best setting"],
    )
    for case in filter(bench.wants, CASES):
        path = bench.generate(f"arrayrecord-{case}", _write, "tensorflow", case=case) / FILE
        ours = bench.measure(our_epoch, path=path, case=case)
        theirs = bench.search(their_reads, "tensorflow", path=path, case=case)
        bench.same_values(ours, theirs)
        rates = {
            f"{name}, {malloc}": timing.per_cpu
            for malloc, result in theirs.results.items()
            for name, timing in result.timings.items()
        }
        best, rate = max(rates, key=rates.__getitem__), ours.timing.per_cpu
        setting = best.replace(", defaults", "")
        table.row(case, rate, rates[best], Goal(rate / rates[best], at_least=1), setting)
        job, place = HEADLINES[case]
        bench.headline(job, rate, {"`ArrayRecordReader`": rates[best]}, place)
