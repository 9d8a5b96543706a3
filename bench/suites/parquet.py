"""Parquet

pyarrow writes the four [workloads](#workloads) with its default Snappy compression and
dictionaries, with page checksums, and in row groups of about 32 MB. Both readers verify the
checksums and deliver NumPy batches, with 0 for an absent number.

Recordmill shuffles, while pyarrow reads in file order from mapped files. We try pyarrow with one
thread and with several, reading by batches and by whole row groups, and with each of its
allocators.
"""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from harness.bench import Bench
from harness.digest import digest
from harness.headline import Place
from harness.settings import Setting, with_and_without_malloc
from harness.table import Goal
from harness.trial import Trial
from harness.workloads import SHARDS, WORKLOADS, Column, job_name

ROWS_A_GROUP = {"clicks": 65_536, "tokens": 4096, "embeddings": 10_240, "images": 256}
TAKE_ROWS = 256
# Numbers stand for the files on which others measure random access: one column, many pages.
TAKE_CASES = ["numbers", "tokens", "embeddings", "images"]
NUMBERS = 2**24
ALLOCATORS = [
    Setting("mimalloc", variables={"ARROW_DEFAULT_MEMORY_POOL": "mimalloc"}),
    Setting("jemalloc", variables={"ARROW_DEFAULT_MEMORY_POOL": "jemalloc"}),
    Setting("system", variables={"ARROW_DEFAULT_MEMORY_POOL": "system"}).with_malloc(),
]
LANCE_THREADS = with_and_without_malloc(
    [
        Setting("defaults"),
        Setting("one thread", variables={"LANCE_CPU_THREADS": "1", "LANCE_IO_THREADS": "1"}),
    ]
)


def _arrow_type(column: Column) -> Any:
    import pyarrow as pa

    element = {"int64": pa.int64(), "float": pa.float32(), "bytes": pa.binary()}[column.kind]
    return element if column.length == 1 else pa.list_(element, column.length or -1)


