"""HTTPS and the disk cache

Recordmill reads shuffled epochs through fsspec, from a web server with TLS on the same machine. The
server has four copies of each shard, so that the data is larger than a shuffle window. It is
written in Python and shares the cores with the reader, so the rates say nothing about a real
network.
"""

import functools
import os
import shutil
from pathlib import Path
from typing import Any

from harness.bench import Bench
from harness.digest import digest
from harness.file_server import FileServer, make_certificate
from harness.table import Goal
from harness.trial import Trial
from harness.workloads import workload_of

COPIES = 4
CASES = ["clicks", "tokens-gzip", "tokens-parquet"]
DELAY = 0.05


def to_parquet(trial: Trial, folder: str, paths: list[str]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    import recordmill as rm

    for number, path in enumerate(paths):
        pq.write_table(pa.table(rm.open(path)), f"{folder}/{number}.parquet", row_group_size=1000)


def loader_of(source: str, case: str, **options: Any) -> Any:
    import recordmill as rm

    return rm.open(source, **options).batches(workload_of(case).batch_size, shuffle=True)


def epoch(loader: Any) -> int:
    return sum(len(next(iter(batch.values()))) for batch in loader)


def run_epochs(trial: Trial, url: str, case: str, epochs: int, options: dict[str, Any]) -> None:
    loader = loader_of(url, case, **options)
    trial.time(functools.partial(epoch, loader), warm_up=False, repeats=epochs)


def warm_and_local(trial: Trial, url: str, folder: str, case: str, cache: str) -> None:
    loaders = {"warm": loader_of(url, case, cache=cache), "local": loader_of(folder, case)}
    first = [digest([next(iter(each))], workload_of(case).columns) for each in loaders.values()]
    assert first[0] == first[1]
    trial.take_turns({name: functools.partial(epoch, each) for name, each in loaders.items()}, 5)


def shards_of(bench: Bench, case: str) -> list[str]:
    name, _, form = case.partition("-")
    paths = bench.workload(name, gzip=form == "gzip")
    if form != "parquet":
        return paths
    return sorted(map(str, bench.generate(f"{name}-parquet", to_parquet, paths=paths).iterdir()))


def serve_copies(paths: list[str], folder: Path) -> int:
    """Real copies, so that the local epoch reads as many distinct pages as the cached one."""
    folder.mkdir(parents=True)
    for number, path in enumerate(paths * COPIES):
        shutil.copy2(path, folder / str(number))
    return COPIES * sum(map(os.path.getsize, paths))


def run(bench: Bench) -> None:
    delayed = bench.table(
        "A shuffled epoch over https, in records per second",
        ["Data", "MB", "No delay", "50 ms added to each request", "Ratio", "Peak MB"],
        "Each figure is the mean of two epochs without a cache.",
    )
    warm = bench.table(
        "A shuffled epoch from a warm cache, in records per second",
        ["Data", "Local files", "Warm cache", "Ratio"],
        "The two are timed in turns, five times each. Both come from the page cache.",
    )
    refetched = bench.table(
        "The share of the data that a second epoch fetches",
        ["Data", "The cache holds everything", "The cache holds half"],
        "The second epoch runs in a new process, and its count includes opening the data.",
    )
    certificate, tls = make_certificate(bench.scratch)
    os.environ["SSL_CERT_FILE"] = str(certificate)
    with FileServer(bench.scratch / "served", tls) as server:
        for case in filter(bench.wants, CASES):
            folder, cache = server.folder / case, bench.scratch / "fetched"
            size = serve_copies(shards_of(bench, case), folder)
            where = {"url": f"{server.url}/{case}", "case": case.removesuffix("-parquet")}
            measure = functools.partial(bench.measure, run_epochs, **where)

            shares = []
            for limit in (size // 2, 2 * size):
                shutil.rmtree(cache, ignore_errors=True)
                for _ in range(2):
                    server.log.clear()
                    measure(epochs=1, options={"cache": cache, "cache_size": limit})
                shares.append(round(100 * server.bytes_sent() / size, 1))
            half, whole = shares
            refetched.row(case, Goal(whole, at_most=2, unit="%"), Goal(half, at_most=65, unit="%"))

            os.sync()  # Otherwise the writing back of the cache would be timed too.
            rates = bench.measure(warm_and_local, **where, folder=folder, cache=cache)
            local, cached = rates["local"].per_wall, rates["warm"].per_wall
            warm.row(case, local, cached, Goal(cached / local, 0.9))

            near = measure(epochs=2, options={}).timing.per_wall
            server.delay = DELAY
            far = measure(epochs=2, options={})
            server.delay = 0
            ratio = Goal(far.timing.per_wall / near, 0.8)
            delayed.row(case, size / 1e6, near, far.timing.per_wall, ratio, far.peak_mb)
            shutil.rmtree(folder)
