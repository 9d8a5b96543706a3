"""Each fuzz target: its flags (see src/fuzz/harness.h) and its generated seeds.

A name with a slash is one of several ways to reach the same parser; those share its time.
"""

import gzip
import json
import struct
import tarfile
import zlib
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from PIL import Image

import arrayrecord_files
import mds_files
import parquet_files
import recordio_files as recordio
import recordmill as rm
import run_files
import tar_files
import tfds_files
import token_files
from arrow_files import write_arrow, write_saved
from helpers import example, sized, write_ids, zstd
from specimens import SPECIMENS, TAR, gzip_members


@dataclass
class Target:
    seeds: list
    # Paths count from the target's own folder.
    flags: dict = field(default_factory=dict)


def joined(*payloads):
    return b"<NEXT>".join(payloads)


def whole_file(name, *more):
    specimens = [s for s in SPECIMENS.values() if s.format == SPECIMENS[name].format]
    seeds = [specimen.content() for specimen in specimens]
    return lambda folder: Target([*seeds, *more], {"format": SPECIMENS[name].format})


def payloads(entry, format, *seeds):
    return lambda folder: Target(list(seeds), {"entry": entry, "format": format})


def value(encoding, *seeds):
    return lambda folder: Target(list(seeds), {"entry": "value", "encoding": encoding})


def images(format, pixels, *options):
    seeds = [tfds_files.encode(pixels, format, **each) for each in options]
    return lambda folder: Target(seeds, {"entry": "image-recipe"})


def deflate(folder):
    content = SPECIMENS["tfrecord"].content()
    members = b"".join(gzip_members(SPECIMENS["tfrecord"]))
    return Target([members, gzip.compress(content, 0), zlib.compress(content)])


def zstd_frames(folder):
    content = SPECIMENS["tfrecord"].content()
    skippable = b"\x50\x2a\x4d\x18\x02\0\0\0ab"
    sized_frame = pa.compress(content, "zstd", asbytes=True)
    return Target([zstd(content), skippable + sized_frame + zstd(content), zstd(CHAT)])


def parquet(folder):
    types = {
        "number": pa.int64(),
        "real": pa.float32(),
        "flag": pa.bool_(),
        "text": pa.string(),
        "money": pa.decimal128(9, 2),
        "list": pa.list_(pa.struct({"a": pa.int8(), "b": pa.list_(pa.binary())})),
    }
    table = parquet_files.random_table(types, 20)
    plain = {"compression": "none", "store_schema": False, "write_statistics": False}
    encodings = {
        "number": "DELTA_BINARY_PACKED",
        "real": "BYTE_STREAM_SPLIT",
        "text": "DELTA_BYTE_ARRAY",
    }
    settings = [
        {"row_group_size": 12},
        plain,
        plain | {"data_page_version": "2.0", "write_page_index": True, "max_rows_per_page": 6},
        plain | {"use_dictionary": False, "column_encoding": encodings},
    ]
    seeds = [parquet_files.write(folder, table, **each).read_bytes() for each in settings]
    return Target(seeds, {"format": "parquet"})


def arrow(folder):
    types = {
        "number": pa.int64(),
        "flag": pa.bool_(),
        "text": pa.string(),
        "list": pa.list_(pa.struct({"a": pa.int8(), "b": pa.list_(pa.binary())})),
    }
    table = parquet_files.random_table(types, 20)
    table = table.append_column("coded", table["text"].dictionary_encode())
    table = table.append_column("view", table["text"].cast(pa.string_view()))
    settings = [{}, {"footer": True}, {"compression": "lz4"}, {"use_legacy_format": True}]
    seeds = [write_arrow(folder / "seed", table, 12, **each).read_bytes() for each in settings]
    return Target(seeds, {"format": "arrow"})


def tar_archives(folder):
    members = [("a/1.cls", b"7"), ("a/._1.txt", b"?"), ("a/1.txt", b"x"), ("é" * 60 + ".cls", b"8")]
    seeds = [
        tar_files.write_tar(folder / "seed", members, dialect=dialect).read_bytes()[:8192]
        for dialect in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT)
    ]
    seeds.append(2 * TAR.content(range(2)))
    return Target(seeds, {"entry": "tar", "format": "webdataset"})


