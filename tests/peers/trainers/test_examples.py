"""Each training example, run as the manual says, on two ranks that are killed midway."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ranks import EXAMPLES, free_port, ids_in, steps_of, torchrun

RECORDS, STEPS_PER_EPOCH, SAVED_AT, KILLED_AT = 4000, 63, 20, 27


def python(script, *arguments):
    command = [sys.executable, script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=500)


def under_torchrun(name):
    return lambda *arguments: [torchrun(2, EXAMPLES / f"train_{name}.py", *arguments)]


def under_lightning(strategy):
    return lambda *arguments: [python(EXAMPLES / "train_lightning.py", *arguments, strategy, 2)]


def under_jax(*arguments):
    """As a scheduler does, it kills one process when the other fails."""
    address = f"127.0.0.1:{free_port()}"
    command = [sys.executable, EXAMPLES / "train_jax.py", *map(str, arguments), address, "2"]
    env = os.environ | {"JAX_COORDINATOR_BIND_ADDRESS": address}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([*command, number], env=env, **pipes) for number in "01"]

    def finish(process):
        printed = process.communicate(timeout=500)
        for other in processes if process.returncode else ():
            other.kill()
        return subprocess.CompletedProcess(command, process.returncode, *printed)

    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(finish, processes))


LAUNCHERS = {
    "torch": under_torchrun("torchrun"),
    "accelerate": under_torchrun("accelerate"),
    "transformers": under_torchrun("transformers"),
    "trl": under_torchrun("trl"),
    "ddp": under_lightning("ddp"),
    "ddp_spawn": under_lightning("ddp_spawn"),
    "jax": under_jax,
}


@pytest.mark.parametrize("name", LAUNCHERS)
def test_a_killed_run_sees_each_record_once_per_epoch(tmp_path, monkeypatch, name):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "spy"), prepend=os.pathsep)
    monkeypatch.setenv("SPY_FOLDER", str(tmp_path))
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")

    def run(label, kill_after):
        monkeypatch.setenv("SPY_RUN", label)
        monkeypatch.setenv("SPY_KILL_AFTER", str(kill_after))
        return LAUNCHERS[name](tmp_path / "run", 2 * STEPS_PER_EPOCH)

    killed = run("first", KILLED_AT)
    assert all(job.returncode != 0 for job in killed)
    first = steps_of(tmp_path, "first")
    assert max(map(len, first), default=0) == KILLED_AT, killed[0].stderr
    resumed = run("second", -1)
    assert all(job.returncode == 0 for job in resumed), resumed[0].stderr

    second = steps_of(tmp_path, "second")
    trained = [before[:SAVED_AT] + after for before, after in zip(first, second, strict=True)]
    assert ids_in([steps[:STEPS_PER_EPOCH] for steps in trained]) == list(range(RECORDS))
    assert ids_in([steps[STEPS_PER_EPOCH:] for steps in trained]) == list(range(RECORDS))
    printed = killed[0].stdout + resumed[0].stdout
    losses = [float(loss) for loss in re.findall(r"(?:: loss |'loss': ')([\d.]+)", printed)]
    assert losses[-1] < losses[0]
