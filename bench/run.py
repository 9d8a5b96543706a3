"""Runs suites, prints their tables and saves them as JSON. `make bench` calls this."""

import argparse
import importlib
import json
import os
import re
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from harness import headline
from harness.bench import ROOT, Bench
from harness.offline import switch_off_the_network

SUITES = sorted(path.stem for path in (ROOT / "bench" / "suites").glob("*.py"))


def hardware() -> str:
    cpu = Path("/proc/cpuinfo").read_text()
    model = "".join(re.findall(r"model name\s*: (.*)", cpu)[:1]) or os.uname().machine
    vectors = [name.upper() for name in ("avx2", "avx512f") if f" {name} " in cpu]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return ", ".join([f"{cores} cores of {model}", *vectors, f"{memory:.0f} GiB"])


def run_suite(name: str, options: argparse.Namespace) -> None:
    suite = importlib.import_module(f"suites.{name}")
    started = time.monotonic()
    options.data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.data) as scratch:
        os.environ["RECORDMILL_CACHE_DIR"] = os.path.join(scratch, "cache")
        bench = Bench(options.data, options.peers, Path(scratch), options.only, options.reuse_peers)
        try:
            suite.run(bench)
        finally:
            tables = [table for table in bench.tables if table.rows]
            print(f"## {name}: {time.monotonic() - started:.0f} s\n")
            print("\n".join(table.markdown() for table in tables), flush=True)
            if bench.headlines:
                print(headline.table_of(bench.headlines, "Against the fastest peer").markdown())
    if not options.only and not options.reuse_peers:
        saved = {
            "about": suite.__doc__,
            "hardware": hardware(),
            "tables": [*map(asdict, tables)],
            "headlines": [*map(asdict, bench.headlines)],
        }
        options.results.mkdir(parents=True, exist_ok=True)
        (options.results / f"{name}.json").write_text(json.dumps(saved, indent=1, default=float))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of: {', '.join(SUITES)}")
    for folder in ("--data", "--peers", "--results"):
        parser.add_argument(folder, type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--only", type=str.split, default=[])
    parser.add_argument("--reuse-peers", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite {', '.join(unknown)}; there are: {', '.join(SUITES)}")

    switch_off_the_network()
    os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT / "python"), str(ROOT / "bench")])
    failed = 0
    for name in options.suites or SUITES:
        try:
            run_suite(name, options)
        except SystemExit as stop:
            print(f"{name}: {stop}", file=sys.stderr)
            failed = 1
    return failed


if __name__ == "__main__":
    sys.exit(main())
