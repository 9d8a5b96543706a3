"""Writers of token files that share no code with the product."""

import csv
import gzip
import itertools
import struct

import numpy as np

_MEGATRON_CODES = {"uint8": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5, "uint16": 8}


def joined(documents, dtype):
    return np.fromiter(itertools.chain.from_iterable(documents), dtype)


def megatron_index(lengths, dtype, firsts=None):
    """`firsts` has each document's first sequence, and the count. By default each has one."""
    lengths = np.asarray(lengths, np.int64)
    firsts = np.arange(len(lengths) + 1) if firsts is None else np.asarray(firsts)
    offsets = (np.cumsum(lengths) - lengths) * np.dtype(dtype).itemsize
    head = struct.pack("<9sQBQQ", b"MMIDIDX", 1, _MEGATRON_CODES[dtype], len(lengths), len(firsts))
    arrays = lengths.astype("<i4"), offsets.astype("<i8"), firsts.astype("<i8")
    return head + b"".join(array.tobytes() for array in arrays)


def write_megatron(prefix, sequences, dtype="int32", firsts=None):
    """Returns `prefix`."""
    joined(sequences, dtype).tofile(f"{prefix}.bin")
    with open(f"{prefix}.idx", "wb") as index:
        index.write(megatron_index([len(s) for s in sequences], dtype, firsts))
    return prefix


def llmc(tokens, dtype="uint16"):
    magic = (20240520, 1) if dtype == "uint16" else (20240801, 7)
    head = np.zeros(256, "<i4")
    head[:3] = *magic, len(tokens)
    return head.tobytes() + np.asarray(tokens, dtype).tobytes()


def write_datatrove(path, documents, dtype="uint16"):
    joined(documents, dtype).tofile(path)
    np.cumsum([len(d) for d in documents], dtype="<u8").tofile(f"{path}.index")
    return path


def write_dolma(path, documents, dtype="uint16", zeros=0):
    joined([*documents, [0] * zeros], dtype).tofile(path)
    ends = np.cumsum([len(d) for d in documents]).tolist()
    with gzip.open(path.with_suffix(".csv.gz"), "wt", newline="") as listing:
        for line, (begin, end) in enumerate(itertools.pairwise([0, *ends]), 1):
            csv.writer(listing).writerow([begin, end, f'an "id",\n{line}', "a.jsonl.gz", line])
    return path


def documents_of(data):
    return [row["input_ids"].tolist() for row in data]


def numbered(lengths, first=1):
    """Documents in which no token comes twice."""
    ends = np.cumsum([first, *lengths]).tolist()
    return [list(range(begin, end)) for begin, end in itertools.pairwise(ends)]


def bytes_read():
    """By this process so far."""
    with open("/proc/self/io") as counts:
        return int(counts.readline().split()[1])