def _write_shards(trial: Trial, folder: str, name: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    workload = WORKLOADS[name]
    schema = pa.schema({key: _arrow_type(column) for key, column in workload.columns.items()})
    single = {key for key, column in workload.columns.items() if column.length == 1}
    for shard in range(SHARDS):
        records = workload.make(np.random.default_rng([7, shard]), workload.records // SHARDS)
        rows = ({k: v[0] if k in single else v for k, v in record.items()} for record in records)
        path = Path(folder) / f"{shard}.parquet"
        with pq.ParquetWriter(path, schema, write_page_checksum=True) as writer:
            while group := list(itertools.islice(rows, ROWS_A_GROUP[name])):
                writer.write_table(pa.Table.from_pylist(group, schema))


def _write_for_take(trial: Trial, folder: str, shards: str | None) -> None:
    import lance
    import pyarrow as pa
    import pyarrow.parquet as pq

    if shards is None:
        table = pa.table({"number": np.random.default_rng(7).integers(0, 2**63, NUMBERS)})
    else:
        table = pq.read_table(shards)
    pq.write_table(
        table,
        Path(folder) / "table.parquet",
        row_group_size=max(1, table.num_rows * 2**25 // table.nbytes),
        data_page_size=8192,
        write_batch_size=max(
            1, table.num_rows * 1024 // table.nbytes
        ),  # A page can end this often.
        use_dictionary=False,
        write_page_index=True,
        write_page_checksum=True,
    )
    lance.write_dataset(table, Path(folder) / "table.lance")


def _to_numpy(batch: Any, columns: dict[str, Column]) -> dict[str, Any]:
    """The cheapest NumPy form of each column: views where they will do."""
    import pyarrow as pa

    def convert(array: Any, column: Column) -> Any:
        if isinstance(array, pa.ChunkedArray):
            array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
        if column.length is None:
            return array.values.to_numpy(), array.offsets.to_numpy()
        if column.length > 1:
            return array.flatten().to_numpy().reshape(-1, column.length)
        if column.absent:  # Otherwise 63-bit ids would turn into floats.
            return array.fill_null(0).to_numpy()
        return array.to_numpy(zero_copy_only=False)

    return {name: convert(batch[name], column) for name, column in columns.items()}


def _count(batches: Iterator[dict[str, Any]]) -> int:
    firsts = (next(iter(batch.values())) for batch in batches)
    return sum(len(first[1]) - 1 if isinstance(first, tuple) else len(first) for first in firsts)


def our_epoch(trial: Trial, folder: str, name: str) -> None:
    import recordmill as rm

    loader = rm.open(folder).batches(WORKLOADS[name].batch_size, shuffle=True, fill=0)
    trial.time(lambda: _count(iter(loader)))
    trial.delivered(digest(loader, WORKLOADS[name].columns))


def pyarrow_epoch(trial: Trial, folder: str, name: str) -> None:
    import pyarrow.parquet as pq

    workload = WORKLOADS[name]

    def batches(threads: bool, whole_groups: bool) -> Iterator[dict[str, Any]]:
        for path in sorted(Path(folder).iterdir()):
            file = pq.ParquetFile(path, memory_map=True, page_checksum_verification=True)
            if whole_groups:
                groups = range(file.num_row_groups)
                tables = (file.read_row_group(group, use_threads=threads) for group in groups)
                parts = (part for table in tables for part in table.to_batches(workload.batch_size))
            else:
                parts = file.iter_batches(workload.batch_size, use_threads=threads)
            for part in parts:
                yield _to_numpy(part, workload.columns)

    digests = [digest(batches(False, whole), workload.columns) for whole in (False, True)]
    assert digests[0] == digests[1]
    trial.delivered(digests[0])
    for way in itertools.product((False, True), repeat=2):
        trial.time(lambda way=way: _count(batches(*way)), str(way), warm_up=False)


def _take_columns(name: str) -> dict[str, Column]:
    return {"number": Column("int64")} if name == "numbers" else WORKLOADS[name].columns


def _time_takes(
    trial: Trial, folder: str, name: str, size: int, take: Callable[..., Any], calls: int
) -> None:
    """Every call asks for other rows, so an untimed call would not warm the page cache for them."""
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass
    rng = np.random.default_rng(7)

    def rows() -> np.ndarray:
        return rng.choice(size, TAKE_ROWS, replace=False)

    trial.delivered(digest([take(rows())], _take_columns(name)))
    trial.time(lambda: _count(take(rows()) for _ in range(calls)), warm_up=False)


def our_take(trial: Trial, folder: str, name: str) -> None:
    import recordmill as rm

    data = rm.open(f"{folder}/table.parquet")
    _time_takes(trial, folder, name, len(data), data.take, calls=10)


def pyarrow_take(trial: Trial, folder: str, name: str) -> None:
    import pyarrow.dataset as pd
    import pyarrow.fs

    verified = pd.ParquetFileFormat(page_checksum_verification=True)
    mapped = pyarrow.fs.LocalFileSystem(use_mmap=True)
    data = pd.dataset(f"{folder}/table.parquet", format=verified, filesystem=mapped)

    def take(rows: np.ndarray) -> dict[str, Any]:
        return _to_numpy(data.take(rows, use_threads=False), _take_columns(name))

    _time_takes(trial, folder, name, data.count_rows(), take, calls=1)


def lance_take(trial: Trial, folder: str, name: str) -> None:
    import lance

    data = lance.dataset(f"{folder}/table.lance")

    def take(rows: np.ndarray) -> dict[str, Any]:
        return _to_numpy(data.take(rows), _take_columns(name))

    _time_takes(trial, folder, name, data.count_rows(), take, calls=10)


def _shards(bench: Bench, name: str) -> Path:
    return bench.generate(f"parquet-{name}", _write_shards, name=name)


def _epochs(bench: Bench) -> None:
    table = bench.table(
        "A Parquet epoch, in records per CPU-second",
        ["Data", "Recordmill", "pyarrow", "Ratio", "Recordmill, all cores", "pyarrow, all cores"],
        "The last two columns are in records per second.",
    )
    for name in filter(bench.wants, WORKLOADS):
        we = bench.measure(our_epoch, folder=_shards(bench, name), name=name)
        they = bench.search(pyarrow_epoch, None, ALLOCATORS, folder=_shards(bench, name), name=name)
        bench.same_values(we, they)
        timings = [timing for run in they.results.values() for timing in run.timings.values()]
        per_cpu = max(timing.per_cpu for timing in timings)
        per_wall = max(timing.per_wall for timing in timings)
        ratio = Goal(we.timing.per_cpu / per_cpu, at_least=1)  # Three of the four should meet it.
        table.row(name, we.timing.per_cpu, per_cpu, ratio, we.timing.per_wall, per_wall)
        place = Place.README if name == "tokens" else Place.SUMMARY
        peers = {"pyarrow (unshuffled)": per_cpu}
        bench.headline(job_name("Parquet", name), we.timing.per_cpu, peers, place)


def _takes(bench: Bench) -> None:
    table = bench.table(
        f"Taking {TAKE_ROWS} random rows, in rows per CPU-second",
        ["Data", "Recordmill", "pyarrow.dataset", "Ratio", "Lance"],
        "The rows come from one Parquet file with a page index, 8 KiB pages and no dictionary. "
        "Lance reads the same rows from its own format, which has no checksums. `numbers` is 16.8 "
        "million 64-bit integers. Recordmill gains by leaving pages unread, so its lead is smaller "
        f"on a small file: {TAKE_ROWS} rows are a twelfth of `images`, and would touch most pages "
        "of `clicks`.",
    )
    for name in TAKE_CASES:
        if not bench.wants(f"take-{name}"):
            continue
        shards = None if name == "numbers" else _shards(bench, name)
        folder = bench.generate(f"parquet-take-{name}", _write_for_take, "lance", shards=shards)
        we = bench.measure(our_take, folder=folder, name=name)
        they = bench.search(pyarrow_take, None, ALLOCATORS, folder=folder, name=name)
        lance = bench.search(lance_take, "lance", LANCE_THREADS, folder=folder, name=name)
        bench.same_values(we, they, lance)
        ours, theirs = we.timing.per_cpu, they.per_cpu().rate
        table.row(name, ours, theirs, Goal(ours / theirs, at_least=10), lance.per_cpu().rate)
        peers = {"pyarrow": theirs, "Lance (its own format)": lance.per_cpu().rate}
        place = Place.SUMMARY if name == "embeddings" else Place.IF_BEHIND
        bench.headline(f"random rows of {job_name('Parquet', name)}", ours, peers, place)


def run(bench: Bench) -> None:
    _epochs(bench)
    _takes(bench)
