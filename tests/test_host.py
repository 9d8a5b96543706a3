"""The library as a guest: it survives whatever the program around it does."""

import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import ids, write_ids
from run_files import losses, write_events
from samples import SAMPLES, SHARDS
from tfds_files import encode, write_robot

ROWS = 200_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    with rm.Writer(folder / "a.tfrecord") as writer:
        writer.write_batch({"id": np.arange(ROWS)})
    with rm.Writer(folder / "a.parquet", options={"row_group_rows": 50}) as writer:
        writer.write_batch({"id": np.arange(10_000), "text": [None, "x"] * 5000})
    with rm.Writer(folder / "images.tfrecord") as writer:
        writer.write_batch({"image": [encode(np.zeros((8, 8, 3), "u1"), "JPEG")] * 10_000})
    return folder


def run(code, folder, times=1):
    """The status, output and errors of each run of a script."""
    call = [sys.executable, "-c", f"import os, sys, threading, time, recordmill as rm\n{code}"]

    def once(_):
        done = subprocess.run(call, cwd=folder, capture_output=True, text=True, timeout=100)
        return done.returncode, done.stdout, done.stderr

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(once, range(times)))


WORK = {
    "loader": "for _ in rm.open('a.tfrecord').batches(64, shuffle=True): began.set()",
    "masked batches": "for _ in rm.open('a.parquet').batches(4, fill={'text': ''}): began.set()",
    "transform": "for _ in rm.open('a.parquet').batches(4, transform=max_id): began.set()",
    "workers": "for _ in rm.open('a.parquet').batches(4, transform=max_id, workers=1): began.set()",
    "open": "began.set(); rm.open('a.tfrecord', index=False)",
    "rows": "for _ in rm.open('a.parquet'): began.set()",
    "filter": "rm.open('a.parquet').filter(pyarrow.compute.field('id') > 1); began.set()",
    "follow": "for _ in rm.stream('a.tfrecord', follow=True, batch_size=10**6): began.set()",
    "blocked read": "began.set(); next(rm.stream(Silent()))",
    "writer": "with rm.Writer(os.devnull) as w: w.write({'x': {'y': [[1], [2, 3]]}}); began.set()",
}
DAEMON = """
import pyarrow.compute
class Silent:
    def read(self, size): time.sleep(0.001)
def max_id(batch, rng): return batch['id'].max()
def work():
    while True:
        {}
began = threading.Event()
threading.Thread(target=work, daemon=True).start()
began.wait()
time.sleep(0.02)
"""


@pytest.mark.parametrize("work", WORK)
def test_a_process_exits_cleanly_while_a_daemon_thread_is_in_a_call(folder, work):
    assert run(DAEMON.format(WORK[work]), folder, times=4) == [(0, "", "")] * 4


def test_exit_handlers_and_threads_that_outlive_the_main_one_can_still_read(folder):
    code = """
def total(): return sum(rm.open('a.parquet').batches(500, transform=lambda b, _: len(b['id'])))
assert total() == 10_000
def late():
    threading.main_thread().join()
    print('thread', total())
threading.Thread(target=late).start()
"""
    early = """
import atexit, threading
def handler():
    thread.go.set()
    thread.join()
atexit.register(handler)  # Before the import, so it runs after any handler of the package.
import recordmill as rm
thread = threading.Thread(target=lambda: (thread.go.wait(), print(len(rm.open('a.parquet')))))
thread.go, thread.daemon = threading.Event(), True
thread.start()
"""
    assert run(code, folder) == [(0, "thread 10000\n", "")]
    done = subprocess.run(
        [sys.executable, "-c", early], cwd=folder, capture_output=True, timeout=60
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"10000\n", b"")


SETENV = """
features = {{'image': rm.Feature('uint8', (8, 8, 3), encoding='image')}}
data = rm.open('a.parquet') if {parquet} else rm.open('images.tfrecord', features=features)
count = 0
for _ in range(12):
    for _ in data.batches(500, shuffle=True, threads=4):
        for count in range(count + 1, count + 21):
            os.environ[f'KEY{{count}}'] = 'x'
print(count)
"""


@pytest.mark.parametrize("parquet", [True, False])
def test_variables_can_be_added_while_a_loader_runs(folder, parquet):
    assert run(SETENV.format(parquet=parquet), folder, times=4) == [(0, "4800\n", "")] * 4


