"""Files and caches that change under a reader give an error or the right data."""

import contextlib
import gzip
import os
import random
import resource
import signal
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import ids, write_ids, write_tfrecord
from specimens import EVERY_SPECIMEN, SPECIMENS, flipped

pytestmark = pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
OLD, NEW = range(10, 50), range(50, 90)


def parquet(numbers):
    pq.write_table(pa.table({"id": list(numbers)}), out := pa.BufferOutputStream(), 10)
    return out.getvalue().to_pybytes()


FILES = {name: (specimen.content, specimen.column) for name, specimen in EVERY_SPECIMEN.items()} | {
    "gzip": (lambda numbers: gzip.compress(SPECIMENS["tfrecord"].content(numbers), 0), "id"),
    "parquet": (parquet, "id"),
}


def rename_over(path, content):
    path.with_name("new").write_bytes(content)
    path.with_name("new").replace(path)


CHANGES = {
    "shrinks": lambda path, new: os.truncate(path, path.stat().st_size // 2),
    "is emptied": lambda path, new: os.truncate(path, 0),
    "grows": lambda path, new: path.write_bytes(path.read_bytes() + new),
    "is rewritten": lambda path, new: path.write_bytes(new),
    "is replaced": rename_over,
    "is removed": lambda path, new: path.unlink(),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("change", CHANGES)
def test_a_file_that_changes_never_gives_other_values(name, change, tmp_path):
    (content, column), path = FILES[name], tmp_path / "data"
    path.write_bytes(content(OLD))
    opened = [rm.open(path, on_error=policy) for policy in ("raise", "skip") * 2]
    CHANGES[change](path, content(NEW))
    for number, data in enumerate(opened):
        try:
            got = ids(data.batches(8), column) if number < 2 else [data[39][column]]
        except rm.Error as error:
            assert error.path == str(path)
            assert change != "grows" or name == "parquet"
        else:
            assert got == list(OLD if number < 2 else OLD[-1:]) or data.skipped
            assert set(got) <= set(OLD)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_shard_replaced_in_mid_epoch(compression, tmp_path):
    folder = write_ids(tmp_path / "old", [50] * 60, compression)
    write_ids(tmp_path / "new", [50] * 60, compression, first=5000)
    got = []
    with pytest.raises(rm.Error) as caught:
        for batch in rm.open(folder).batches(10, memory=4096, threads=1):
            if not got:
                for shard in (tmp_path / "new").iterdir():
                    (folder / shard.name).write_bytes(shard.read_bytes())
            got += ids([batch])
    assert caught.value.kind in ("changed", "corrupt")
    assert got == list(range(len(got)))


@pytest.fixture
def indexed(tmp_path):
    """A function that reads 3,000 records through the stored index, and that index."""
    folder = write_ids(tmp_path / "data", [3000])

    def read():
        return rm.open(folder, index=tmp_path / "index")

    read()
    (stored,) = (tmp_path / "index").iterdir()
    return read, stored


def test_a_cut_or_flipped_index_costs_only_time(indexed):
    read, stored = indexed
    sound = stored.read_bytes()
    for at in [*range(0, 300, 3), *range(300, len(sound), 500)]:
        for content in (sound[:at], flipped(sound, at)):
            stored.write_bytes(content)
            assert ids([read().take([0, 1500, 2999])]) == [0, 1500, 2999], at
            assert stored.read_bytes() == sound, at


@pytest.mark.parametrize("spoil", [os.unlink, lambda path: path.write_bytes(b"gone")])
def test_an_index_that_is_lost_after_the_open_is_built_again(indexed, spoil):
    read, stored = indexed
    data = read()
    spoil(stored)
    assert ids(data.batches(500)) == list(range(3000))


def test_a_foreign_or_stale_index_is_not_believed(indexed, tmp_path):
    read, stored = indexed
    rm.open(write_ids(tmp_path / "other", [7]), index=tmp_path / "foreign")
    stored.write_bytes(next((tmp_path / "foreign").iterdir()).read_bytes())
    assert len(read()) == 3000

    (shard,) = (tmp_path / "data").iterdir()
    before = shard.stat()
    shard.write_bytes(shard.read_bytes().replace(b"id", b"ID", 1))
    os.utime(shard, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(rm.Error, match="checksum"):
        read()


def test_an_unwritable_cache_is_one_warning(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(rm.DataWarning, match="index cannot be kept") as caught:
        data = rm.open(write_ids(tmp_path / "data", [3, 3, 3]), index=tmp_path / "file/index")
    assert len(caught) == 1 and ids(data.batches(4)) == list(range(9))


def test_a_full_disk_leaves_no_part_of_an_index(tmp_path):
    folder = write_ids(tmp_path / "data", [500])
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, usual[1]))
    try:
        with pytest.warns(rm.DataWarning, match="index cannot be kept"):
            data = rm.open(folder, index=tmp_path / "index")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert ids(data.batches(100)) == list(range(500))
    assert not list((tmp_path / "index").iterdir())


# Forks after the import, so that the children start together and a kill lands in their work.
INDEXERS = """
import os, sys, recordmill as rm
source, index, count = sys.argv[1:]
for line in sys.stdin:
    children = []
    for _ in range(int(count)):
        if (child := os.fork()) == 0:
            data = rm.open(source, index=f"{index}/{line.strip()}")
            os._exit(list(data.take(range(len(data)))["id"]) != list(range(1000)))
        children.append(child)
    print(*children, flush=True)
    sys.stdin.readline()
    print(*(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children), flush=True)
"""


@contextlib.contextmanager
def indexers(source, index, count):
    """Gives a function that sends a line, and returns the numbers in the answer."""
    call = [sys.executable, "-c", INDEXERS, source, index, str(count)]
    with subprocess.Popen(call, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:

        def ask(line):
            print(line, file=parent.stdin, flush=True)
            return [int(word) for word in parent.stdout.readline().split()]

        yield ask


def test_eight_indexers_at_once(tmp_path):
    folder = write_ids(tmp_path / "data", [10] * 100, "gzip")
    with indexers(folder, tmp_path, 8) as ask:
        ask("index")
        assert ask("wait") == [0] * 8
    assert [path.suffix for path in (tmp_path / "index").iterdir()] == [".rmindex"] * 100


def test_an_indexer_killed_at_any_moment_leaves_a_usable_cache(tmp_path):
    folder = write_ids(tmp_path / "data", [10] * 100)
    statuses = []
    with indexers(folder, tmp_path, 1) as ask:
        for attempt, files in enumerate(random.Random(7).sample(range(60), 6)):
            index = tmp_path / str(attempt)
            index.mkdir()
            (child,) = ask(attempt)
            deadline = time.monotonic() + 60
            while len(os.listdir(index)) < files and time.monotonic() < deadline:
                time.sleep(0.0002)
            os.kill(child, signal.SIGKILL)
            statuses += ask("wait")
            assert ids(rm.open(folder, index=index).batches(300)) == list(range(1000))
    assert -signal.SIGKILL in statuses


def test_a_closed_pipe_ends_cat_quietly(tmp_path):
    folder = write_ids(tmp_path / "data", [300], text=lambda n: b"x" * 1000)
    call = [sys.executable, "-m", "recordmill", "cat", folder, "--json"]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as cat:
        assert cat.stdout.readline().startswith(b'{"id"')
        cat.stdout.close()
        assert (cat.stderr.read(), cat.wait()) == (b"", 0)


def test_a_stream_goes_on_in_a_file_that_grows_but_not_in_one_that_is_rewritten(tmp_path):
    def text(value):
        return (b"|x" + b" %d" % value * 500 + b"\n") * 6000

    path = tmp_path / "a.ctf"
    path.write_bytes(text(1))
    growing, rewritten = rm.stream(path, batch_size=1000), rm.stream(path, batch_size=1000)
    growing.poll(), rewritten.poll()
    with path.open("ab") as file:
        file.write(text(1))
    assert sum(len(batch["x"]) for batch in growing) == 5000
    path.write_bytes(text(2))
    with pytest.raises(rm.Error, match="rewritten") as caught:
        list(rewritten)
    assert caught.value.kind == "changed"


@pytest.mark.parametrize("name", ["a.tfrecord", "a.ctf"])
def test_an_index_made_without_features_serves_with_them(tmp_path, name):
    with rm.Writer(tmp_path / name) as writer:
        writer.write_batch({"id": list(OLD)})
    features = {"id": rm.Feature("int64", shape=())}
    fresh = rm.open(tmp_path / name, features=features, index=False).batches(8)
    rm.open(tmp_path / name, index=tmp_path / "index")
    loader = rm.open(tmp_path / name, features=features, index=tmp_path / "index").batches(8)
    assert len(list((tmp_path / "index").iterdir())) == 1
    assert loader.state_dict() == fresh.state_dict() and ids(loader) == list(OLD)


def test_an_index_that_took_the_payloads_for_raw_does_not(tmp_path):
    path = write_tfrecord(tmp_path / "a", [b"\xff", {"id": 7}])
    assert rm.open(path).schema.names == ["record"]
    data = rm.open(path, features={"id": rm.Feature("int64", shape=())}, on_error="skip")
    assert (len(data), data[0]["id"]) == (1, 7)
