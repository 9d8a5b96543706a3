"""TFRecord to NumPy batches

Four seeded workloads of four shards each, written by TensorFlow's own writer: `clicks` (a label,
13 floats and 26 hashed ids, 13 of them often absent; batches of 4,096), `tokens` (64-2,048 ids;
256), `embeddings` (768 floats and an id; 1,024) and `images` (80-140 KB of incompressible bytes;
64). The page cache is warm, and checksums are verified. Both sides deliver plain NumPy arrays, with
0 for an absent number: Recordmill runs with its defaults and `fill=0`. tf.data shuffles in a buffer
of 10,000 records (1,000 images), batches, and then calls `parse_example`. It is tried with its own
options, with `AUTOTUNE`, and on "one thread": one intra-op and one inter-op thread, and no
autotuning, parallel map or injected prefetch. Every library makes one untimed pass, in which its
values are compared with the others', and then three timed ones; the median counts.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial

from harness import readers, settings
from harness.bench import Bench
from harness.digest import digest
from harness.table import Goal
from harness.trial import Result, Trial
from harness.workloads import workload_of

TARGETS = {
    "clicks": 10,
    "tokens": 10,
    "clicks-gzip": 4,
    "tokens-gzip": 3,
    "embeddings": 2.5,
    "images": 2.5,
}
MEMORY_MB = 2 * 256 * 2**20 / 1e6 + 150  # Two default windows, and the allowance.
SAMPLES = {"clicks": 8192, "tokens": 4096, "embeddings": 8192, "images": 768}
SMALL_BATCHES = {1: 1024, 32: 16_384}  # Records timed at each batch size.
PEERS = {  # Name: reader, environment and settings.
    "tfrecord": ("tfrecord_package", "tensorflow", settings.DEFAULTS),
    "rustfrecord": ("rustfrecord", "rustfrecord", settings.DEFAULTS),
    "tfx-bsl": ("tfx_bsl", "tfx-bsl", settings.TF_SERIAL),
    "Grain": ("grain", "tensorflow", settings.TF_SERIAL),
}
FIRST_BATCH = """
import os, sys, recordmill
next(iter(recordmill.open(sys.argv[2:]).batches(int(sys.argv[1]), shuffle=True)))
os._exit(0)
"""

Cases = dict[str, list[str]]


def sample_of(case: str) -> int:
    return SAMPLES[case.removesuffix("-gzip")]


def drain(batches: Iterable[object], records: int) -> int:
    for _ in batches:
        pass
    return records


def shuffled_epoch(case: str, paths: list[str], threads: int | None = None) -> Callable[[], int]:
    import recordmill as rm

    data = rm.open(paths)
    loader = data.batches(workload_of(case).batch_size, shuffle=True, fill=0, threads=threads)
    return partial(drain, loader, len(data))


def our_epoch(trial: Trial, case: str, paths: list[str]) -> None:
    import recordmill as rm

    workload, data = workload_of(case), rm.open(paths)
    loader = data.batches(workload.batch_size, shuffle=True, fill=0)
    trial.delivered(digest(loader, workload.columns))
    trial.time(lambda: drain(loader, len(data)), warm_up=False)
    trial.note(sample=digest(data[: sample_of(case)].batches(256), workload.columns))


def tf_epoch(trial: Trial, case: str, paths: list[str], pipeline: str) -> None:
    workload, tf_data = workload_of(case), readers.TfData(pipeline)
    records = tf_data.records(paths).shuffle(workload.shuffle_buffer, seed=7)
    batches = tf_data.parsed(records, workload, workload.batch_size)
    trial.delivered(digest(batches.as_numpy_iterator(), workload.columns))
    trial.time(lambda: drain(batches.as_numpy_iterator(), workload.records), warm_up=False)


def our_start(trial: Trial, case: str, paths: list[str], scratch: str) -> None:
    import recordmill as rm

    def first_open() -> int:
        return len(rm.open(paths, index=tempfile.mkdtemp(dir=scratch)))

    trial.take_turns({"index": first_open, "epoch": shuffled_epoch(case, paths)}, rounds=5)
    command = [sys.executable, "-c", FIRST_BATCH, str(workload_of(case).batch_size), *paths]
    trial.time(lambda: subprocess.run(command, check=True).returncode + 1, "first batch")


def our_threads(trial: Trial, case: str, paths: list[str]) -> None:
    trial.take_turns({str(n): shuffled_epoch(case, paths, threads=n) for n in (1, 2)}, rounds=5)


def our_long_epoch(trial: Trial, case: str, paths: list[str]) -> None:
    trial.take_turns({str(n): shuffled_epoch(case, paths * n) for n in (1, 10)}, rounds=3)
    assert trial.result["10"].items == 10 * workload_of(case).records


def our_small_batches(trial: Trial, cases: Cases) -> None:
    import recordmill as rm

    values = []
    for case, paths in cases.items():
        for size, count in SMALL_BATCHES.items():
            loader = rm.open(paths)[:count].batches(size, fill=0)
            values.append(digest(loader, workload_of(case).columns))
            trial.time(partial(drain, loader, count), f"{case} {size}", warm_up=False)
    trial.delivered(values)


def tf_small_batches(trial: Trial, cases: Cases, pipeline: str) -> None:
    tf_data, values = readers.TfData(pipeline), []
    for case, paths in cases.items():
        for size, count in SMALL_BATCHES.items():
            batches = tf_data.parsed(tf_data.records(paths).take(count), workload_of(case), size)
            values.append(digest(batches.as_numpy_iterator(), workload_of(case).columns))
            trial.time(
                lambda b=batches, count=count: drain(b.as_numpy_iterator(), count),
                f"{case} {size}",
                warm_up=False,
            )
    trial.delivered(values)


def peer_samples(trial: Trial, reader: str, cases: Cases, pipeline: str | None = None) -> None:
    """`pipeline` is given for the peers that use TensorFlow."""
    tf_data = readers.TfData(pipeline) if pipeline else None
    values = {}
    for case, paths in cases.items():
        workload, count = workload_of(case), sample_of(case)
        with tempfile.TemporaryDirectory() as folder:
            if reader == "grain":
                converted = os.path.join(folder, "sample.array_record")
                convert = partial(readers.to_array_record, paths[0], converted, count, tf_data)
                trial.time(convert, f"{case} conversion", repeats=1)
                batches = readers.grain(converted, workload)
            elif reader == "tfx_bsl":
                batches = readers.tfx_bsl(paths[0], workload, count, tf_data)
            else:
                batches = getattr(readers, reader)(paths[0], workload, count)
            values[case] = digest(batches(), workload.columns)
            trial.time(lambda b=batches, count=count: drain(b(), count), case, warm_up=False)
    trial.delivered(values)


def epochs(bench: Bench, cases: Cases) -> dict[str, Result]:
    per_cpu = bench.table(
        "A shuffled epoch, in records per CPU-second",
        ["Data", "Recordmill", "tf.data", "Ratio", "tf.data's best setting"],
        chart=True,
    )
    per_wall = bench.table(
        "The same, in records per second on all cores, and peak memory",
        ["Data", "Recordmill", "tf.data", "Ratio", "Recordmill's peak", "tf.data's peak, MB"],
        "Peak memory is that of the whole process; tf.data's is the least under any setting.",
    )
    results = {}
    for case, paths in cases.items():
        we = results[case] = bench.measure(our_epoch, case=case, paths=paths)
        they = bench.search(tf_epoch, "tensorflow", settings.TF_DATA, case=case, paths=paths)
        bench.same_values(we, they)
        ours, best = we.timing.per_cpu, they.per_cpu()
        per_cpu.row(case, ours, best.rate, Goal(ours / best.rate, TARGETS[case]), best.setting)
        ours, best = we.timing.per_wall, they.per_wall()
        per_wall.row(
            case,
            ours,
            best.rate,
            Goal(ours / best.rate, at_least=1),
            Goal(we.peak_mb, at_most=MEMORY_MB, unit="MB"),
            they.least_peak_mb(),
        )
    return results


def other_peers(bench: Bench, cases: Cases, ours: dict[str, Result]) -> None:
    table = bench.table(
        "Other libraries, in records per CPU-second",
        ["Data", *PEERS, "Conversion for Grain", "Recordmill over the best"],
        "These read the first 768 to 8,192 records of a shard, and only Grain shuffles them. Grain "
        "reads ArrayRecord, so the data is converted first, and parses with `parse_example`. "
        "tfx-bsl decodes what tf.data reads. The `tfrecord` package verifies no checksums.",
    )
    peers = {
        name: bench.search(peer_samples, env, choices, reader=reader, cases=cases)
        for name, (reader, env, choices) in PEERS.items()
    }
    bench.same_values(Result(values={c: ours[c].notes["sample"] for c in cases}), *peers.values())
    for case in cases:
        rates = [peer.per_cpu(case).rate for peer in peers.values()]
        lead = Goal(ours[case].timing.per_cpu / max(rates), at_least=1)
        table.row(case, *rates, peers["Grain"].per_cpu(f"{case} conversion").rate, lead)
    table.row("peak MB", *(peer.least_peak_mb() for peer in peers.values()), None, None)


def starting_and_scaling(bench: Bench, cases: Cases) -> None:
    start = bench.table(
        "Starting",
        ["Data", "First open, CPU seconds", "Over one epoch", "From launching Python to a batch"],
        "The first open builds the index, and is timed in turns with a shuffled epoch. The first "
        "batch is shuffled, and uses that index.",
    )
    scale = bench.table(
        "Scaling",
        ["Data", "Two threads over one", "CPU time per record at 10x the data", "Peak at 10x"],
        "Both sides of a ratio are timed in turns, threads in wall time. Ten times the data is "
        "each shard named ten times.",
    )
    for case, paths in cases.items():
        times = bench.measure(our_start, case=case, paths=paths, scratch=bench.scratch)
        start.row(
            case,
            times["index"].cpu,
            Goal(times["index"].cpu / times["epoch"].cpu, at_most=1),
            Goal(times["first batch"].wall, at_most=0.5, unit="s"),
        )
        threads = bench.measure(our_threads, case=case, paths=paths)
        long = bench.measure(our_long_epoch, case=case, paths=paths)
        scale.row(
            case,
            Goal(threads["1"].wall / threads["2"].wall, at_least=1.7),
            Goal(long["1"].per_cpu / long["10"].per_cpu, at_most=1.2),
            Goal(long.peak_mb, at_most=MEMORY_MB, unit="MB"),
        )


def small_batches(bench: Bench, cases: Cases) -> None:
    table = bench.table(
        "Small batches, in records per CPU-second",
        ["Data", "Batch size", "Recordmill", "tf.data", "Ratio"],
        "Whole passes in file order over 1,024 or 16,384 records.",
    )
    we = bench.measure(our_small_batches, cases=cases)
    they = bench.search(tf_small_batches, "tensorflow", settings.TF_DATA, cases=cases)
    bench.same_values(we, they)
    for case in cases:
        for size in SMALL_BATCHES:
            rate = we[f"{case} {size}"].per_cpu
            best = they.per_cpu(f"{case} {size}").rate
            table.row(case, size, rate, best, Goal(rate / best, at_least=1))


def run(bench: Bench) -> None:
    """With ONLY, the word "epoch" beside the cases leaves out all but the first two tables."""
    cases = bench.cases(list(TARGETS))
    ours = epochs(bench, cases)
    if "epoch" in bench.only:
        return
    other_peers(bench, cases, ours)
    starting_and_scaling(bench, cases)
    if small := bench.cases(["clicks", "tokens"]):
        small_batches(bench, small)