def test_pyarrow_still_sees_new_variables_at_once(folder):
    code = """
import pyarrow
os.environ['ARROW_IO_THREADS'] = '5'
print(pyarrow.io_thread_count())
"""
    assert run(code, folder) == [(0, "5\n", "")]


def test_a_forked_child_is_told_of_a_stream_that_another_thread_was_in(folder):
    code = """
stream = rm.stream('a.tfrecord', follow=True, batch_size=10**6)
next(stream)
threading.Thread(target=lambda: next(stream), daemon=True).start()
time.sleep(0.2)
if os.fork() == 0:
    try: next(stream)
    except rm.Error as error: print(error)
    sys.exit(len(rm.open('a.parquet').take([1, 2])['id']))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    ((status, output, _),) = run(code, folder)
    assert (status, output.splitlines()[1:]) == (0, ["2"])
    assert "forked while a thread was using the stream" in output


@pytest.mark.parametrize("name", SAMPLES)
def test_data_opened_by_a_relative_path_outlives_chdir(name, tmp_path, monkeypatch):
    sample = SAMPLES[name]
    source = os.path.relpath(sample.write(tmp_path, SHARDS), tmp_path)
    monkeypatch.chdir(tmp_path)
    data = rm.open(source, index="index", **sample.arguments)
    stream = rm.stream(source, **sample.arguments)
    monkeypatch.chdir("/")
    expected = list(range(SHARDS[-1].stop))
    assert ids(data.batches(50), sample.number) == ids(stream, sample.number) == expected
    stream.reset()
    assert ids(stream, sample.number) == expected
    assert not os.path.isabs(data.locate(0).file)


def test_late_indexing_and_following_outlive_chdir(tmp_path, monkeypatch):
    write_robot(tmp_path / "robot")
    write_events(tmp_path / "logs/first", losses([1]))
    monkeypatch.chdir(tmp_path)
    robot = rm.open("robot", split="train", index="index")
    followed = rm.stream("logs", follow=True, idle_timeout=0.3)
    monkeypatch.chdir(tmp_path / "robot")
    write_events(tmp_path / "logs/second", losses([2]))
    assert ids(robot.batches(4), "episode_id") == list(range(10))
    assert len(list((tmp_path / "index").iterdir())) == 2
    assert [run for batch in followed for run in batch["run"]] == ["first", "second"]


@pytest.mark.parametrize("name", ["a.tfrecord", "a.rec", "a.parquet"])
def test_a_writer_outlives_chdir(name, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    with rm.Writer(name, shard_size=2) as writer:
        monkeypatch.chdir("elsewhere")
        writer.write_batch({"label": range(3)})
        writer.flush()
        writer.write_batch({"label": range(3, 5)})
    assert ids(rm.open(tmp_path / "a-*").batches(9), "label") == list(range(5))
    assert not list(Path().iterdir())


HARMLESS = {
    "chmod": lambda path: path.chmod(0o640),
    "touch": lambda path: os.utime(path, (5, 5)),
    "link": lambda path: os.link(path, path.parent.parent / f"link-{path.name}"),
}


@pytest.mark.parametrize("change", HARMLESS)
@pytest.mark.parametrize("name", SAMPLES)
def test_new_permissions_times_and_links_are_no_change_of_content(name, change, tmp_path):
    (tmp_path / "data").mkdir()
    sample = SAMPLES[name]
    source = sample.write(tmp_path / "data", SHARDS)
    data, stream = rm.open(source, **sample.arguments), rm.stream(source, **sample.arguments)
    for path in (tmp_path / "data").iterdir():
        HARMLESS[change](path)
    expected = list(range(SHARDS[-1].stop))
    assert ids(data.batches(50), sample.number) == ids(stream, sample.number) == expected
    assert data[200][sample.number] == 200


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def test_single_rows_stay_cheap_after_a_touch(tmp_path):
    (shard,) = write_ids(tmp_path, [100], filler=lambda n: bytes(5000)).iterdir()
    data = rm.open(shard)
    shard.touch()
    time.sleep(0.05)  # Until then the clock could not tell the touch from a later write.
    assert data[3]["id"] == 3  # This checks the whole chunk.
    before = bytes_read()
    assert [data[n]["id"] for n in (50, 7, 90)] == [50, 7, 90]
    assert bytes_read() - before < shard.stat().st_size / 4


def test_a_parquet_file_rewritten_in_place_under_the_same_footer_is_noticed(tmp_path):
    path, settings = tmp_path / "a.parquet", {"compression": "none", "use_dictionary": False}
    pq.write_table(pa.table({"id": [1, 2, 3]}), path, **settings)
    data, before = rm.open(path), path.stat()
    path.touch()
    time.sleep(0.05)
    assert data[0]["id"] == 1
    pq.write_table(pa.table({"id": [2, 1, 3]}), path, **settings)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (path.stat().st_size, path.stat().st_ino) == (before.st_size, before.st_ino)
    with pytest.raises(rm.Error, match="changed"):
        list(data.batches(3))


def test_a_lost_index_is_rebuilt_by_one_thread(tmp_path):
    path = tmp_path / "a.tfrecord"
    with rm.Writer(path) as writer:
        writer.write_batch({"id": np.arange(600_000)})
    rm.open(path, index=tmp_path / "index")
    data = rm.open(path, index=tmp_path / "index")
    (stored,) = (tmp_path / "index").iterdir()
    stored.write_bytes(b"")
    before = bytes_read()
    assert sum(len(batch["id"]) for batch in data.batches(50_000, threads=8)) == 600_000
    # Once to index it, and once for the epoch.
    assert 1.9 < (bytes_read() - before) / path.stat().st_size < 2.3


def test_threads_share_a_loader_and_its_iterator(folder):
    loader = rm.open(folder / "a.tfrecord").batches(100, shuffle=True)
    batches, done = iter(loader), threading.Event()

    def watch():
        seen = []
        while not done.is_set():
            state = loader.state_dict()
            seen.append((state["epoch"], state["position"]))
            assert len(loader) == ROWS // 100
        return seen

    with ThreadPoolExecutor(4) as pool:
        watcher = pool.submit(watch)
        shares = [pool.submit(ids, batches) for _ in range(3)]
        got = [number for share in shares for number in share.result()]
        done.set()
    assert sorted(got) == list(range(ROWS))
    assert watcher.result() == sorted(watcher.result())


class Interrupts:
    """Raises KeyboardInterrupt at every tick of a timer that falls inside the package.

    It spares `__next__`, whose last instructions hand the batch over. An interrupt there is like
    one in the caller's code, just after the batch has arrived.
    """

    count = 0

    def __call__(self, _, frame):
        if (
            frame.f_globals.get("__package__") == "recordmill"
            and frame.f_code.co_name != "__next__"
        ):
            self.count += 1
            raise KeyboardInterrupt

    def __enter__(self):
        self.before = signal.signal(signal.SIGALRM, self)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        return self

    def __exit__(self, *_):
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, self.before)


@pytest.mark.parametrize("how", ["loader", "transform", "stream"])
def test_a_loop_that_goes_on_after_ctrl_c_loses_no_batch(folder, how):
    path = folder / "a.tfrecord"
    transform = (lambda batch, _: batch) if how == "transform" else None
    data = rm.stream(path, batch_size=50) if how == "stream" else None
    batches = data or iter(rm.open(path).batches(50, transform=transform))
    got = [next(batches)]
    with Interrupts() as interrupts:
        while True:
            try:
                got.append(next(batches))
            except KeyboardInterrupt:
                continue
            except StopIteration:
                break
    assert interrupts.count > 0
    assert ids(got) == list(range(ROWS))


LONG_CALLS = {
    "take": lambda data, rows: data.take(rows),
    "random_split": lambda data, rows: data.random_split([0.5, 0.5], by="id"),
    "join": lambda data, rows: data.join(data, on="id"),
    "shuffled subset": lambda data, rows: data.subset(rows).batches(1, shuffle=True),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_long_calls_look_for_signals_throughout(name, tmp_path):
    rows = np.random.default_rng(7).permutation(3_000_000)
    pq.write_table(pa.table({"id": rows}), tmp_path / "a.parquet", use_dictionary=False)
    data = rm.open(tmp_path / "a.parquet")
    # The calling thread's CPU time, so that a busy machine does not lengthen the gaps.
    checks = [time.thread_time()]
    before = signal.signal(signal.SIGALRM, lambda *_: checks.append(time.thread_time()))
    signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
    try:
        LONG_CALLS[name](data, rows)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    checks.append(time.thread_time())
    longest = max(later - earlier for earlier, later in itertools.pairwise(checks))
    assert longest < max(0.15, (checks[-1] - checks[0]) / 4)