def tar_members(*members):
    """The first line of each part names a member, and the rest is its data."""
    seed = joined(*(name.encode() + b"\n" + data for name, data in members))
    return payloads("tar-members", "webdataset", seed)


def side_file(name, write, source):
    def target(folder):
        write(folder / "set")
        flags = {"file": f"set/{name}", "open": source}
        return Target([(folder / "set" / name).read_bytes()], flags)

    return target


def write_tfds(folder):
    tfds_files.write_tfds(folder, tfds_files.ROBOT, train=[[tfds_files.episode(1, 2)]])


def tfds_records(folder):
    write_tfds(folder / "set")
    flags = {"entry": "tfrecord-payloads", "open": "set"}
    flags["file"] = "set/set-train.tfrecord-00000-of-00001"
    return Target([example(tfds_files.episode(1, 2))], flags)


def write_keyed(folder):
    folder.mkdir(exist_ok=True)
    recordio.write_rec(folder / "a.rec", [recordio.image_record(0, n) for n in range(3)], [7, 8, 3])


def write_tokens(folder):
    folder.mkdir(exist_ok=True)
    documents = [[50256, 1, 2], [], [50256, 3]]
    token_files.write_megatron(folder / "a", documents, firsts=[0, 2, 3])
    token_files.write_datatrove(folder / "b.ds", documents)
    token_files.write_dolma(folder / "c.npy", documents)
    np.save(folder / "d.npy", np.arange(6).reshape(2, 3))
    (folder / "e.bin").write_bytes(token_files.llmc([50256, 1, 50256]))


MDS_VALUES = {
    "int": 1,
    "str": "é",
    "json": {"a": [1]},
    "str_int": 2**70,
    "str_float": 0.5,
    "ndarray": np.ones((2, 1), "f2"),
    "ndarray:int8": [1, 2],
    "ndarray:int8:2": [1, 2],
    "pil": Image.new("1", (9, 2)),
    "list[pil]": [Image.new("RGB", (1, 1))],
    "jpeg_array": [b"a", b"bc"],
}
MDS_COLUMNS = {encoding: encoding for encoding in MDS_VALUES}


def mds_shard(codec):
    content = mds_files.shard(MDS_COLUMNS, [MDS_VALUES] * 2)
    if codec is None:
        return lambda folder: Target([content], {"format": "mds"})
    flags = {"format": "mds", "file": f"a.mds.{codec}"}
    return lambda folder: Target([mds_files.COMPRESS[codec](content)], flags)


def write_mds(folder):
    rows = [{"id": 1, "text": "a"}]
    columns = {"id": "int", "text": "str"}
    entries = [
        mds_files.write_shard(folder, "a.mds", columns, rows),
        mds_files.write_shard(folder, "b/b.mds", columns, rows, "zstd", ["md5"]),
    ]
    mds_files.write_index(folder, entries)


def arrayrecord(folder):
    records = [example({"id": n}) for n in range(3)]
    files = [arrayrecord_files.arrayrecord(records, 2, c, close=False) for c in (None, "zstd")]
    return Target([bytes(file.content) for file in files], {"format": "arrayrecord"})


def arrayrecord_chunk(folder):
    data = [arrayrecord_files.records_data([b"ab" * 9, b"c"], c) for c in arrayrecord_files.CODECS]
    seeds = [struct.pack("<BH", 2, 19) + each for each in data]
    return Target(seeds, {"entry": "arrayrecord-chunk", "format": "arrayrecord"})


def arrayrecord_footer(folder):
    numbers = arrayrecord_files.numbers
    seed = joined(sized(1, numbers(1, 2, 3)), numbers(64, 1, 1), numbers(108, 2, 2))
    return Target([seed], {"entry": "arrayrecord-footer", "format": "arrayrecord"})


def index(content):
    def target(folder):
        (folder / "data").write_bytes(content)
        rm.open(folder / "data", index=folder / "index")
        seeds = [path.read_bytes() for path in (folder / "index").iterdir()]
        return Target(seeds, {"entry": "index", "open": "data"})

    return target


