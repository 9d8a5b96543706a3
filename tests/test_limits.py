"""Input past a limit is refused, by name, in a process that may have no more than 1 GB."""

import gzip
import json
import struct
import subprocess
import sys
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import example, frame, masked_crc, sized, varint, write_tfrecord
from recordio_files import REC_MAGIC, image_record, paddle_header, write_rec
from run_files import vor_header
from specimens import SPECIMENS

# Reads each case in a child, and prints the kind and text of its error and its CPU time.
CAPPED = """
import json, os, resource, sys, time, recordmill as rm
for path, features in json.load(sys.stdin):
    if os.fork() > 0:
        assert os.wait()[1] == 0, path
        continue
    resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
    try:
        declared = {name: rm.Feature(**feature) for name, feature in features.items()}
        answer = None, repr(list(rm.open(path, features=declared, index=False).batches(2)))
    except rm.Error as error:
        answer = error.kind, str(error)
    print(json.dumps([*answer, time.process_time()]), flush=True)
    os._exit(0)
"""


def header(length):
    return struct.pack("<Q", length) + masked_crc(struct.pack("<Q", length))


def deflated(byte, gibibytes):
    """The start of a deflate stream; repeating one flushed block spares compressing it all."""
    packer = zlib.compressobj(wbits=-15)
    return (packer.compress(byte * 2**22) + packer.flush(zlib.Z_FULL_FLUSH)) * 256 * gibibytes


def gzip_bomb(start=b"", byte=b"\0"):
    return gzip.compress(start) + gzip.compress(b"")[:10] + deflated(byte, 5)


def axes(*shape):
    return b"".join(sized(2, b"\x08" + varint(size)) for size in shape)


def tensor(*shape):
    return frame(example({"v": b"\x08\x01" + sized(2, axes(*shape)) + sized(5, bytes(4))}))


def paddle_bomb():
    body = gzip_bomb(struct.pack("<I", 2**32 - 1))
    return paddle_header(body, 1, "go", "gzip") + body


def paddle_claim():
    body = varint(2**32 - 1) + bytes(9)
    return paddle_header(body, 1, "python", "snappy") + body


ONE_VALUE = frame(example({"v": 1}))
# The content of a file, the features that are declared, and a word of the refusal.
CASES = {
    "long-record.tfrecord": (lambda: gzip_bomb(header(5 * 2**30)), {}, "MAX_RECORD_BYTES"),
    "past-memory.tfrecord": (lambda: gzip_bomb(header(3 * 2**30)), {}, "memory"),
    "zeros.tfrecord": (gzip_bomb, {}, "checksum"),
    "long-line.ctf": (lambda: gzip_bomb(b"|a 1\n|a ", b"1"), {}, "MAX_LINE_BYTES"),
    "bomb.recordio": (paddle_bomb, {}, "MAX_RECORD_BYTES"),
    "claim.recordio": (paddle_claim, {}, "snappy"),
    "claim.rec": (lambda: REC_MAGIC + struct.pack("<I", 2**29 - 1), {}, "cut short"),
    "claim.vor": (lambda: vor_header() + struct.pack("<II", 9, 2**32 - 1) + bytes(5), {}, "unpack"),
    "bomb-value.tfrecord": (
        lambda: frame(sized(1, sized(1, sized(1, b"v") + sized(2, zlib_feature())))),
        {"v": {"dtype": "uint8", "shape": [None], "encoding": "zlib"}},
        "memory",
    ),
    "long-value.tfrecord": (
        lambda: frame(sized(1, sized(1, sized(1, b"v") + sized(2, zlib_feature(5))))),
        {"v": {"dtype": "uint8", "shape": [None], "encoding": "zlib"}},
        "MAX_RECORD_BYTES",
    ),
    "empty-tensor.tfrecord": (
        lambda: frame(example({"v": b"\x08\x04" + sized(2, axes(2**31, 0))})),
        {"v": {"dtype": "uint8", "shape": [None, None], "encoding": "tensor"}},
        "MAX_RECORD_BYTES",
    ),
    "tensor.tfrecord": (
        lambda: tensor(2**20, 2**20),
        {"v": {"dtype": "float32", "shape": [None, None], "encoding": "tensor"}},
        "MAX_RECORD_BYTES",
    ),
    "rank.tfrecord": (
        lambda: tensor(*[1] * 65),
        {"v": {"dtype": "float32", "encoding": "tensor"}},
        "MAX_NESTING",
    ),
    "groups.tfrecord": (lambda: ONE_VALUE + frame(b"\x1b" * 9999), {}, "MAX_NESTING"),
    "shape.tfrecord": (
        lambda: ONE_VALUE,
        {"w": {"dtype": "int64", "shape": [2**15, 2**15], "default": 0}},
        "MAX_RECORD_BYTES",
    ),
    "dimension.ctf": (
        lambda: b"|a 1:1\n",
        {"a": {"dtype": "float32", "shape": [2**40]}},
        "MAX_RECORD_BYTES",
    ),
    "columns.ctf": (lambda: b"".join(b"|s%d 1 " % n for n in range(100_001)), {}, "MAX_COLUMNS"),
}


