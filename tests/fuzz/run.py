"""Runs the fuzz targets. Each keeps its corpus, log and findings in a folder of its own."""

import argparse
import math
import os
import re
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from targets import TARGETS

# With these limits, memory past libFuzzer's caps is memory that no limit guards.
ENVIRONMENT = {
    "RECORDMILL_MAX_RECORD_BYTES": str(2**22),
    "RECORDMILL_MAX_IMAGE_PIXELS": str(2**16),
    "ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=2",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}
CAPS = [
    "-max_len=8192",
    "-malloc_limit_mb=1024",
    "-rss_limit_mb=2048",
    "-timeout=60",
    "-print_funcs=0",
]


def prepare(name, folder):
    """Writes the seeds, and returns the target's flags."""
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    target = TARGETS[name](folder)
    for number, seed in enumerate(target.seeds):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    flags = {"entry": "file", "file": "input"} | target.flags
    return [f"--{key}={value}" for key, value in flags.items()]


def fuzz(program, name, folder, flags, seconds):
    """Whether the target ran for that much CPU time with no finding."""
    cpu, status = 0.0, 0
    with (folder / "log").open("w") as log:
        print(program, *flags, file=log, flush=True)
        # libFuzzer goes by the clock, which a busy machine runs ahead of the CPU time.
        while cpu < seconds and status == 0:
            limits = [*CAPS, f"-max_total_time={math.ceil(seconds - cpu)}", "-print_final_stats=1"]
            call = [program, *flags, *limits, "corpus"]
            process = subprocess.Popen(call, cwd=folder, stderr=log, env=os.environ | ENVIRONMENT)
            _, status, usage = os.wait4(process.pid, 0)
            cpu += usage.ru_utime + usage.ru_stime
    text = (folder / "log").read_text(errors="replace")
    inputs = sum(map(int, re.findall(r"number_of_executed_units: (\d+)", text)))
    verdict = "clean" if status == 0 else f"FAILED: see {folder / 'log'}"
    print(f"{name:20}{cpu:7.1f} s of CPU{inputs:>10} inputs  {verdict}", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("words", nargs="*", help="only the targets with one of these in the name")
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_intermixed_args()
    names = [name for name in TARGETS if any(word in name for word in given.words or [""])]
    if not names:
        parser.error(f"no target matches; there are: {', '.join(TARGETS)}")
    warnings.simplefilter("ignore")  # Of the seeds being so small.
    flags = {name: prepare(name, given.folder / name) for name in names}

    def run(name):
        ways = sum(other.split("/")[0] == name.split("/")[0] for other in TARGETS)
        seconds = math.ceil(given.seconds / ways)
        return fuzz(given.program.resolve(), name, given.folder / name, flags[name], seconds)

    with ThreadPoolExecutor(given.jobs) as pool:
        return 0 if all(list(pool.map(run, names))) else 1


if __name__ == "__main__":
    sys.exit(main())
