"""TFRecord to NumPy batches

Both libraries read the four [workloads](#workloads), verify every checksum, and deliver shuffled
batches as plain NumPy arrays. An absent number becomes 0, so Recordmill runs with `fill=0`.

tf.data shuffles in a buffer of 10,000 records (1,000 for `images`), forms a batch, and then calls
`parse_example`. We try it with its default options, with `AUTOTUNE`, and on "one thread". That last
setting has one intra-op and one inter-op thread, and switches off autotuning, parallel maps and
injected prefetching.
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
from harness.headline import Place
from harness.table import Goal
from harness.trial import Result, Trial
from harness.workloads import job_name, workload_of

# Our records per CPU-second, as a multiple of tf.data's at its best.
TARGETS = {
    "clicks": 11,
    "tokens": 13,
    "clicks-gzip": 5.7,
    "tokens-gzip": 3.4,
    "embeddings": 4.5,
    "images": 3.3,
}
MOST_CONSUMER_PERCENT = 3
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


def epochs(bench: Bench, cases: Cases) -> tuple[dict[str, Result], dict[str, float]]:
    """Returns our result and tf.data's best rate per CPU-second, for each case."""
    per_cpu = bench.table(
        "A shuffled epoch, in records per CPU-second",
        ["Data", "Recordmill", "tf.data", "Ratio", "tf.data's best setting", "Consumer's share"],
        "The consumer is the Python thread that takes the batches. Its share of Recordmill's CPU "
        "time cannot be spread over more cores: a share of 3% would limit a loader to 33 of them.",
    )
    per_wall = bench.table(
        "The same epoch, in records per second on all cores",
        ["Data", "Recordmill", "tf.data", "Ratio", "Our peak MB", "tf.data's peak MB"],
        "tf.data's peak memory is the lowest under any of its settings.",
    )
    results, tf_data_rates = {}, {}
    for case, paths in cases.items():
        we = results[case] = bench.measure(our_epoch, case=case, paths=paths)
        they = bench.search(tf_epoch, "tensorflow", settings.TF_DATA, case=case, paths=paths)
        bench.same_values(we, they)
        ours, best = we.timing.per_cpu, they.per_cpu()
        tf_data_rates[case] = best.rate
        ratio = Goal(ours / best.rate, at_least=TARGETS[case])
        share = Goal(100 * we.timing.consumer_share, at_most=MOST_CONSUMER_PERCENT, unit="%")
        per_cpu.row(case, ours, best.rate, ratio, best.setting, share)
        ours, best = we.timing.per_wall, they.per_wall()
        per_wall.row(
            case,
            ours,
            best.rate,
            Goal(ours / best.rate, at_least=1),
            Goal(we.peak_mb, at_most=MEMORY_MB, unit=""),
            they.least_peak_mb(),
        )
    return results, tf_data_rates


def other_peers(
    bench: Bench, cases: Cases, ours: dict[str, Result], tf_data_rates: dict[str, float]
) -> None:
    table = bench.table(
        "Other libraries, in records per CPU-second",
        ["Data", *PEERS, "Conversion for Grain", "Our ratio to the fastest"],
        "These libraries read the first 768 to 8,192 records of a shard, and only Grain shuffles "
        "them. Grain needs the data converted to ArrayRecord, which is timed apart, and it parses "
        "with `parse_example`. tfx-bsl decodes the records that tf.data reads for it. The "
        "`tfrecord` package verifies no checksums.",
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
        labels = (name if name == "Grain" else f"{name} (unshuffled)" for name in peers)
        rivals = dict(zip(labels, rates, strict=True)) | {"tf.data": tf_data_rates[case]}
        place = Place.README if case in ("clicks", "tokens") else Place.SUMMARY
        bench.headline(job_name("TFRecord", case), ours[case].timing.per_cpu, rivals, place)
    table.row("Peak MB", *(peer.least_peak_mb() for peer in peers.values()), None, None)


def starting_and_growing(bench: Bench, cases: Cases) -> None:
    table = bench.table(
        "Starting, and ten times the data",
        [
            "Data",
            "First open, CPU seconds",
            "In epochs",
            "Launch to first batch",
            "CPU per record at 10x",
            "Peak MB at 10x",
        ],
        "The first open builds the index, and its cost is also given as a multiple of a shuffled "
        "epoch's. The time from launching Python to a shuffled batch is with that index cached. "
        "The last two columns list each shard ten times, and compare with listing it once.",
    )
    for case, paths in cases.items():
        start = bench.measure(our_start, case=case, paths=paths, scratch=bench.scratch)
        long = bench.measure(our_long_epoch, case=case, paths=paths)
        table.row(
            case,
            start["index"].cpu,
            Goal(start["index"].cpu / start["epoch"].cpu, at_most=1),
            Goal(start["first batch"].wall, at_most=0.5, unit="s"),
            Goal(long["1"].per_cpu / long["10"].per_cpu, at_most=1.2),
            Goal(long.peak_mb, at_most=MEMORY_MB, unit=""),
        )


def small_batches(bench: Bench, cases: Cases) -> None:
    table = bench.table(
        "Small batches, in records per CPU-second",
        ["Data", "Batch size", "Recordmill", "tf.data", "Ratio"],
        "Both libraries read in file order: 1,024 records in batches of 1, and 16,384 in batches "
        "of 32.",
    )
    we = bench.measure(our_small_batches, cases=cases)
    they = bench.search(tf_small_batches, "tensorflow", settings.TF_DATA, cases=cases)
    bench.same_values(we, they)
    for case in cases:
        for size in SMALL_BATCHES:
            rate = we[f"{case} {size}"].per_cpu
            best = they.per_cpu(f"{case} {size}").rate
            table.row(case, size, rate, best, Goal(rate / best, at_least=1))
            job = f"{job_name('TFRecord', case)} in batches of {size}"
            bench.headline(job, rate, {"tf.data": best}, Place.IF_BEHIND)


def run(bench: Bench) -> None:
    """With ONLY, the word "epoch" beside the cases leaves out all but the first two tables."""
    cases = bench.cases(list(TARGETS))
    ours, tf_data_rates = epochs(bench, cases)
    if "epoch" in bench.only:
        return
    other_peers(bench, cases, ours, tf_data_rates)
    starting_and_growing(bench, cases)
    if small := bench.cases(["clicks", "tokens"]):
        small_batches(bench, small)