def zlib_feature(gibibytes=1):
    return sized(1, sized(1, b"\x78\x9c" + deflated(b"\0", gibibytes)))


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (content, _, _) in CASES.items():
        (folder / name).write_bytes(content())
    cases = json.dumps([(str(folder / name), case[1]) for name, case in CASES.items()])
    call = [sys.executable, "-c", CAPPED]
    done = subprocess.run(call, input=cases, stdout=subprocess.PIPE, text=True, check=True)
    return dict(zip(CASES, map(json.loads, done.stdout.splitlines()), strict=True))


@pytest.mark.parametrize("name", CASES)
def test_what_cannot_fit_is_refused(answers, name):
    kind, message, seconds = answers[name]
    print(f"{name}: {seconds:.2f} s of CPU: {message}")
    assert kind is not None and CASES[name][2] in message


@pytest.mark.parametrize("specimen", SPECIMENS.values(), ids=SPECIMENS)
def test_raising_a_limit_reads_what_it_refused(specimen, tmp_path, monkeypatch):
    path = specimen.write(tmp_path)
    monkeypatch.setenv("RECORDMILL_MAX_RECORD_BYTES", "9")
    with pytest.raises(rm.Error, match="set RECORDMILL_MAX_RECORD_BYTES") as caught:
        rm.open(path)
    assert caught.value.kind == "limit"
    assert specimen.read(path, rm.open, on_error="skip", index=True)[0] == []
    monkeypatch.setenv("RECORDMILL_MAX_RECORD_BYTES", "1000")
    assert len(rm.open(path)) == 6


def run_capped(code, path):
    start = (
        "import os, resource, sys, recordmill as rm; path = sys.argv[1]\n"
        "os.sched_setaffinity(0, list(os.sched_getaffinity(0))[:2])\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))\n"
    )
    subprocess.run([sys.executable, "-c", start + code, path], check=True, timeout=120)


def test_many_columns_that_most_records_lack_fit_under_the_cap(tmp_path):
    path = write_tfrecord(tmp_path / "a", [{f"k{n}": n} for n in range(20_000)])
    run_capped("assert len(next(iter(rm.open(path).batches(8, threads=2)))) == 20_000", path)


def test_a_loop_over_large_rows_decodes_few_at_a_time(tmp_path):
    path = write_tfrecord(tmp_path / "a", [{"v": zlib.compress(bytes(20 << 20))}] * 64)
    run_capped(
        "features = {'v': rm.Feature('uint8', 20 << 20, encoding='zlib')}\n"
        "assert sum(len(row['v']) for row in rm.open(path, features=features)) == 64 * 20 << 20",
        path,
    )


def test_a_limit_that_is_no_number_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("RECORDMILL_MAX_RECORD_BYTES", "8G")
    with pytest.raises(rm.Error, match="RECORDMILL_MAX_RECORD_BYTES must be a whole number"):
        rm.open(write_tfrecord(tmp_path / "a", [{"id": 1}]))


@pytest.mark.parametrize("name", ["a.tfrecord", "a.rec", "a.parquet"])
def test_a_bytes_column_past_2_gib(name, tmp_path):
    values, path = [bytes([n]) * 2**22 + b"end" for n in range(2)], tmp_path / name
    if name == "a.rec":
        write_rec(path, [image_record(0, 0, value) for value in values])
    elif name == "a.parquet":
        pq.write_table(pa.table({"content": values}), path)
    else:
        with rm.Writer(path) as writer:
            writer.write_batch({"content": values})
    data = rm.open(path, payload="image" if name == "a.rec" else None)
    column = data.take([0] * 513 + [1])["content"]
    assert (len(column), column[512], column[513]) == (514, *values)


@pytest.mark.parametrize("levels", [62, 63, 70])
def test_structs_nested_too_deeply_for_pyarrow_are_past_a_limit(levels, tmp_path):
    kind = pa.int8()
    for _ in range(levels):
        kind = pa.struct([("a", kind)])
    table = pa.table({"deep": pa.nulls(1, kind), "id": [7]})
    pq.write_table(table, tmp_path / "a.parquet", store_schema=False)
    data = rm.open(tmp_path / "a.parquet")
    for read in (lambda: data.take([0]), lambda: next(iter(data.batches(1)))):
        if levels == 62:
            assert read()["id"].tolist() == [7]
            continue
        with pytest.raises(rm.Error, match="leave 'deep' out") as caught:
            read()
        assert caught.value.kind == "limit"
    assert data.select(["id"])[0] == {"id": 7}
