"""Stores what the Recordmill on the path writes, in a new folder. See README.md."""

import json
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import recordmill as rm
from helpers import write_tfrecord
from parquet_files import EVERY_TYPE, random_table
from recordio_files import PNG
from releases import cases
from releases.contents import contents
from samples import SAMPLES, tfrecord
from tfds_files import dictionary, sequence, tensor, write_tfds

SHARDS = [range(20 * shard, 20 * shard + 20) for shard in range(5)] + [range(100, 240)]
MEGABYTE = 1_000_000


def write_inputs(folder):
    for name, sample in (SAMPLES | {"tfrecord-zlib": tfrecord("zlib")}).items():
        (folder / name).mkdir()
        sample.write(folder / name, SHARDS)

    def episode(n):
        steps = np.arange(10 * n, 10 * n + 1 + n % 5)
        return {"id": n, "steps/number": steps, "steps/action": steps.astype("f4")}

    step = dictionary({"number": tensor("int64"), "action": tensor("float32")})
    features = dictionary({"id": tensor("int64"), "steps": sequence(step)})
    write_tfds(folder / "tfds", features, train=[[*map(episode, shard)] for shard in SHARDS])

    def filled(count, size):
        return ({"id": n, "filler": bytes(size)} for n in range(count))

    write_tfrecord(folder / "long.tfrecord.gz", filled(150, 100_000), "gzip")
    write_tfrecord(folder / "join-right.tfrecord.gz", filled(144, MEGABYTE), "gzip")

    a_page_per_row = {"compression": "zstd", "use_dictionary": False, "write_batch_size": 1}
    a_page_per_row |= {"data_page_size": MEGABYTE // 2, "write_statistics": ["id"]}
    large = pa.Table.from_pylist([*filled(160, MEGABYTE)])
    pq.write_table(large, folder / "large-groups.parquet", row_group_size=80, **a_page_per_row)
    right = large.append_column("score", pa.array(np.ones(160, "f4")))
    pq.write_table(right, folder / "join-right.parquet", row_group_size=10, **a_page_per_row)
    pq.write_table(pa.table({"id": range(0, 144, 2)}), folder / "join-left.parquet", 2)


def write_files(folder):
    def write(name, rows, **arguments):
        with rm.Writer(folder / name, **arguments) as writer:
            writer.write_batch(rows)

    def numbered(count=5, first=0):
        numbers = range(first, first + count)
        return {
            "id": list(numbers),
            "weight": [None if n % 2 else n / 4 for n in numbers],
            "tokens": [list(range(n + 1)) for n in numbers],
            "matrix": np.arange(count * 6, dtype="f4").reshape(count, 2, 3),
        }

    examples = numbered() | {"text": [f"naïve {n}" for n in range(5)]}
    raw = {"record": [b"\xff" * n for n in range(1, 6)]}
    for ending in ("", ".gz", ".zlib"):
        write(f"examples.tfrecord{ending}", examples)
        write(f"text.ctf{ending}", numbered())
    write("sequences.tfrecord", {"id": [0, 1], "frames": [[[1, 2], [3]], [[4]]]})
    write("raw.tfrecord", raw)
    for codec in ("none", "snappy", "gzip", "zstd", "lz4", "brotli"):
        write(f"{codec}.parquet", examples, compression=codec)
    write("every-type.parquet", random_table(EVERY_TYPE, 6))
    tensors = {name: numbered()[name] for name in ("id", "tokens", "matrix")}
    for dialect in ("fluid", "go", "python"):
        for codec in ("none", "snappy", "gzip")[: 2 if dialect == "fluid" else 3]:
            options = {"dialect": dialect, "chunk_records": 2}
            write(f"{dialect}-{codec}.recordio", tensors, compression=codec, options=options)
    write("raw.recordio", raw)
    write("raw.rec", raw)
    write("images.rec", {"_key": [5, 9], "label": [1.0, 2.0], "content": [PNG, PNG + b"x"]})
    write("sagemaker.rec", {"label": [1, 0], "features": np.eye(2, dtype="f4")})
    for name in ("appended.tfrecord.gz", "appended.parquet", "appended.ctf"):
        write(name, numbered())
        write(name, numbered(3, first=5), append=True)
    write("set.tfrecord", examples, shard_size=2)


def pin_states(inputs):
    for name, case in cases.CASES.items():
        data = case.open(inputs)
        before, state = cases.start(case, data)
        after = {
            str(ranks): cases.resume(case, data, state, ranks)
            for ranks in (cases.SAVING_RANKS, cases.OTHER_RANKS)
        }
        yield name, {"state": state, "before": before, "after": after}


def save(path, entries):
    """A JSON object with one entry per line."""
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries)
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def anonymous(member):
    member.mtime = member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main(commit):
    warnings.simplefilter("ignore", rm.DataWarning)
    folder = Path(__file__).parent / commit
    folder.mkdir()  # Fails for a release that is pinned already.
    (folder / "written").mkdir()
    write_files(folder / "written")
    files = sorted(path for path in (folder / "written").iterdir() if path.suffix != ".idx")
    save(folder / "written.json", ((path.name, contents(path)) for path in files))
    with tempfile.TemporaryDirectory() as inputs:
        write_inputs(Path(inputs))
        with tarfile.open(folder / "inputs.tar.xz", "w:xz") as archive:
            archive.add(inputs, ".", filter=anonymous)
        save(folder / "states.json", pin_states(Path(inputs)))


if __name__ == "__main__":
    main(sys.argv[1])