def state(**flags):
    def target(folder):
        data = rm.open(write_ids(folder / "data", [30, 1, 40], steps=lambda n: [0] * (1 + n % 4)))
        data = rm.mix([data, data], weights=[1, 3]) if "mix" in flags else data
        options = {"max_tokens": 12, "length": "steps"} if "length" in flags else {}
        states = []
        for world_size in (3, 2, 5):
            loader = data.batches(4, shuffle=True, seed=1, rank=0, world_size=world_size, **options)
            if states:
                loader.load_state_dict(states[-1])
            next(iter(loader))
            states.append(loader.state_dict())
        seeds = [json.dumps(each).encode() for each in states]
        return Target(seeds, {"entry": "state", "open": "data", **flags})

    return target


EXAMPLES = [
    example({"id": 1, "x": [0.5, 1.5], "text": b"abc", "many": list(range(0, 9000, 200))}),
    example({"id": -2, "x": None}, {"steps": [[1, 2], [3]], "words": [[b"a"], [b"b", b""]]}),
]
TENSOR = b"\x08\x01" + sized(2, sized(2, b"\x08\x02")) + sized(4, bytes(8))
TEXTS = b"\x08\x07" + sized(2, sized(2, b"\x08\x02")) + sized(8, b"a") + sized(8, b"bc")
SCALAR = sized(1, b"t") + run_files.plugin("scalars") + sized(8, b"\x08\x01" + sized(4, bytes(4)))
FLUID = recordio.fluid_record(
    recordio.fluid_tensor(1), recordio.fluid_tensor(np.float32([[1], [2]]), [[0, 1, 2]])
)
SAGEMAKER = recordio.sagemaker_entry(1, "x", np.float32([1, 2]), [0, 5], [9])
SAGEMAKER += recordio.sagemaker_entry(2, "y", np.int32([3])) + recordio.sagemaker_entry(
    1, "b", b"b"
)
PHOTO = tfds_files.photo(9, 7)
IMAGES = [tfds_files.encode(PHOTO, "PNG"), tfds_files.encode(PHOTO, "JPEG")]
ROTATED = b"Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0"
PALETTE = Image.fromarray(PHOTO).quantize(5)
SCOPES = run_files.scope(1, 0, 9, run_files.scope(2, 1, 2, data=b"d"))
FLAMES = [run_files.flame_frame(SCOPES, {1: "a", 2: "b"}, compression=c) for c in range(3)]
CAPTURE = b"".join(run_files.capture_parts([{"loss": 1, "_flame": FLAMES[0]}, {"rate": 2}]))
SEQUENCES = b"\xef\xbb\xbf7 |a 1 2.5e-3 |b 3:1 9:-2 |# note\r\n7 |a 3 4\n\nkey |b 0:1\n"
CHAT = (
    b'\xef\xbb\xbf{"m": [{"r": "u", "c": "\\u00e9\\n"}, {"r": "a", "t": [{"k": {}}]}],'
    b' "n": NaN}\r\n\n'
    b'{"n": 1e3, "s": "\\ud83d", "o": {"a": [1, null], "b": true}, "n": -2}\n'
    b'{"o": {"a": [], "b": false}, "u": 18446744073709551615}'
)
ARRAY = b'[\n {"a": [1.5, {"b": "]"}]},\n {"a": null, "c": "\\""}\n]\n'

