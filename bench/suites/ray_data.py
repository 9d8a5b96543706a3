"""Ray Data

`clicks`, read into the object store of a local Ray with two workers. Ray's own reader is slow, so
it gets the first 2,048 records of each shard; Recordmill is timed on that sample, where Ray's fixed
cost for a job counts most, and on the whole. Each figure is the median of three after a warm-up.
"""

import itertools
from functools import partial

import numpy as np

from harness.bench import Bench
from harness.digest import digest
from harness.local_ray import local_ray
from harness.table import Goal
from harness.trial import Trial
from harness.workloads import WORKLOADS

SAMPLE = 2048


def write_sample(trial: Trial, folder: str, paths: list[str]) -> None:
    import tensorflow as tf

    for shard, path in enumerate(paths):
        with tf.io.TFRecordWriter(f"{folder}/clicks-{shard}.tfrecords") as writer:
            for record in itertools.islice(tf.data.TFRecordDataset(path), SAMPLE):
                writer.write(record.numpy())


def read(trial: Trial, ours: bool, sources: dict[str, list[str]]) -> None:
    import ray.data

    import recordmill.ray

    reader = recordmill.ray.read if ours else ray.data.read_tfrecords

    def count(paths: list[str]) -> int:
        return reader(paths).materialize().count()

    with local_ray():
        tables = reader(sources["sample"]).iter_batches(batch_size=None, batch_format="pyarrow")
        batches = (
            {name: np.array([v or 0 for v in values]) for name, values in table.to_pydict().items()}
            for table in tables
        )
        trial.delivered(digest(batches, WORKLOADS["clicks"].columns))
        for name, paths in sources.items():
            trial.time(partial(count, paths), name, warm_up=name != "sample")


def run(bench: Bench) -> None:
    paths = bench.workload("clicks")
    folder = bench.generate("clicks-sample", write_sample, "tensorflow", paths=paths)
    sample = {"sample": sorted(map(str, folder.iterdir()))}
    we = bench.measure(read, "ray", ours=True, sources=sample | {"whole": paths})
    they = bench.measure(read, "ray", ours=False, sources=sample)
    bench.same_values(we, they)
    table = bench.table(
        "Records per second",
        ["Recordmill reads", "`recordmill.ray.read`", "`ray.data.read_tfrecords`", "Ratio"],
    )
    for name in ("sample", "whole"):
        rate = we[name].per_wall
        table.row(f"the {name}", rate, they.timing.per_wall, Goal(rate / they.timing.per_wall, 10))
