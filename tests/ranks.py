"""Runs a script on several ranks under torchrun, on the loopback interface alone."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def torchrun(ranks, script, *arguments):
    port = free_port()
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    env["RES_OPTIONS"] = "attempts:0"  # Or PyTorch asks the name server about its peers.
    return subprocess.run(
        [*command, script, *map(str, arguments)],
        env=env,
        capture_output=True,
        text=True,
        timeout=500,
    )


def note_step(folder, run, rank, ids):
    with Path(folder, f"{run}-{rank}.steps").open("a") as log:
        log.write(json.dumps(ids.tolist()) + "\n")


def steps_of(folder, run):
    """For each rank, the ids of each batch that it noted."""
    logs = sorted(Path(folder).glob(f"{run}-*.steps"))
    return [[json.loads(line) for line in log.read_text().splitlines()] for log in logs]


def ids_in(ranks):
    return sorted(number for steps in ranks for ids in steps for number in ids)
