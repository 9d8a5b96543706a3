"""One small data set for each format and payload. test_conformance.py tests them all."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import recordmill as rm
from arrayrecord_files import write_arrayrecord
from arrow_files import write_arrow
from helpers import example, write_jsonl, write_tfrecord
from mds_files import write_mds
from recordio_files import (
    PNG,
    REC_MAGIC,
    fluid_record,
    fluid_tensor,
    image_record,
    paddle_chunk,
    sagemaker_entry,
    write_rec,
)
from run_files import event, simple_value, write_capture, write_events
from tar_files import npy, write_tar

SHARDS = [range(100), range(100, 101), range(101, 240)]


@dataclass(frozen=True)
class Sample:
    format: str
    # Fills a folder with a shard for each range of row numbers, and returns what to open.
    write: Callable
    # Row number n as `pyarrow.Table.to_pylist` gives it.
    row: Callable
    # The column whose value in row n is n.
    number: str = "id"
    arguments: dict = field(default_factory=dict)


def per_file(suffix, write):
    """Makes a Sample's `write` from write(path, numbers)."""

    def write_shards(folder, shards):
        for shard, numbers in enumerate(shards):
            write(folder / f"part-{shard}{suffix}", numbers)
        return folder / f"part-*{suffix}"

    return write_shards


def blob(n):
    """Makes the last shard larger than a chunk of 1 MiB, and some MXNet records multi-part."""
    return PNG + REC_MAGIC * (n % 3) + bytes([n]) * (9000 if n > 100 else n)


def steps(n):
    return list(range(n, n + 1 + n % 4))


def example_row(n):
    return {"blob": blob(n), "id": n, "steps": steps(n)}


def tfrecord(compression=None):
    def write(path, numbers):
        write_tfrecord(path, map(example_row, numbers), compression)

    return Sample("tfrecord", per_file(".tfrecord", write), example_row)


def jsonl(compression=None):
    def row(n):
        meta = {"odd": n % 2 == 1, "half": n / 2}
        return {"text": "é\n" * (1200 if n > 100 else n), "id": n, "steps": steps(n), "meta": meta}

    def write(path, numbers):
        write_jsonl(path, map(row, numbers), compression)

    return Sample("jsonl", per_file(".jsonl", write), row)


def write_parquet(path, numbers):
    pq.write_table(pa.Table.from_pylist([*map(example_row, numbers)]), path, row_group_size=30)


def arrow(**options):
    def write(path, numbers):
        write_arrow(path, pa.Table.from_pylist([*map(example_row, numbers)]), 30, **options)

    return Sample("arrow", per_file(".arrow", write), example_row)


def mds(steps_encoding, **options):
    columns = {"blob": "bytes", "id": "int", "steps": steps_encoding}

    def write(folder, shards):
        rows = ([*map(row, numbers)] for numbers in shards)
        return write_mds(folder, columns, *rows, **options)

    def row(n):
        return example_row(n) | ({"steps": [n, -n]} if steps_encoding.endswith(":2") else {})

    return Sample("mds", write, row)


def arrayrecord(group_size, codec):
    def write(path, numbers):
        write_arrayrecord(path, (example(example_row(n)) for n in numbers), group_size, codec)

    return Sample("arrayrecord", per_file(".array_record", write), example_row)


def paddle(dialect, codec):
    def record(n):
        return fluid_record(fluid_tensor(n), fluid_tensor(steps(n), [[0, len(steps(n))]]))

    def write(path, numbers):
        groups = (numbers[at : at + 7] for at in range(0, len(numbers), 7))
        path.write_bytes(b"".join(paddle_chunk([*map(record, g)], dialect, codec) for g in groups))

    def row(n):
        return {"tensor_0": n, "tensor_1": steps(n), "tensor_1_lod": [[0, len(steps(n))]]}

    return Sample("paddle-recordio", per_file(".recordio", write), row, "tensor_0")


def write_images(path, numbers):
    write_rec(path, (image_record(n / 2, n, blob(n)) for n in numbers), (7 * n for n in numbers))


