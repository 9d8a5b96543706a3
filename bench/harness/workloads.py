"""The seeded TFRecord workloads, written by TensorFlow's own writer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

SHARDS = 4
VOCABULARY = 50_257

Record = dict[str, Any]


@dataclass(frozen=True)
class Column:
    kind: str  # "int64", "float" or "bytes"
    length: int | None = 1  # None varies.
    absent: float = 0.0  # The share of records that lack it.


@dataclass(frozen=True)
class Workload:
    records: int
    batch_size: int
    columns: dict[str, Column]
    make: Callable[[np.random.Generator, int], Iterator[Record]]
    shuffle_buffer: int = 10_000
    has_gzip_form: bool = False


def _click_columns() -> dict[str, Column]:
    names = [f"I{i}" for i in range(1, 14)] + [f"C{i}" for i in range(1, 27)]
    absent = dict(zip(names[::3], np.linspace(0.05, 0.5, 13).tolist(), strict=True))
    return {"label": Column("int64")} | {
        name: Column("float" if name[0] == "I" else "int64", absent=absent.get(name, 0.0))
        for name in names
    }


def _clicks(rng: np.random.Generator, count: int) -> Iterator[Record]:
    columns = {"label": (rng.random(count) < 0.25).astype(np.int64).tolist()}
    for i in range(1, 14):
        columns[f"I{i}"] = np.log1p(rng.geometric(0.02, count)).tolist()
    for i in range(1, 27):
        # A feature's categories hash to the same ids in every shard.
        ids = np.random.default_rng(i).integers(0, 2 ** (32 if i % 2 else 63), 100_000)
        columns[f"C{i}"] = ids[rng.zipf(1.2, count) % len(ids)].tolist()
    present = {
        name: (rng.random(count) >= column.absent).tolist()
        for name, column in _click_columns().items()
    }
    for row in range(count):
        yield {name: [values[row]] for name, values in columns.items() if present[name][row]}


def _tokens(rng: np.random.Generator, count: int) -> Iterator[Record]:
    share = np.cumsum(1 / np.arange(1, VOCABULARY + 1))
    id_at_quantile = np.searchsorted(share, np.linspace(0, share[-1], 1 << 20, endpoint=False))
    for length in rng.integers(64, 2049, count):
        yield {"tokens": id_at_quantile[rng.integers(0, 1 << 20, length)].tolist()}


def _embeddings(rng: np.random.Generator, count: int) -> Iterator[Record]:
    for number in rng.integers(0, 2**40, count).tolist():
        yield {"embedding": rng.standard_normal(768, np.float32).tolist(), "id": [number]}


def _images(rng: np.random.Generator, count: int) -> Iterator[Record]:
    for size in rng.integers(80_000, 140_001, count):
        yield {
            "image": [rng.bytes(size)],
            "label": [int(rng.integers(1000))],
            "name": [b"%012x.jpg" % rng.integers(2**48)],
        }


WORKLOADS = {
    "clicks": Workload(262_144, 4096, _click_columns(), _clicks, has_gzip_form=True),
    "tokens": Workload(
        131_072, 256, {"tokens": Column("int64", None)}, _tokens, has_gzip_form=True
    ),
    "embeddings": Workload(
        81_920, 1024, {"embedding": Column("float", 768), "id": Column("int64")}, _embeddings
    ),
    "images": Workload(
        3072,
        64,
        {"image": Column("bytes"), "label": Column("int64"), "name": Column("bytes")},
        _images,
        shuffle_buffer=1000,
    ),
}


def shard_paths(folder: Path, name: str, gzip: bool = False) -> list[str]:
    suffix = ".tfrecord.gz" if gzip else ".tfrecord"
    return [str(folder / f"{name}-{i:05}-of-{SHARDS:05}{suffix}") for i in range(SHARDS)]


def write(folder: Path, name: str) -> None:
    """Needs TensorFlow."""
    import tensorflow as tf

    workload = WORKLOADS[name]
    lists = {key: f"{column.kind}_list" for key, column in workload.columns.items()}
    for shard in range(SHARDS):
        writers = [tf.io.TFRecordWriter(shard_paths(folder, name)[shard])]
        if workload.has_gzip_form:
            writers.append(tf.io.TFRecordWriter(shard_paths(folder, name, True)[shard], "GZIP"))
        for record in workload.make(np.random.default_rng([7, shard]), workload.records // SHARDS):
            example = tf.train.Example()
            features = example.features.feature
            for key, values in record.items():
                getattr(features[key], lists[key]).value.extend(values)
            payload = example.SerializeToString()
            for writer in writers:
                writer.write(payload)
        for writer in writers:
            writer.close()


# A case is a workload, or its gzip form.
CASES = [*WORKLOADS] + [f"{name}-gzip" for name, w in WORKLOADS.items() if w.has_gzip_form]


# What each workload holds, in words that need no look-up.
_CONTENTS = {"clicks": "click logs", "tokens": "token ids"}


def job_name(format_name: str, case: str) -> str:
    """Names a case in the summary, as in "gzipped TFRecord click logs"."""
    name = case.removesuffix("-gzip")
    job = f"{format_name} {_CONTENTS.get(name, name)}"
    return job if name == case else f"gzipped {job}"


def workload_of(case: str) -> Workload:
    return WORKLOADS[case.removesuffix("-gzip")]
