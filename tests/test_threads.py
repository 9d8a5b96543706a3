"""Threads, signals, transforms and worker processes."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import recordmill as rm
from helpers import ids, write_ids


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_ids(tmp_path_factory.mktemp("ids"), [700, 700])


def loader_threads():
    return sum(p.read_text() == "recordmill\n" for p in Path("/proc/self/task").glob("*/comm"))


def python(code, *arguments):
    call = [sys.executable, "-c", f"import sys, recordmill as rm\n{code}", *map(str, arguments)]
    return subprocess.Popen(
        call, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def test_an_abandoned_loop_stops_its_threads(folder):
    loader = rm.open(folder).batches(1, threads=2)
    for _ in loader:
        assert loader_threads() > 0
        break
    deadline = time.monotonic() + 30
    while loader_threads() > 0:  # A joined thread leaves /proc a moment later.
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_ctrl_c_ends_a_blocked_read():
    with python("s = rm.stream('-'); print(flush=True); next(s)") as child:
        child.stdout.readline()
        time.sleep(0.2)
        child.send_signal(signal.SIGINT)
        child.wait(30)
        assert "KeyboardInterrupt" in child.stderr.read()


def test_a_process_exits_cleanly_in_mid_loop_without_torch(folder):
    code = "loop = iter(rm.open(sys.argv[1]).batches(1)); next(loop); print('torch' in sys.modules)"
    with python(code, folder) as child:
        assert (child.communicate(timeout=60), child.returncode) == (("False\n", ""), 0)


def test_many_shards_need_few_descriptors(tmp_path):
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))\n"
        "print(sum(b['id'].sum() for b in rm.open(sys.argv[1]).batches(64, shuffle=True)))"
    )
    with python(code, write_ids(tmp_path, [1] * 400)) as child:
        assert child.communicate(timeout=60)[0] == f"{sum(range(400))}\n"


def noisy(batch, rng):
    time.sleep(0.002 * (batch["id"][0] % 3))
    return {"id": batch["id"], "noise": rng.integers(2**60, size=1), "pid": [os.getpid()]}


def test_transforms_are_ordered_seeded_and_resumable(folder):
    def loader(**options):
        return rm.open(folder).batches(100, shuffle=True, transform=noisy, **options)

    threaded = loader(threads=3)
    first, second = list(threaded), list(threaded)
    assert ids(first) == ids(rm.open(folder).batches(100, shuffle=True))
    assert len(set(ids(first + second, "noise"))) == 28
    stopped = loader()
    next(iter(stopped))
    resumed = loader(workers=2)
    resumed.load_state_dict(stopped.state_dict())
    rest = list(resumed)
    assert ids(rest, "noise") == ids(first[1:], "noise")
    assert os.getpid() not in ids(rest, "pid")


@pytest.mark.parametrize("workers", [0, 2])
def test_a_transforms_exception_comes_at_its_batch(folder, workers):
    loader = rm.open(folder).batches(
        1, transform=lambda b, _: 6 // (2 - int(b["id"][0])), workers=workers
    )
    batches = iter(loader)
    assert [next(batches), next(batches)] == [3, 6]
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert loader.state_dict()["position"] == 2


def test_a_killed_worker_is_an_error(folder):
    loader = rm.open(folder).batches(
        1, transform=lambda *_: os.kill(os.getpid(), signal.SIGKILL), workers=2
    )
    with pytest.raises(rm.Error, match="died with exit code -9"):
        list(loader)


def test_a_launcher_without_a_process_group_is_an_error(folder, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "4")
    ds = rm.open(folder)
    with pytest.raises(rm.Error, match="WORLD_SIZE is 4"):
        ds.batches(8)
    assert len(list(ds[:5])) == 5
