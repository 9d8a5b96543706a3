"""Ray Data

The `clicks` workload is read into the object store of a local Ray cluster with two workers. Ray's
own reader is slow, so it gets only a sample: the first 2,048 records of each shard. We try it with
its defaults, with one block per worker, and with that and "malloc". Recordmill is timed on the
whole workload and on the sample, where Ray's fixed cost per job counts most.
"""

import itertools
from functools import partial

import numpy as np

from harness.bench import Bench
from harness.digest import digest
from harness.local_ray import local_ray
from harness.settings import Setting
from harness.table import Goal
from harness.trial import Trial
from harness.workloads import WORKLOADS

SAMPLE = 2048
BLOCK_PER_WORKER = Setting("a block per worker", {"blocks": 2})
RAY_SETTINGS = [Setting("defaults"), BLOCK_PER_WORKER, BLOCK_PER_WORKER.with_malloc()]


def write_sample(trial: Trial, folder: str, paths: list[str]) -> None:
    import tensorflow as tf

    for shard, path in enumerate(paths):
        with tf.io.TFRecordWriter(f"{folder}/clicks-{shard}.tfrecords") as writer:
            for record in itertools.islice(tf.data.TFRecordDataset(path), SAMPLE):
                writer.write(record.numpy())


def read(
    trial: Trial, ours: bool, sources: dict[str, list[str]], blocks: int | None = None
) -> None:
    import ray.data

    import recordmill.ray

    theirs = partial(ray.data.read_tfrecords, override_num_blocks=blocks)
    reader = recordmill.ray.read if ours else theirs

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
    they = bench.search(read, "ray", RAY_SETTINGS, ours=False, sources=sample)
    bench.same_values(we, they)
    table = bench.table(
        "Reading into Ray, in records per second",
        ["Recordmill reads", "`recordmill.ray.read`", "`ray.data.read_tfrecords`", "Ratio"],
    )
    best = they.per_wall("sample").rate
    for name in ("sample", "whole"):
        rate = we[name].per_wall
        table.row(f"the {name}", rate, best, Goal(rate / best, 10))
    peers = {"`ray.data.read_tfrecords`": best}
    bench.headline("TFRecord into Ray", we["sample"].per_wall, peers, unit="records per second")
