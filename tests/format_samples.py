"""A small data set in each format and layout, for the tests that read them from elsewhere."""

import os

import pyarrow as pa

import recordmill as rm
from arrayrecord_files import write_arrayrecord
from arrow_files import write_arrow, write_saved_dict
from helpers import example, write_jsonl
from mds_files import write_mds
from served import LONG_AGO
from tar_files import write_tar
from token_files import write_datatrove, write_megatron

SHARDS = [range(0, 40), range(40, 90)]


def _rows(ids):
    return [{"id": i, "text": "word " * i} for i in ids]


def _jsonl(ending, compression):
    def write(folder):
        for number, ids in enumerate(SHARDS):
            write_jsonl(folder / f"{number}.jsonl{ending}", _rows(ids), compression)
        return "", {}

    return write


def _arrow(folder):
    for number, ids in enumerate(SHARDS):
        write_arrow(folder / f"{number}.arrow", pa.Table.from_pylist(_rows(ids)), 7, number == 1)
    return "/*.arrow", {}


def _saved(folder):
    train, test = (pa.Table.from_pylist(_rows(ids)) for ids in SHARDS)
    write_saved_dict(folder, train=train, test=test)
    return "", {"split": "test"}


def _megatron(folder):
    write_megatron(folder / "text", [[i] * (i + 1) for i in SHARDS[0]])
    return "/text", {}


def _datatrove(folder):
    for number, ids in enumerate(SHARDS):
        write_datatrove(folder / f"{number}.ds", [[i] * (i + 1) for i in ids])
    return "", {}


def _webdataset(folder):
    for number, ids in enumerate(SHARDS):
        members = [(f"{i}.{field}", b"%d" % i) for i in ids for field in ("cls", "txt")]
        write_tar(folder / f"train-{number:03}.tar", members)
    return "/train-{000..001}.tar", {}


def _mds(compression):
    def write(folder):
        shards = map(_rows, SHARDS)
        write_mds(folder, {"id": "int", "text": "str"}, *shards, compression=compression)
        return "", {}

    return write


def _arrayrecord(options):
    def write(folder):
        for number, ids in enumerate(SHARDS):
            records = [example({"id": i}) for i in ids]
            write_arrayrecord(folder / f"{number}.array_record", records, group_size=8)
        return "", options

    return write


SAMPLES = {
    "jsonl": _jsonl("", None),
    "jsonl-gzip": _jsonl(".gz", "gzip"),
    "jsonl-zstd": _jsonl(".zst", "zstd"),
    "arrow": _arrow,
    "save_to_disk": _saved,
    "megatron": _megatron,
    "datatrove": _datatrove,
    "webdataset": _webdataset,
    "mds": _mds(None),
    "mds-zstd": _mds("zstd"),
    "arrayrecord": _arrayrecord({}),
    "arrayrecord-raw": _arrayrecord({"payload": "raw"}),  # It is indexed from its footer.
}


def write_sample(name, folder):
    """Returns what follows the folder in the source, the options to open it with, and its rows."""
    folder.mkdir(parents=True)
    ending, options = SAMPLES[name](folder)
    for path in folder.rglob("*"):
        os.utime(path, (LONG_AGO, LONG_AGO))
    table = pa.table(rm.open(f"{folder}{ending}", **options))
    assert len(table) >= 40
    return ending, options, table


def check_reading(source, options, table, requests, cache):
    """Reads in each way. `requests` is the server's log, which a warm cache must not add to."""
    data = rm.open(source, **options)
    assert pa.table(data).equals(table)
    assert data.take([33], output="arrow").to_pylist() == table.slice(33, 1).to_pylist()
    streamed = rm.stream(source, batch_size=16, output="arrow", **options)
    assert sum(map(len, streamed)) == len(table)

    assert pa.table(rm.open(source, cache=cache, **options)).equals(table)
    data = rm.open(source, cache=cache, **options)
    requests.clear()
    assert pa.table(data).equals(table) and not requests
