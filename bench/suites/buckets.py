"""Object storage

Two TFRecord [workloads](#workloads) are stored in MinIO on the same machine, with four copies of
each shard. Requests go through a proxy that adds delay and counts bytes. The server and the proxy
share the cores with the reader. So the rates are far below those of a local disk, and say nothing
about a real network.
"""

import os
from pathlib import Path

from harness.bench import Bench
from harness.digest import digest
from harness.s3 import Proxy, minio
from harness.table import Goal
from harness.trial import Trial
from harness.workloads import workload_of

COPIES = 4
RANKS = 4
BYTES_PER_CHUNK = 28  # What an open data set holds.


def upload(trial: Trial, endpoint: str, case: str, paths: list[str]) -> None:
    import pyarrow.fs

    store = pyarrow.fs.S3FileSystem(endpoint_override=endpoint, allow_bucket_creation=True)
    store.create_dir(case)
    for number, path in enumerate(paths * COPIES):
        with store.open_output_stream(f"{case}/data/{number}", compression=None) as out:
            out.write(Path(path).read_bytes())


def read(trial: Trial, endpoint: str, case: str, job: str, paths: list[str]) -> None:
    os.environ["AWS_ENDPOINT_URL"] = endpoint
    import pyarrow.fs

    import recordmill as rm

    workload = workload_of(case)
    data = rm.open(f"s3://{case}/data", index=f"s3://{case}/index")
    loader = data.batches(workload.batch_size, shuffle=True)
    if job == "index":
        store, folder = pyarrow.fs.FileSystem.from_uri(f"s3://{case}/index")
        stored = store.get_file_info(pyarrow.fs.FileSelector(folder))
        trial.note(index_bytes=sum(info.size for info in stored), chunks=len(data.chunks))
        local = rm.open(paths * COPIES).batches(workload.batch_size, shuffle=True)
        remote_batch, local_batch = ([next(iter(each))] for each in (loader, local))
        assert digest(remote_batch, workload.columns) == digest(local_batch, workload.columns)
    elif job == "epoch":
        trial.time(lambda: sum(1 for _ in loader) and len(data), warm_up=False, repeats=2)
    elif job == "ranks":
        for rank in range(RANKS):
            for _ in data.batches(workload.batch_size, shuffle=True, rank=rank, world_size=RANKS):
                pass


def run(bench: Bench) -> None:
    speed = bench.table(
        "A shuffled epoch from S3, in records per second",
        ["Data", "No delay", "50 ms added to each request", "Ratio", "Peak MB"],
        "Each figure is the mean of two epochs.",
    )
    costs = bench.table(
        "Requests and bytes, with the index in the bucket",
        ["Data", "MB", "Chunks", "Index, MB", "Requests to open", "Requests per chunk", "Fetched"],
        f"The last two columns count one epoch on {RANKS} ranks together. The bytes fetched are "
        "given as a multiple of the data's size.",
    )
    large = bench.table(
        "An estimate for 2 TB on 64 ranks",
        ["Data", "Chunks", "Index, GB", "Requests per epoch", "TB per epoch", "MB per rank"],
        "This was not measured. It scales the figures above in proportion to the data, and adds "
        f"{BYTES_PER_CHUNK} bytes of memory per chunk.",
    )
    with minio(bench.peers, bench.scratch / "s3") as port, Proxy(port) as proxy:
        for case, paths in bench.cases(["clicks", "tokens-gzip"]).items():
            bench.measure(upload, endpoint=f"http://127.0.0.1:{port}", case=case, paths=paths)
            results, logs = {}, {}
            for job, delay in (
                ("index", 0),
                ("open", 0),
                ("ranks", 0),
                ("epoch", 0),
                ("epoch", 50),
            ):
                proxy.delay, proxy.log = delay / 1000, []
                arguments = {"endpoint": proxy.url, "case": case, "job": job, "paths": paths}
                results[job, delay], logs[job] = bench.measure(read, **arguments), proxy.log
            near, far = (results["epoch", delay].timing.per_wall for delay in (0, 50))
            speed.row(case, near, far, Goal(far / near, 0.8), results["epoch", 50].peak_mb)
            size, notes = COPIES * sum(map(os.path.getsize, paths)), results["index", 0].notes
            chunks, index = notes["chunks"], notes["index_bytes"]
            requests, fetched = len(logs["ranks"]), sum(r.received for r in logs["ranks"])
            once = Goal(fetched / size, at_most=1.25)
            opening = len(logs["open"])
            costs.row(case, size / 1e6, chunks, index / 1e6, opening, requests / chunks, once)
            times = 2e12 / size
            memory = results["epoch", 50].peak_mb + times * chunks * BYTES_PER_CHUNK / 1e6
            scaled = (times * amount for amount in (chunks, index / 1e9, requests, fetched / 1e12))
            large.row(case, *scaled, memory)
