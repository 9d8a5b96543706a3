"""Data and programs for the tests that read from a server."""

import os
import subprocess
import sys

import numpy as np
import pytest

import recordmill as rm

LONG_AGO = 1_600_000_000


def write_rows(path, count, width=8, start=0, **options):
    """Rows of an id and `width` random bytes. The files look old, so no reader waits for them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(start)
    noise = [random.bytes(width) for _ in range(count)]
    with rm.Writer(path, **options) as writer:
        writer.write_batch({"id": np.arange(start, start + count), "noise": noise})
    for each in path.parent.glob(f"{path.name.partition('.')[0]}*"):
        os.utime(each, (LONG_AGO + start,) * 2)
    return path


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def failure(call):
    with pytest.raises(rm.Error) as caught:
        call()
    return caught.value


def script(code, *arguments):
    """Starts a program that has `rm`, and its first argument as `url`."""
    header = "import os, sys, threading, time, recordmill as rm\nurl = sys.argv[1]\n"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    call = [sys.executable, "-c", header + code, *map(str, arguments)]
    return subprocess.Popen(call, text=True, **pipes)
