"""Shuffling and memory

This measures how well a shuffle mixes sorted data. The data is 3 GB in rows of 1 KiB, sorted into
100 classes. We count the classes per batch of 256 over a rank's first 3,000 batches, which span
three shuffle windows. More classes mean better mixing.

The rows are filled with zeros so that the files are quick to write, and Parquet's row groups have
128 MB. tf.data reads the TFRecord shards in random order, four at a time, through a shuffle buffer.
"""

import itertools
import shutil
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from harness.bench import Bench
from harness.table import Goal, times
from harness.trial import Trial

ROWS, CLASSES, ROW_BYTES, SHARDS = 3_000_000, 100, 1024, 24
BATCH_SIZE, STEPS = 256, 3000
FORMATS = {
    "Parquet": "parquet",
    "TFRecord": "tfrecord",
    "TFRecord, gzip": "tfrecord.gz",
    "JSON Lines": "jsonl",
    "JSON Lines, a zstd frame per file": "jsonl.zst",
    "MXNet RecordIO": "rec",
}
TF_BUFFERS = [10_000, 250_000]
SOURCE_ROWS = 20_000
SAMPLED_ROWS = 400_000


def _write_sorted(trial: Trial, folder: str, suffix: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    import recordmill as rm

    rows = ROWS // SHARDS
    filler = pa.array(["0" * ROW_BYTES]).take(np.zeros(rows, np.int32))
    for shard in range(SHARDS):
        labels = np.arange(shard * rows, (shard + 1) * rows) * CLASSES // ROWS
        path = Path(folder) / f"{shard:02}.{suffix}"
        if suffix == "parquet":
            pq.write_table(
                pa.table({"label": labels, "content": filler}), path, use_dictionary=False
            )
        elif suffix == "jsonl.zst":
            with pa.CompressedOutputStream(str(path), "zstd") as out:
                for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
                    out.write(
                        b'{"label":%d,"content":"%s"}\n' % (label, b"0" * ROW_BYTES) * int(count)
                    )
        else:
            content = filler if suffix == "jsonl" else filler.cast(pa.binary())
            labels = labels.astype("f4") if suffix == "rec" else labels
            with rm.Writer(path) as writer:
                writer.write_batch(pa.table({"label": labels, "content": content}))


def _note_classes(trial: Trial, labels: Iterable[Any]) -> None:
    counts = [len(np.unique(batch)) for batch in itertools.islice(labels, STEPS)]
    trial.note(classes=float(np.mean(counts)))


def _open(folder: str) -> Any:
    import recordmill as rm

    # Zeros are no picture, so RecordIO has to be told that its records have labels.
    return rm.open(folder, payload="image" if folder.endswith("-rec") else None)


def build_index(trial: Trial, folder: str) -> None:
    _open(folder)


def our_classes(trial: Trial, folder: str, **options: Any) -> None:
    loader = _open(folder).batches(BATCH_SIZE, shuffle=True, **options)
    _note_classes(trial, (batch["label"] for batch in loader))


def full_shuffle(trial: Trial) -> None:
    labels = np.random.default_rng(7).permutation(ROWS) * CLASSES // ROWS
    _note_classes(trial, labels[: STEPS * BATCH_SIZE].reshape(STEPS, BATCH_SIZE))


def tf_data_classes(trial: Trial, folder: str, buffer: int) -> None:
    import tensorflow as tf

    files = tf.data.Dataset.list_files(f"{folder}/*.tfrecord", shuffle=True, seed=7)
    records = files.interleave(tf.data.TFRecordDataset, cycle_length=4).shuffle(buffer, seed=7)
    spec = {"label": tf.io.FixedLenFeature([], tf.int64)}
    batches = records.batch(BATCH_SIZE).map(lambda batch: tf.io.parse_example(batch, spec))
    _note_classes(trial, (batch["label"] for batch in batches.as_numpy_iterator()))


def _mixing(bench: Bench) -> None:
    table = bench.table(
        "Classes per batch of sorted data",
        ["Reader", "Classes", "Peak MiB"],
        "Compressed files mix less, because a window holds only 64 gzip chunks, or parts of 16 "
        "zstd frames.",
    )
    table.row("A full shuffle", bench.measure(full_shuffle).notes["classes"], None)
    for name, suffix in FORMATS.items():
        if not bench.wants(suffix):
            continue
        folder = bench.generate(f"sorted-{suffix}", _write_sorted, suffix=suffix)
        bench.measure(build_index, folder=folder)
        ours = bench.measure(our_classes, folder=folder)
        classes, peak = ours.notes["classes"], ours.peak_mb * 1e6 / 2**20
        if suffix == "parquet":
            classes = Goal(classes, at_least=60, unit="")
        table.row(name, classes, Goal(peak, at_most=800, unit=""))
        if suffix == "parquet":
            old = bench.measure(our_classes, folder=folder, order=1)
            table.row("Parquet, `order=1`", old.notes["classes"], old.peak_mb * 1e6 / 2**20)
    for buffer in TF_BUFFERS if bench.wants("tf.data") else []:
        folder = bench.generate("sorted-tfrecord", _write_sorted, suffix="tfrecord")
        they = bench.measure(tf_data_classes, "tensorflow", folder=folder, buffer=buffer)
        table.row(
            f"tf.data, a buffer of {buffer:,}", they.notes["classes"], they.peak_mb * 1e6 / 2**20
        )


def _write_sources(trial: Trial, folder: str) -> None:
    import recordmill as rm

    values = np.random.default_rng(7).integers(0, 16, (SOURCE_ROWS, 256)).astype("f4")
    with rm.Writer(f"{folder}/0.tfrecord.gz") as writer:
        writer.write_batch({"id": np.arange(SOURCE_ROWS), "x": values})
    for copy in range(1, 200):
        shutil.copy(f"{folder}/0.tfrecord.gz", f"{folder}/{copy}.tfrecord.gz")


def mixture_epoch(trial: Trial, folder: str, sources: int, memory: str | None) -> None:
    import recordmill as rm

    warnings.simplefilter("ignore", rm.DataWarning)
    mixture = rm.mix([rm.open(f"{folder}/{source}.tfrecord.gz") for source in range(sources)])
    loader = mixture.batches(BATCH_SIZE, shuffle=True, memory=memory)
    # Few sources make a short epoch, which is repeated.
    few = sources < 40
    trial.time(lambda: sum(len(b["id"]) for b in loader), warm_up=few, repeats=5 if few else 1)


def _sources(bench: Bench) -> None:
    table = bench.table(
        "Mixtures of many sources",
        ["Sources", "`memory`", "Records per CPU-second", "Ratio to 4 sources", "Peak MiB"],
        "Each source is a gzip file of 20,000 records of 1 KiB, and the epoch is read to its end.",
    )
    folder = bench.generate("sources", _write_sources)
    four = None
    for sources, memory in [(4, None), (40, None), (200, None), (40, "256MiB")]:
        ours = bench.measure(mixture_epoch, folder=folder, sources=sources, memory=memory)
        rate = ours.timing.per_cpu
        four = four or rate
        ratio = Goal(rate / four, at_least=0.5) if sources == 40 else times(rate / four)
        table.row(str(sources), memory or "default", rate, ratio, ours.peak_mb * 1e6 / 2**20)


def _write_with_datasets(trial: Trial, folder: str) -> None:
    import datasets

    rng = np.random.default_rng(7)
    text = [rng.bytes(size).hex() for size in rng.integers(50, 450, SAMPLED_ROWS)]
    rows = datasets.Dataset.from_dict({"id": np.arange(SAMPLED_ROWS), "text": text})
    rows.to_parquet(f"{folder}/train.parquet")


def sampled_epoch(trial: Trial, folder: str, library: str, cache: str) -> None:
    """Asks for rows as a DataLoader with shuffle=True does, without PyTorch's own work."""
    if library == "datasets":
        import datasets

        data = datasets.Dataset.from_parquet(f"{folder}/train.parquet", cache_dir=cache)
    else:
        import recordmill as rm

        data = rm.open(folder)
    batches = np.random.default_rng(7).permutation(SAMPLED_ROWS).reshape(-1, 64).tolist()
    trial.time(
        lambda: sum(len(data.__getitems__(rows)) for rows in batches), warm_up=False, repeats=1
    )
    trial.delivered(data.__getitems__(batches[0]))


def _sampler(bench: Bench) -> None:
    table = bench.table(
        "A random sampler on Parquet, in rows per CPU-second",
        ["Data", "Recordmill", "`datasets`", "Ratio"],
        "Both libraries get the calls that `DataLoader(ds, 64, shuffle=True)` makes in its first "
        "epoch. `datasets` wrote the file, and has converted it to Arrow before the clock starts.",
    )
    folder = bench.generate("sampled", _write_with_datasets, "jsonl")
    arguments = {"folder": folder, "cache": bench.scratch / "datasets"}
    we = bench.measure(sampled_epoch, library="recordmill", **arguments)
    they = bench.measure(sampled_epoch, "jsonl", library="datasets", **arguments)
    bench.same_values(we, they)
    ours, theirs = we.timing.per_cpu, they.timing.per_cpu
    table.row("200 MB of text", ours, theirs, Goal(ours / theirs, at_least=1))
    bench.headline("a random sampler on Parquet", ours, {"`datasets`": theirs})


def run(bench: Bench) -> None:
    _mixing(bench)
    if bench.wants("sources"):
        _sources(bench)
    if bench.wants("sampler"):
        _sampler(bench)
