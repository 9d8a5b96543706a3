"""Writers that are killed, or that run into a real limit on file size."""

import os
import random
import resource
import signal
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest

import recordmill as rm

ENDINGS = ["tfrecord", "tfrecord.gz", "tfrecord.zlib", "recordio", "rec", "ctf", "parquet"]
ROWS = 500

# One interpreter forks a writer for each line that it is sent, which saves the start-up time.
FORK_SERVER = """
import os, sys, test_writer_faults
test_writer_faults.write_batches(os.devnull, 0, 1, {})
for line in sys.stdin:
    if os.fork() == 0:
        started = lambda: os.write(1, b"%d\\n" % os.getpid())
        test_writer_faults.write_batches(*eval(line), started=started)
        os._exit(0)
    os.write(1, b"%d\\n" % os.wait()[1])
"""


def rows_from(first):
    return {"label": np.arange(first, first + ROWS, dtype=np.int32)}


def write_batches(path, first, batches, settings, flush=False, size_limit=None, started=None):
    if size_limit is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))
    try:
        with rm.Writer(path, **settings) as writer:
            for batch in range(batches):
                writer.write_batch(rows_from(first + batch * ROWS))
                if started and batch == 0:
                    started()
                if flush:
                    writer.flush()
    except rm.Error as error:
        os._exit(7 if error.kind == "io" and "too large" in str(error) else 1)


@pytest.fixture(scope="module")
def run_writer():
    """Runs write_batches in a process of its own, kills it after a delay, and gives its status."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", FORK_SERVER], **pipes) as server:

        def run(path, *arguments, kill_when=None):
            print((str(path), *arguments), file=server.stdin)
            pid = int(server.stdout.readline())
            if kill_when:
                handle = os.pidfd_open(pid)
                try:
                    kill_when()
                finally:
                    signal.pidfd_send_signal(handle, signal.SIGKILL)
                    os.close(handle)
            return os.waitstatus_to_exitcode(int(server.stdout.readline()))

        yield run


def visible(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}


def numbers(source, **options):
    ds = rm.open(source, **options)
    return [int(x) for batch in ds.batches(1 << 16) for x in batch[ds.schema.names[0]]]


def assert_prefix(path, least):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = numbers(path, on_error="skip", index=False)
    # Text has no mark for a cut line, whose number may have lost digits.
    whole = found[:-1] if path.suffix == ".ctf" else found
    assert len(found) >= least
    assert whole == list(range(len(whole)))


def wait_for(condition, seed):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)
    time.sleep(random.Random(seed).uniform(0, 0.02))


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("settings", [{}, {"shard_size": 700}, {"append": True}], ids=str)
def test_a_writer_killed_before_it_publishes_changes_nothing(
    run_writer, tmp_path, ending, settings
):
    if "append" in settings and ending.endswith("zlib"):
        settings = {}
    path = tmp_path / f"a.{ending}"
    write_batches(path, 0, 2, settings)
    before = visible(tmp_path)
    delay = random.Random(f"{ending}{settings}").uniform(0.02, 0.08)
    status = run_writer(path, 0, 10**6, settings, kill_when=lambda: time.sleep(delay))
    assert status == -signal.SIGKILL
    assert visible(tmp_path) == before


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("seed", range(2))
def test_a_writer_killed_while_it_flushes_leaves_a_prefix(run_writer, tmp_path, ending, seed):
    path = tmp_path / f"a.{ending}"
    run_writer(path, 0, 10**6, {}, True, kill_when=lambda: wait_for(path.exists, seed))
    assert_prefix(path, ROWS)


# Parquet has its footer last, so its flushes replace the file.
@pytest.mark.parametrize("ending", [ending for ending in ENDINGS if ending != "parquet"])
def test_a_flush_that_stops_at_any_byte_leaves_a_prefix(tmp_path, ending):
    path, cut = tmp_path / f"a.{ending}", tmp_path / f"cut.{ending}"
    with rm.Writer(path) as writer:
        writer.write_batch({"label": np.arange(10, dtype=np.int32)})
        writer.flush()
        flushed = path.stat().st_size
        writer.write_batch({"label": np.arange(10, 13, dtype=np.int32)})
    content = path.read_bytes()
    for size in range(flushed, len(content) + 1):
        cut.write_bytes(content[:size])
        assert_prefix(cut, 10)


@pytest.mark.parametrize("seed", range(2))
def test_flushed_shards_do_not_pass_for_a_whole_set(run_writer, tmp_path, seed):
    second = tmp_path / "a-00001.tfrecord"
    arguments = (tmp_path / "a.tfrecord", 0, 10**6, {"shard_size": 700}, True)
    run_writer(*arguments, kill_when=lambda: wait_for(second.exists, seed))
    assert not list(tmp_path.glob("*-of-*"))


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("append", [False, True])
def test_a_limit_on_file_size_is_an_error_that_harms_nothing(run_writer, tmp_path, ending, append):
    path = tmp_path / f"a.{ending}"
    write_batches(path, 0, 1, {})
    before = visible(tmp_path)
    settings = {"append": append and not ending.endswith("zlib")}
    for limit in [0, 100, path.stat().st_size + 100]:
        assert run_writer(path, ROWS, 4, settings, False, limit) == 7
        assert visible(tmp_path) == before
        assert len(list(tmp_path.iterdir())) == len(before)
