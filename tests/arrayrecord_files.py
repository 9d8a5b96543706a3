"""A plain ArrayRecord writer that shares no code with the product."""

import ctypes
import functools
import struct

import pyarrow as pa

from helpers import sized, varint

BLOCK = 65_536
MAGIC = 0x71930E704FDAE05E
CODECS = {None: b"\0", "zstd": b"z", "brotli": b"b", "snappy": b"s"}


@functools.cache
def _hash_function():
    function = ctypes.CDLL("libhighwayhash.so.0").HighwayHash64
    function.restype = ctypes.c_uint64
    function.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_uint64]
    return function


def hashed(content):
    # Arrow's buffers are aligned, as the library wants its key.
    key = pa.allocate_buffer(32)
    ctypes.memmove(key.address, b"Riegeli/records\n" * 2, 32)
    return struct.pack("<Q", _hash_function()(key.address, content, len(content)))


def numbers(*values):
    """A protobuf message whose fields 1, 2, ... are these varints."""
    return b"".join(varint(field << 3) + varint(value) for field, value in enumerate(values, 1))


def records_data(records, codec=None):
    def buffer(content):
        if codec is None:
            return content
        packer = pa.Codec(codec, None if codec == "snappy" else 1)
        return varint(len(content)) + packer.compress(content, asbytes=True)

    sizes = buffer(b"".join(varint(len(record)) for record in records))
    return CODECS[codec] + varint(len(sizes)) + sizes + buffer(b"".join(records))


class Riegeli:
    """A file that grows by chunks. `extents` has (begin, end, records) for each data chunk."""

    def __init__(self):
        self.content = bytearray()
        self.extents = []
        self.chunk(b"s", b"")

    def chunk(self, kind, data, count=0, decoded_size=0):
        fields = struct.pack("<Q", len(data)) + hashed(data)
        fields += kind + count.to_bytes(7, "little") + struct.pack("<Q", decoded_size)
        left, begin, headers = hashed(fields) + fields + data, len(self.content), []
        while left or len(self.content) < begin + count:
            if len(self.content) % BLOCK == 0:
                headers.append(len(self.content))
                self.content += bytes(24)
            room = -len(self.content) % BLOCK
            self.content += left[:room] or b"\0"
            left = left[room:]
        for at in headers:
            distances = struct.pack("<QQ", at - begin, len(self.content) - at)
            self.content[at : at + 24] = hashed(distances) + distances
        return begin

    def records(self, records, codec=None):
        return self.chunk(b"r", records_data(records, codec), len(records), sum(map(len, records)))

    def add(self, records, codec=None):
        self.extents.append((self.records(records, codec), len(self.content), records))

    def pad(self):
        if room := -len(self.content) % BLOCK:
            self.chunk(b"p", bytes(room - 40 if room >= 40 else room + BLOCK - 64))

    def close(self, codec=None, entries=None):
        """`entries` replaces the footer's true (offset, decoded size, records) per chunk."""
        if entries is None:
            entries = [(at, sum(map(len, group)), len(group)) for at, _, group in self.extents]
        options = b"group_size:%d" % max([1, *(count for *_, count in entries)])
        counts = numbers(1, len(entries), sum(count for *_, count in entries))
        listing = [sized(1, counts + sized(4, options)), *(numbers(*entry) for entry in entries)]
        self.footer = self.records(listing, codec)
        self.pad()
        self.records([numbers(self.footer, MAGIC)] * 3)
        self.pad()
        return self


def arrayrecord(records, group_size=1, codec=None, close=True):
    file, records = Riegeli(), list(records)
    for at in range(0, len(records), group_size):
        file.add(records[at : at + group_size], codec)
    return file.close(codec) if close else file


def write_arrayrecord(path, records, group_size=1, codec=None, close=True):
    """Returns `path`."""
    path.write_bytes(arrayrecord(records, group_size, codec, close).content)
    return path
