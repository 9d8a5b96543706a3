"""Resuming, random access and many shards

The first two tables use the TFRecord [workloads](#workloads). What can happen only once, such as a
first open, is timed once.
"""

import itertools
import json
import resource
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

from harness import readers, settings
from harness.bench import Bench
from harness.digest import digest
from harness.headline import Place
from harness.table import Goal, times
from harness.trial import Trial
from harness.workloads import job_name, workload_of

PERCENTS = (1, 99)
SHARDS, RECORDS_A_SHARD = 10_000, 10


def our_resume(trial: Trial, case: str, paths: list[str]) -> None:
    import recordmill as rm

    workload, data = workload_of(case), rm.open(paths)

    def resume(state: str, expected: dict[str, int]) -> int:
        loader = data.batches(workload.batch_size, shuffle=True, fill=0)
        loader.load_state_dict(json.loads(state))
        assert digest([next(iter(loader))], workload.columns) == expected
        return 1

    for percent in PERCENTS:
        loader = data.batches(workload.batch_size, shuffle=True, fill=0)
        batches = iter(loader)
        for _ in itertools.islice(batches, max(1, len(loader) * percent // 100)):
            pass
        state = json.dumps(loader.state_dict())
        expected = digest([next(batches)], workload.columns)
        del batches, loader
        trial.time(partial(resume, state, expected), str(percent))
        trial.note(**{f"bytes {percent}": len(state)})


def tf_resume(trial: Trial, case: str, paths: list[str], scratch: str, pipeline: str) -> None:
    import tensorflow as tf

    workload, tf_data = workload_of(case), readers.TfData(pipeline)
    records = tf_data.records(paths).shuffle(workload.shuffle_buffer, seed=7)
    data = tf_data.parsed(records, workload, workload.batch_size)

    def next_digest(batches: object) -> dict[str, int]:
        return digest([tf.nest.map_structure(np.asarray, next(batches))], workload.columns)

    def resume(prefix: str, expected: dict[str, int]) -> int:
        batches = iter(data)
        tf.train.Checkpoint(batches=batches).read(prefix).assert_consumed()
        assert next_digest(batches) == expected
        return 1

    for percent in PERCENTS:
        batches = iter(data)
        steps = workload.records // workload.batch_size
        for _ in itertools.islice(batches, max(1, steps * percent // 100)):
            pass
        folder = Path(scratch) / f"{case}-{percent}"
        prefix = tf.train.Checkpoint(batches=batches).write(folder / "state")
        trial.time(partial(resume, prefix, next_digest(batches)), str(percent))
        trial.note(**{f"bytes {percent}": sum(f.stat().st_size for f in folder.iterdir())})


def random_access(trial: Trial, case: str, paths: list[str]) -> None:
    import recordmill as rm

    data, rng = rm.open(paths), np.random.default_rng(7)
    count = 40 if case.endswith("-gzip") else 4000

    def take() -> int:
        data.take(rng.integers(len(data), size=256))
        return 256

    trial.time(lambda: len([data[int(i)] for i in rng.integers(len(data), size=count)]), "random")
    trial.time(lambda: len([data[i] for i in range(4000)]), "consecutive")
    trial.time(take, "take")


def write_small_shards(trial: Trial, folder: str) -> None:
    import tensorflow as tf

    for shard in range(SHARDS):
        with tf.io.TFRecordWriter(f"{folder}/small-{shard:05}-of-{SHARDS:05}") as writer:
            for number in range(shard * RECORDS_A_SHARD, (shard + 1) * RECORDS_A_SHARD):
                example = tf.train.Example()
                example.features.feature["id"].int64_list.value.append(number)
                writer.write(example.SerializeToString())


def many_shards(trial: Trial, folder: str) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    import recordmill as rm

    trial.time(lambda: len(rm.open(folder)), "first", warm_up=False, repeats=1)
    trial.time(lambda: len(rm.open(folder)), "later", warm_up=False)
    loader = rm.open(folder).batches(1024, shuffle=True)
    ids = np.concatenate([batch["id"] for batch in loader])
    assert np.array_equal(np.sort(ids), np.arange(SHARDS * RECORDS_A_SHARD))
    trial.time(lambda: sum(len(batch["id"]) for batch in loader), "epoch", warm_up=False)


def huge_order(trial: Trial, program: str) -> None:
    output = subprocess.run([program, "--benchmark_format=json"], capture_output=True, check=True)
    unit = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}
    runs = json.loads(output.stdout)["benchmarks"]
    trial.note(
        seconds=max(run["real_time"] * unit[run["time_unit"]] for run in runs),
        peak_mb=resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6,
    )


def run(bench: Bench) -> None:
    table = bench.table(
        "From a saved state to the next batch",
        ["Data", "Library", "Seconds at 1%", "Seconds at 99%", "Ratio", "Largest state, bytes"],
        "The state is saved at 1% and at 99% of an epoch, and each library must then deliver the "
        "batch that followed. Recordmill refills a shuffle window of up to 256 MiB from the files. "
        "tf.data's checkpoint holds its whole buffer of 10,000 records.",
    )
    for case, paths in bench.cases(["clicks", "tokens", "tokens-gzip"]).items():
        we = bench.measure(our_resume, case=case, paths=paths)
        arguments = {"case": case, "paths": paths, "scratch": bench.scratch}
        search = bench.search(tf_resume, "tensorflow", settings.TF_SERIAL, **arguments)
        they = min(search.results.values(), key=lambda run: run["1"].wall + run["99"].wall)
        for name, result in (("Recordmill", we), ("tf.data", they)):
            ratio, size = result["99"].wall / result["1"].wall, max(result.notes.values())
            cells = [times(ratio), size]
            if result is we:
                cells = [Goal(ratio, at_most=1.25), Goal(size, at_most=1024, unit="")]
            table.row(case, name, result["1"].wall, result["99"].wall, *cells)
        ours, theirs = (2 / (run["1"].wall + run["99"].wall) for run in (we, they))
        job = f"resuming {job_name('TFRecord', case)}"
        place = Place.SUMMARY if case == "clicks" else Place.IF_BEHIND
        bench.headline(job, ours, {"tf.data": theirs}, place, "resumes per second")

    table = bench.table(
        "Random access, in records per second",
        ["Data", "Random `ds[i]`", "Consecutive `ds[i]`", "`take` of 256 random rows"],
    )
    for case, paths in bench.cases(["clicks", "clicks-gzip", "tokens", "tokens-gzip"]).items():
        result = bench.measure(random_access, case=case, paths=paths)
        table.row(case, *(timing.per_wall for timing in result.timings.values()))

    table = bench.table(
        "Many shards and many records",
        ["Task", "Seconds", "Peak MB"],
        "The shards have 10 records each, and the process may open only 256 files. The last row "
        "is one rank's start on a synthetic table of 10 million chunks: the slowest case of "
        "`src/order/order_benchmark.cc`.",
    )
    if bench.wants("shards"):
        folder = bench.generate("small-shards", write_small_shards, "tensorflow")
        result = bench.measure(many_shards, folder=folder)
        table.row("The first open of 10,000 shards", result["first"].wall, None)
        table.row("A later open", result["later"].wall, None)
        table.row("A shuffled epoch of them", result["epoch"].wall, result.peak_mb)

    if bench.wants("order"):
        notes = bench.measure(huge_order, program=bench.program("order_benchmark")).notes
        table.row(
            "Ordering 10 billion records",
            Goal(notes["seconds"], at_most=3, unit=""),
            Goal(notes["peak_mb"], at_most=300, unit=""),
        )
