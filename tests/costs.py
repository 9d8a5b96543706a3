"""What a piece of work costs, in figures that do not depend on the machine's speed."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

MIB = 1 << 20


def _field(path, name):
    return int(re.search(rf"^{name}:\s*(\d+)", Path(path).read_text(), re.MULTILINE)[1])


def reads(work):
    """The bytes that this process reads during `work()`, and in how many system calls."""
    before = [_field("/proc/self/io", name) for name in ("rchar", "syscr")]
    work()
    return _field("/proc/self/io", "rchar") - before[0], _field("/proc/self/io", "syscr") - before[
        1
    ]


def bytes_read(work):
    return reads(work)[0]


def peak():
    return _field("/proc/self/status", "VmHWM") << 10


def growth(code, folder):
    """By how many MiB `code` raises the peak of a new process that has imported `rm`."""
    program = (
        "import time, warnings, costs, recordmill as rm\n"
        "before = costs.peak()\n"
        f"{textwrap.dedent(code)}\n"
        "print((costs.peak() - before) / costs.MIB)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return float(done.stdout.split()[-1])


def drain(batches):
    for _ in batches:
        pass
