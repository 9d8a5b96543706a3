"""A plain MDS writer that shares no code with the product."""

import bz2
import gzip
import hashlib
import json
import struct
from itertools import accumulate

import numpy as np
import pyarrow as pa

COMPRESS = {
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "gz": gzip.compress,
    "br": lambda content: pa.Codec("brotli", 1).compress(content, asbytes=True),
    "bz2": bz2.compress,
    "snappy": lambda content: pa.compress(content, "snappy", asbytes=True),
}


def words(*numbers):
    return struct.pack(f"<{len(numbers)}I", *numbers)


def fixed_size(encoding):
    """The bytes per value, or None where they vary."""
    name, *rest = encoding.split(":")
    if name == "ndarray" and len(rest) == 2:
        return np.dtype(rest[0]).itemsize * int(np.prod([int(n) for n in rest[1].split(",")]))
    if name.startswith(("int", "uint", "float")):
        return 8 if name == "int" else np.dtype(name).itemsize
    return None


def encode(encoding, value):
    """As the original writer does, this stores `bytes` untouched. A `pil` value is an Image."""
    name, *rest = encoding.split(":")
    if isinstance(value, bytes):
        return value
    if fixed_size(encoding) is not None:
        return np.asarray(value, rest[0] if rest else name).tobytes()
    if name == "ndarray":
        array = np.asarray(value, *rest)
        width = (max(array.shape, default=0) > 255) + (max(array.shape, default=0) > 65_535)
        kind = bytes([] if rest else [8 * array.itemsize + "uif".index(array.dtype.kind)])
        shape = np.array(array.shape, f"u{2**width}").tobytes()
        return kind + bytes([4 * array.ndim + width]) + shape + array.tobytes()
    if name == "pil":
        return words(*value.size, len(value.mode)) + value.mode.encode() + value.tobytes()
    if name.startswith("list[") or name.endswith("array"):
        items = [encode(name[5:-1], item) for item in value]
        start = words(0) if name.startswith("list[") else b""
        return start + words(len(items), *map(len, items)) + b"".join(items)
    return (json.dumps(value) if name == "json" else str(value)).encode()


def record(columns, row):
    if isinstance(row, bytes):
        return row
    values = {name: encode(encoding, row[name]) for name, encoding in sorted(columns.items())}
    sizes = [len(value) for name, value in values.items() if fixed_size(columns[name]) is None]
    return words(*sizes) + b"".join(values.values())


def declaration(columns, compression=None, hashes=()):
    names = sorted(columns)
    return {
        "column_encodings": [columns[name] for name in names],
        "column_names": names,
        "column_sizes": [fixed_size(columns[name]) for name in names],
        "compression": compression,
        "format": "mds",
        "hashes": list(hashes),
        "size_limit": 1 << 26,
        "version": 2,
    }


def shard(columns, rows, **more):
    """`columns` has the encodings by name. A row is a dict, or a whole record as bytes."""
    records = [record(columns, row) for row in rows]
    text = json.dumps(declaration(columns, **more)).encode()
    offsets = accumulate(map(len, records), initial=8 + 4 * len(records) + len(text))
    return words(len(records), *offsets) + text + b"".join(records)


def offsets_of(content):
    (count,) = struct.unpack_from("<I", content)
    return list(struct.unpack_from(f"<{count + 1}I", content, 4))


def write_shard(folder, name, columns, rows, compression=None, hashes=()):
    """Returns the shard's entry for index.json."""

    def entry(name, content):
        digests = {function: hashlib.new(function, content).hexdigest() for function in hashes}
        return {"basename": name, "bytes": len(content), "hashes": digests}

    rows = list(rows)
    content = shard(columns, rows, compression=compression, hashes=hashes)
    files = {"raw_data": entry(name, content), "zip_data": None}
    if compression:
        codec = compression.partition(":")[0]
        name, content = f"{name}.{codec}", COMPRESS[codec](content)
        files["zip_data"] = entry(name, content)
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)
    return declaration(columns, compression, hashes) | files | {"samples": len(rows)}


def write_index(folder, entries):
    (folder / "index.json").write_text(json.dumps({"shards": entries, "version": 2}))
    return folder


def write_mds(folder, columns, *shards, **options):
    """Each of `shards` is a list of rows. Returns `folder`."""
    entries = [
        write_shard(folder, f"shard.{number:05}.mds", columns, rows, **options)
        for number, rows in enumerate(shards)
    ]
    return write_index(folder, entries)