def write_faces(path, numbers):
    records = [image_record(n, n + 1, blob(n)) for n in numbers]
    records.insert(len(records) // 2, image_record([1, 2], 0, b""))
    write_rec(path, records)


def write_sagemaker(path, numbers):
    def record(n):
        features = sagemaker_entry(1, "values", np.float32(steps(n)))
        return features + sagemaker_entry(2, "values", np.int32([n]))

    write_rec(path, map(record, numbers), (f"row-{n}" for n in numbers))


def write_ctf(path, numbers):
    lines = (
        f"{3 * n} |word {step}:0.5" + f" |id {n}" * (step == n)
        for n in numbers
        for step in steps(n)
    )
    path.write_text("\n".join(lines) + "\n")


def ctf_row(n):
    return {"word": [[{"index": step, "value": 0.5}] for step in steps(n)], "id": n, "_key": 3 * n}


def write_scalars(path, numbers):
    write_events(
        path.parent, (event(n, simple_value(f"t{n % 3}", n / 2)) for n in numbers), path.name
    )


def scalar_row(n):
    return {"run": ".", "tag": f"t{n % 3}", "step": n, "wall_time": 1.7e9, "value": n / 2}


def frame_row(n):
    return {"frame_ms": n, "memory_mb": 1, "odd": n if n % 2 else None, "_flame": blob(n)}


def write_frames(path, numbers):
    write_capture(path, [{k: v for k, v in frame_row(n).items() if v is not None} for n in numbers])


def write_tokens(path, numbers):
    np.save(path, np.int32(numbers)[:, None])


def tar_row(n):
    text = f"é {n}" if n % 3 else None
    row = {"cls": n, "png": blob(n), "json": {"half": n / 2}, "npy": steps(n), "txt": text}
    return row | {"_key": f"k{n}"}


def tar(compression=None, **options):
    def members(n):
        row = tar_row(n)
        yield f"k{n}.cls", b"%d" % n
        yield f"k{n}.png", row["png"]
        yield f"k{n}.json", json.dumps(row["json"], indent=2).encode()
        yield f"k{n}.npy", npy(row["npy"])
        if row["txt"] is not None:
            yield f"k{n}.txt", row["txt"].encode()

    def write(path, numbers):
        write_tar(path, (each for n in numbers for each in members(n)), compression, **options)

    return Sample("webdataset", per_file(".tar", write), tar_row, "cls")


SAMPLES = {
    "tfrecord": tfrecord(),
    "tfrecord-gzip": tfrecord("gzip"),
    "tfrecord-zstd": tfrecord("zstd"),
    "jsonl": jsonl(),
    "jsonl-gzip": jsonl("gzip"),
    "jsonl-zstd": jsonl("zstd"),
    "parquet": Sample("parquet", per_file(".parquet", write_parquet), example_row),
    "arrow-stream": arrow(),
    "arrow-feather": arrow(footer=True, compression="lz4"),
    "mds": mds("ndarray:int64:2"),
    "mds-zstd": mds("ndarray", compression="zstd", hashes=["sha1"]),
    "arrayrecord": arrayrecord(1, None),
    "arrayrecord-zstd": arrayrecord(7, "zstd"),
    "paddle-fluid": paddle("fluid", "snappy"),
    "paddle-go": paddle("go", "gzip"),
    "paddle-python": paddle("python", "none"),
    "mxnet-image": Sample(
        "mxnet-recordio",
        per_file(".rec", write_images),
        lambda n: {"label": n / 2, "id": n, "id2": 0, "content": blob(n), "_key": 7 * n},
    ),
    "mxnet-insightface": Sample(
        "mxnet-recordio",
        per_file(".rec", write_faces),
        lambda n: {"image": blob(n), "label": n, "_key": n + 1},
        "label",
        {"payload": "insightface"},
    ),
    "mxnet-sagemaker": Sample(
        "mxnet-recordio",
        per_file(".rec", write_sagemaker),
        lambda n: {"features": steps(n), "label": n, "_key": f"row-{n}"},
        "label",
    ),
    "tfevents": Sample("tfevents", per_file(".tfevents", write_scalars), scalar_row, "step"),
    "tokens": Sample(
        "tokens",
        per_file(".npy", write_tokens),
        lambda n: {"input_ids": n},
        "input_ids",
        {"features": {"input_ids": rm.Feature(shape=())}},
    ),
    "webdataset": tar(mtime=0.5),
    "webdataset-gzip": tar("gzip"),
    "vor": Sample("vor", per_file(".vor", write_frames), frame_row, "frame_ms"),
    "ctf": Sample(
        "ctf", per_file(".ctf", write_ctf), ctf_row, "id", {"options": {"chunk_size": 900}}
    ),
}
