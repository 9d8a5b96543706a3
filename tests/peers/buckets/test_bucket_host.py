"""States, writers and the host process, with the data in a bucket."""

import itertools
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

import recordmill as rm
from peers.samples import ids_of, write_ids

INPUTS = Path(__file__).parents[2] / "releases/a392b0c/inputs.tar.xz"


@pytest.fixture
def url(bucket, tmp_path):
    return bucket.upload(write_ids(tmp_path / "a.tfrecord", 1000)) + "/a.tfrecord"


def script(code, *arguments):
    header = "import os, sys, threading, time, recordmill as rm\nurl = sys.argv[1]\n"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", header + code, *arguments], text=True, **pipes)


def await_requests(proxy, count, child):
    while len(proxy.log) < count and child.poll() is None:
        time.sleep(0.02)


def test_a_large_join_resumes_in_a_bucket_and_with_other_columns(bucket, tmp_path):
    with tarfile.open(INPUTS) as tar:
        for name in ("./join-left.parquet", "./join-right.parquet"):
            tar.extract(name, tmp_path)

    def loader(folder, columns):
        right = rm.open(f"{folder}/join-right.parquet", columns=["id", *columns])
        joined = rm.open(f"{folder}/join-left.parquet").join(right, on="id")
        return joined.batches(4, shuffle=True, window=12 << 20)

    first = loader(tmp_path, ["filler"])
    batches = iter(first)
    delivered = ids_of(itertools.islice(batches, 7))
    state, rest = first.state_dict(), ids_of(batches)
    assert sorted(delivered + rest) == list(range(0, 144, 2))
    for folder, columns in itertools.product(
        [tmp_path, bucket.upload(tmp_path)], [["score"], ["filler"]]
    ):
        second = loader(folder, columns)
        second.load_state_dict(state)
        assert ids_of(second) == rest


@pytest.mark.parametrize("name", ["a.tfrecord", "a.parquet"])
@pytest.mark.parametrize("exists", [False, True])
def test_the_second_of_two_appenders_is_refused(bucket, name, exists):
    url = f"{bucket.url}/{name}"
    if exists:
        with rm.Writer(url) as writer:
            writer.write({"id": 0})
    one, other = rm.Writer(url, append=True), rm.Writer(url, append=True)
    one.write({"id": 1})
    other.write({"id": 2})
    one.close()
    with pytest.raises(rm.Error, match="something else has written"):
        other.close()
    assert ids_of(rm.open(url).batches(9)) == [0, 1][not exists :]


FORK_IN_RETRY = """
def look(): print('parent', len(rm.open(url)), flush=True)
def fork():
    input()
    if os.fork() == 0:
        input()
        print('child', len(rm.open(url)), flush=True)
        os._exit(0)
    print('forked', flush=True)
    os.wait()
here, there = (look, fork) if sys.argv[2] == 'main' else (fork, look)
thread = threading.Thread(target=there)
thread.start()
here()
thread.join()
"""


@pytest.mark.parametrize("retrying", ["main", "other"])
def test_fork_does_not_wait_for_an_outage_to_end(url, proxy, monkeypatch, retrying):
    monkeypatch.setenv("RECORDMILL_REMOTE_RETRIES", "1000")
    proxy.fault = lambda request: 503
    with script(FORK_IN_RETRY, url, retrying) as child:
        await_requests(proxy, 3, child)
        print(file=child.stdin, flush=True)
        assert child.stdout.readline() == "forked\n"  # The outage lasts until then.
        proxy.fault = lambda request: None
        assert child.stdout.readline() == "parent 1000\n"
        assert child.communicate("\n", timeout=100) == ("child 1000\n", "")


def test_ctrl_c_does_not_wait_for_a_silent_server(url, proxy, monkeypatch):
    monkeypatch.setenv("RECORDMILL_REMOTE_TIMEOUT", "1000")
    proxy.fault = lambda request: "stall"
    code = "try: rm.open(url)\nexcept KeyboardInterrupt: print('stopped', flush=True); os._exit(0)"
    with script(code, url) as child:
        await_requests(proxy, 1, child)
        child.send_signal(signal.SIGINT)
        try:
            assert child.communicate(timeout=30) == ("stopped\n", "")
        finally:
            child.kill()


BUSY_HOST = """
def read():
    data = rm.open(url)
    while True:
        for _ in data.batches(10): began.set()
began = threading.Event()
for _ in range(4): threading.Thread(target=read, daemon=True).start()
began.wait()
for count in range(5000): os.environ[f'KEY{count}'] = 'x'
"""


def test_new_variables_and_the_exit_do_not_harm_threads_that_read(url):
    for _ in range(4):
        with script(BUSY_HOST, url) as child:
            assert (child.communicate(timeout=100), child.returncode) == (("", ""), 0)
