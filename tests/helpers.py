"""A plain TFRecord writer that shares no code with the product, and small conveniences."""

import gzip
import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pyarrow as pa

import recordmill as rm

_CRC_TABLE = []
for _byte in range(256):
    for _ in range(8):
        _byte = _byte >> 1 ^ (0x82F63B78 if _byte & 1 else 0)
    _CRC_TABLE.append(_byte)


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def masked_crc(data):
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def frame(payload):
    length = struct.pack("<Q", len(payload))
    return length + masked_crc(length) + payload + masked_crc(payload)


def varint(value):
    value &= 2**64 - 1
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])


def sized(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(values):
    """None has no kind. An empty list is int64, unless it is an array of another type."""
    if values is None:
        return b""
    if np.isscalar(values):
        values = [values]
    if len(values) and isinstance(values[0], bytes):
        return sized(1, b"".join(sized(1, value) for value in values))
    if (
        isinstance(values[0], float)
        if isinstance(values, list) and values
        else np.asarray(values).dtype == "f4"
    ):
        return sized(2, sized(1, np.asarray(values, "<f4").tobytes()))
    return sized(3, sized(1, b"".join(varint(int(value)) for value in values)))


def _entries(mapping):
    return b"".join(sized(1, sized(1, key.encode()) + sized(2, value)) for key, value in mapping)


def example(features, lists=None):
    """An Example or, with `lists`, a SequenceExample."""
    out = sized(1, _entries((key, feature(values)) for key, values in features.items()))
    if lists is not None:
        steps = ((k, b"".join(sized(1, feature(step)) for step in v)) for k, v in lists.items())
        out += sized(2, _entries(steps))
    return out


def zstd(content):
    """One frame, as libzstd streams it: with a window in its header, and no checksum."""
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        stream.write(content)
    return sink.getvalue().to_pybytes()


COMPRESS = {None: bytes, "gzip": gzip.compress, "zlib": zlib.compress, "zstd": zstd}


def write_jsonl(path, rows, compression=None):
    """Returns `path`."""
    text = "".join(json.dumps(row) + "\n" for row in rows)
    path.write_bytes(COMPRESS[compression](text.encode()))
    return path


def write_tfrecord(path, records, compression=None):
    """Records are payloads, or dicts that become Examples. Returns `path`."""
    data = b"".join(frame(r if isinstance(r, bytes) else example(r)) for r in records)
    path.write_bytes(COMPRESS[compression](data))
    return path


def write_ids(folder, sizes, compression=None, first=0, **more):
    """A shard for each size, whose column `id` counts on. `more` are functions of the id."""
    folder.mkdir(exist_ok=True)
    for shard, size in enumerate(sizes):
        rows = ({"id": i, **{k: f(i) for k, f in more.items()}} for i in range(first, first + size))
        write_tfrecord(folder / f"part-{shard:05}-of-{len(sizes):05}", rows, compression)
        first += size
    return folder


def ids(batches, column="id"):
    return [int(value) for batch in batches for value in batch[column]]


def open_records(path, records, **options):
    return rm.open(write_tfrecord(path, records), **options)


def command(*arguments, stdin=None):
    """Runs the command. Its stdout and stderr come back as text."""
    call = [sys.executable, "-m", "recordmill", *map(str, arguments)]
    done = subprocess.run(call, input=stdin, capture_output=True, timeout=120)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done
