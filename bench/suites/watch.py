"""Watching a run

Two logs are loaded into memory, each written by its format's own writer. One has a million
TensorBoard scalars in ten tags. The other has a million `.vor` frames with three user metrics.
Recordmill's first open builds the index, and a later open finds it in the cache.

Both peers run with Python's garbage collector off. `EventAccumulator` reads with TensorFlow, keeps
every value, and does not look for restarts. The values from `vor.Reader` go into typed arrays. For
comparison, it is also timed stepping through the frames without reading any value.
"""

import gc
import os
import random
import re
import statistics
import tempfile
import threading
import time
from array import array
from collections import defaultdict
from pathlib import Path
from typing import Any

from harness.bench import Bench
from harness.table import Goal, number, times
from harness.trial import Trial

ROWS = 1_000_000
TAGS = 10
JOBS = {"scalars": "TensorBoard scalars", "frames": "frames of a `.vor` capture"}


def write_scalars(trial: Trial, folder: str) -> None:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    rng = random.Random(0)
    with (Path(folder) / "events.out.tfevents.1700000000.bench").open("wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(wall_time=1.7e9, file_version="brain.Event:2").SerializeToString())
        for row in range(ROWS):
            event = Event(wall_time=1.7e9 + row / 100, step=row // TAGS)
            event.summary.value.add(tag=f"train/metric{row % TAGS}", simple_value=rng.random())
            writer.write(event.SerializeToString())


def write_frames(trial: Trial, folder: str) -> None:
    os.environ["VOR_RECORD"] = f"{folder}/run.vor"
    import vor

    rng = random.Random(0)
    vor.enable()
    for step in range(ROWS):
        vor.record_metric("loss", rng.random())
        vor.record_metric("learning_rate", 1e-3 * (1 - step / ROWS))
        if step % 100 == 99:
            vor.record_metric("accuracy", rng.random())
        vor.frame_mark()
    vor.flush()


def summary(values: Any) -> list[float]:
    return [len(values), round(sum(values), 3)]


def ours(trial: Trial, path: str, column: str) -> None:
    import pyarrow as pa

    import recordmill as rm

    def first_open() -> int:
        with tempfile.TemporaryDirectory() as index:
            return len(pa.table(rm.open(path, index=index)))

    trial.time(first_open, "first", repeats=5)
    trial.time(lambda: len(pa.table(rm.open(path))), "later", repeats=5)
    trial.delivered(summary(pa.table(rm.open(path))[column].to_pylist()))


def accumulator(trial: Trial, path: str) -> None:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    gc.disable()
    events = EventAccumulator(path, size_guidance={"scalars": 0}, purge_orphaned_data=False)

    def load() -> int:
        return sum(len(events.Scalars(tag)) for tag in events.Reload().Tags()["scalars"])

    trial.time(load, "load", warm_up=False, repeats=1)
    tags = events.Tags()["scalars"]
    trial.delivered(summary([scalar.value for tag in tags for scalar in events.Scalars(tag)]))


def vor_reader(trial: Trial, path: str) -> None:
    import vor

    gc.disable()
    user: dict[str, array[float]] = defaultdict(lambda: array("d"))

    def load() -> int:
        user.clear()
        system = array("d")
        for frame in vor.Reader(path):
            system.fromlist(frame.system)
            for name, value in frame.user.items():
                user[name].append(value)
        return len(user["loss"])

    trial.time(load, "load", warm_up=False)
    trial.time(lambda: sum(1 for _ in vor.Reader(path)), "step", warm_up=False)
    trial.delivered(summary(user["loss"]))


def resident_mb() -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def follow(trial: Trial, source: str, path: str) -> None:
    import recordmill as rm

    ds = rm.open(source)
    data = memoryview(Path(source).read_bytes())
    # Past the last declaration there are only frames, which can be appended again and again.
    start = ds.locate(1000).offset
    frame = data[start:][: ds.locate(1000).size]
    with open(path, "wb", buffering=0) as file:
        file.write(data[:start])
        stream = rm.stream(path, follow=True, idle_timeout=1)
        memory = []
        for _ in range(5):
            for at in range(start, len(data), 1 << 20):
                file.write(data[at:][: 1 << 20])
                while stream.poll() is not None:
                    pass
            memory.append(resident_mb())
        rows = stream.position

        written, delays = [], []

        def append() -> None:
            written.append(time.perf_counter())
            file.write(frame)

        batches = iter(stream)
        for turn in range(30):
            threading.Timer(0.05 + turn * 0.003, append).start()
            next(batches)
            delays.append(time.perf_counter() - written[-1])
        cpu = time.process_time()
        assert next(batches, None) is None
        idle = time.process_time() - cpu
    trial.note(rows=rows, growth=max(memory[-1] - memory[0], 0), delays=delays, idle=idle)


def run(bench: Bench) -> None:
    capture = bench.generate("vor-frames", write_frames, "watch") / "run.vor"
    loading = bench.table(
        "Loading a run, in rows per second",
        ["Data", "Peer", "Open", "Recordmill", "The peer", "Ratio"],
    )

    def compare(data: str, name: str, we: Any, theirs: float, target: float | None) -> None:
        for when in ("first", "later"):
            ratio = we[when].per_wall / theirs
            goal = Goal(ratio, at_least=target) if target else times(ratio)
            loading.row(data, name, when, we[when].per_wall, theirs, goal)
        if target:
            rate = we["first"].per_wall
            bench.headline(JOBS[data], rate, {name: theirs}, unit="records per second")

    if bench.wants("scalars"):
        log = bench.generate("scalars", write_scalars, "watch")
        we = bench.measure(ours, path=log, column="value")
        they = bench.search(accumulator, "tensorflow", path=log)
        bench.same_values(we, they)
        compare("scalars", "`EventAccumulator`", we, they.per_wall("load").rate, 30)

    if bench.wants("frames"):
        we = bench.measure(ours, path=capture, column="loss")
        they = bench.search(vor_reader, "watch", path=capture)
        bench.same_values(we, they)
        compare("frames", "`vor.Reader`", we, they.per_wall("load").rate, 5)
        compare("frames", "`vor.Reader`, no values", we, they.per_wall("step").rate, None)

    if bench.wants("follow"):
        notes = bench.measure(follow, source=capture, path=bench.scratch / "live.vor").notes
        table = bench.table(
            "Following a growing file",
            ["Measure", "Figure"],
            "A `.vor` capture grows while it is read. It grows in bursts while memory is measured, "
            "and by one frame at a time while the delay is measured.",
        )
        table.row("Rows followed", notes["rows"])
        table.row("Memory gained after the first fifth", Goal(notes["growth"], None, 5, "MB"))
        table.row("Median delay", f"{number(statistics.median(notes['delays']) * 1e3)} ms")
        table.row("Longest delay", Goal(max(notes["delays"]) * 1e3, at_most=200, unit="ms"))
        table.row("CPU time per idle second", f"{number(notes['idle'] * 1e3)} ms")