TARGETS = {
    "tfrecord": whole_file("tfrecord"),
    "deflate": deflate,
    "zstd": zstd_frames,
    "example": payloads("tfrecord-payloads", "tfrecord", *EXAMPLES, joined(*EXAMPLES)),
    "tensor": value("tensor", TENSOR, TEXTS),
    "zlib-value": value("zlib", zlib.compress(bytes(40))),
    "image/whole": value("image", *IMAGES),
    "image/resized": value("resized", *IMAGES),
    "image/jpeg": images(
        "JPEG",
        tfds_files.photo(40, 50),
        {"exif": ROTATED},
        {"progressive": True},
        {"optimize": True},
    ),
    "image/png": images("PNG", PALETTE, {"exif": ROTATED}, {"transparency": 1}),
    "image/webp": images(
        "WEBP",
        PHOTO,
        {"exif": ROTATED},
        {"lossless": True},
        {"save_all": True, "append_images": [PALETTE]},
    ),
    "image/gif": images("GIF", PALETTE, {"transparency": 1}, {"comment": "a"}),
    "image/bmp": images("BMP", PALETTE, {}),
    "tfds-features": side_file("features.json", write_tfds, "set"),
    "tfds-info": side_file("dataset_info.json", write_tfds, "set"),
    "tfds-records": tfds_records,
    "tfevents": payloads(
        "tfrecord-payloads",
        "tfevents",
        joined(run_files.VERSION_EVENT, *run_files.losses([1, 2]), run_files.event(3, SCALAR)),
    ),
    "paddle": whole_file("paddle-fluid"),
    "paddle-body": payloads(
        "paddle-body",
        "paddle-recordio",
        *(recordio.paddle_chunk([FLUID, b""], *form) for form in recordio.PADDLE_FORMS),
    ),
    "paddle-tensors": payloads("paddle-payloads", "paddle-recordio", joined(FLUID, FLUID)),
    "mxnet": whole_file(
        "mxnet",
        recordio.rec_record(SAGEMAKER) * 2,
        recordio.rec_record(recordio.image_record([1, 2], 3, recordio.PNG + recordio.REC_MAGIC)),
    ),
    "mxnet-idx": side_file("a.idx", write_keyed, "set/a.rec"),
    "ctf": whole_file("ctf", SEQUENCES, b"|a 1 2\n|a 3 4 |b 1:1\n"),
    "jsonl/file": whole_file("jsonl", CHAT, ARRAY),
    "jsonl/paths": payloads("jsonl-paths", "jsonl", CHAT, ARRAY),
    "parquet": parquet,
    "tokens/megatron": side_file("a.idx", write_tokens, "set/a.bin"),
    "tokens/datatrove": side_file("b.ds.index", write_tokens, "set/b.ds"),
    "tokens/dolma": side_file("c.csv.gz", write_tokens, "set/c.npy"),
    "tokens/npy": side_file("d.npy", write_tokens, "set/d.npy"),
    "tokens/llmc": side_file("e.bin", write_tokens, "set/e.bin"),
    "tar": tar_archives,
    "tar-members/npy": tar_members(
        ("1.npy", tar_files.npy(np.arange(6, dtype=">i2").reshape(2, 3).T)),
        ("2.npy", tar_files.npy(np.ones((1, 2), "f4"))),
        ("3.cls", b"1"),
    ),
    "tar-members/text": tar_members(
        ("1.json", b'{"a": [1, "\\ud83d"], "b": {"c": 2}}'),
        ("1.CLS", b" 7\n"),
        ("1.txt.gz", gzip.compress(b"text")),
        ("2.m.jsn", b"1.5"),
    ),
    "braces": payloads("braces", "", b"a-{008..11}-{x,{a..c},}{}.{0..8..2}"),
    "arrow": arrow,
    "arrow-state": side_file("state.json", lambda at: write_saved(at, {"id": [1]}), "set"),
    "mds": mds_shard(None),
    **{f"mds-codecs/{codec}": mds_shard(codec) for codec in ("br", "bz2", "snappy")},
    "mds-index/json": side_file("index.json", write_mds, "set"),
    "mds-index/shard": side_file("a.mds", write_mds, "set"),
    "arrayrecord/file": arrayrecord,
    "arrayrecord/chunk": arrayrecord_chunk,
    "arrayrecord/footer": arrayrecord_footer,
    "vor": whole_file("vor", CAPTURE),
    "flames": payloads("flames", "", *FLAMES, b"PUF0" + b"".join(FLAMES)),
    "index/zstd": index(zstd(SPECIMENS["tfrecord"].content())),
    "index/jsonl": index(CHAT),
    "index/tar": index(tar_files.archive([("1.npy", tar_files.npy([1])), ("1.json", b"{}")])),
    "index/gzip": index(gzip.compress(SPECIMENS["tfrecord"].content())),
    **{
        f"index/{name}": index(SPECIMENS[name].content())
        for name in ("tfrecord", "paddle-fluid", "mxnet", "ctf", "vor")
    },
    "state/rows": state(),
    "state/tokens": state(length="steps"),
    "state/mix": state(mix=1),
}
