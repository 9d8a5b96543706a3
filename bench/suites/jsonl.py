"""JSON Lines

The data is four shards of web documents of about 2.7 KB, each with an id, a text, a URL and a
nested `meta`. The shards are plain, in gzip at level 6, or one zstd frame each at level 3. Every
reader delivers all columns in batches of 256.

- Recordmill shuffles. It makes a Python `str` only when a text is used, so it is also timed "as
  lists", with `tolist()` called on every column.
- `datasets` streams through a shuffle buffer of 10,000 records. We try it with lists and with Arrow
  tables.
- Zephon shuffles the shards, and reads each one in order.
- orjson, pyarrow and Polars read in file order. The last two deliver their own column types.
"""

import io
import itertools
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from harness import web
from harness.bench import Bench
from harness.headline import Place
from harness.settings import Setting, with_and_without_malloc
from harness.table import Goal
from harness.trial import Trial

BATCH = 256
OVER_DATASETS = {"web": 5, "web-gzip": 4, "web-zstd": 3}
JOBS = {"web": "JSON Lines", "web-gzip": "gzipped JSON Lines", "web-zstd": "zstd JSON Lines"}
IN_FILE_ORDER = ["orjson (unshuffled)", "pyarrow (unshuffled)", "Polars (unshuffled)"]
# Two windows of 256 MiB, and 150 MB for Python, NumPy and Arrow: the bound for TFRecord.
MOST_MB = 687
DATASETS = with_and_without_malloc(Setting(form, {"form": form}) for form in ("lists", "arrow"))
PYARROW = [
    Setting("mimalloc", variables={"ARROW_DEFAULT_MEMORY_POOL": "mimalloc"}),
    Setting("system", variables={"ARROW_DEFAULT_MEMORY_POOL": "system"}).with_malloc(),
]
POLARS = [
    Setting("defaults"),
    Setting("one thread", variables={"POLARS_MAX_THREADS": "1"}).with_malloc(),
]
ZEPHON = [
    Setting("defaults", {"runner": None}),
    Setting("inline", {"runner": "inline"}).with_malloc(),
]

Rows = Iterable[dict[str, Any]]


def _write(trial: Trial, folder: str) -> None:
    web.write(Path(folder))


def _paths(folder: str) -> list[str]:
    return sorted(map(str, Path(folder).glob("*.jsonl*")))


def _rows_of_columns(batch: dict[str, Any]) -> Rows:
    return (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))


def _compete(
    trial: Trial,
    batches: Callable[[], Iterable[Any]],
    rows_of: Callable[[Any], Rows],
    size_of: Callable[[Any], int] = len,
) -> None:
    """The first pass, which sums up the values, is the warm-up."""
    total = 0
    for row in itertools.chain.from_iterable(map(rows_of, batches())):
        meta = row["meta"]
        numbers = f"{row['id']} {meta['score']:.4f} {meta['words']}"
        total += zlib.crc32(f"{numbers} {row['text']} {row['url']} {meta['lang']}".encode())
    trial.delivered(total)
    timing = trial.time(lambda: sum(map(size_of, batches())), warm_up=False, repeats=2)
    assert timing.items == web.RECORDS


def _count_ids(batch: dict[str, Any]) -> int:
    return len(batch["id"])


def our_epoch(trial: Trial, folder: str) -> None:
    import recordmill as rm

    loader = rm.open(folder).batches(BATCH, shuffle=True)
    _compete(trial, lambda: loader, _rows_of_columns, _count_ids)

    def first_open() -> int:
        with tempfile.TemporaryDirectory() as index:
            return len(rm.open(folder, index=index))

    def as_lists() -> int:
        return sum(_count_ids({k: v.tolist() for k, v in batch.items()}) for batch in loader)

    works = {"": lambda: sum(map(_count_ids, loader)), "lists": as_lists, "open": first_open}
    trial.take_turns(works, rounds=5)


def our_long_epoch(trial: Trial, folder: str) -> None:
    import recordmill as rm

    # Links, so that each copy is a file of its own with its own decoder.
    with tempfile.TemporaryDirectory() as links:
        for number, path in enumerate(_paths(folder) * 10):
            (Path(links) / f"{number}-{Path(path).name}").symlink_to(path)
        loader = rm.open(links).batches(BATCH, shuffle=True)
        trial.time(lambda: sum(map(_count_ids, loader)), warm_up=False, repeats=1)


def datasets_epoch(trial: Trial, folder: str, form: str) -> None:
    import datasets

    with tempfile.TemporaryDirectory() as cache:
        data = datasets.IterableDataset.from_json(_paths(folder), cache_dir=cache)
        if form == "arrow":
            data = data.with_format("arrow")
        data = data.shuffle(seed=7, buffer_size=10_000)
        if form == "arrow":
            _compete(trial, lambda: data.iter(BATCH), lambda table: table.to_pylist())
        else:
            _compete(trial, lambda: data.iter(BATCH), _rows_of_columns, _count_ids)


def orjson_epoch(trial: Trial, folder: str) -> None:
    import orjson
    import pyarrow as pa

    def batches() -> Iterator[list[dict[str, Any]]]:
        for path in _paths(folder):
            # Arrow's codecs are faster than the gzip module, and as fast as zstandard.
            raw = io.FileIO(path) if path.endswith(".jsonl") else pa.input_stream(path)
            with io.BufferedReader(raw, 1 << 20) as lines:
                while batch := [*map(orjson.loads, itertools.islice(lines, BATCH))]:
                    yield batch

    _compete(trial, batches, iter)


def pyarrow_epoch(trial: Trial, folder: str) -> None:
    import pyarrow.json

    options = pyarrow.json.ReadOptions(use_threads=False, block_size=1 << 20)

    def batches() -> Iterator[Any]:
        for path in _paths(folder):
            for block in pyarrow.json.open_json(path, read_options=options):
                yield from (block.slice(at, BATCH) for at in range(0, len(block), BATCH))

    _compete(trial, batches, lambda batch: batch.to_pylist())


def polars_epoch(trial: Trial, folder: str) -> None:
    import polars

    def batches() -> Iterator[Any]:
        for path in _paths(folder):
            yield from polars.read_ndjson(path).iter_slices(BATCH)

    _compete(trial, batches, lambda frame: frame.to_dicts())


def zephon_epoch(trial: Trial, folder: str, runner: str | None) -> None:
    from zephon import Pipeline
    from zephon.io import Dataset
    from zephon.work import StaticMixtureWorkSource

    def batches() -> Iterator[Any]:
        work = StaticMixtureWorkSource([data], {"web": 1.0}, seed=7)
        # Each fetch reads its shard from the start, so large ones are far faster than its 64.
        pipeline = Pipeline(work).fetch(max_batch=web.RECORDS // web.SHARDS).batch(BATCH)
        return iter(pipeline.options(runner=runner))

    # It leaves unpacked copies beside compressed shards, so it gets shards of its own.
    with tempfile.TemporaryDirectory() as copy:
        data = Dataset.from_path("web", shutil.copytree(folder, copy, dirs_exist_ok=True))
        _compete(
            trial,
            batches,
            lambda batch: (record.payload for record in batch.records),
            lambda batch: len(batch.records),
        )


def run(bench: Bench) -> None:
    shuffled = bench.table(
        "A shuffled JSON Lines epoch, in records per CPU-second",
        ["Data", "Recordmill", "`datasets`", "Ratio", "Zephon", "Recordmill, as lists"],
    )
    in_order = bench.table(
        "Readers in file order, in records per CPU-second",
        ["Data", "orjson", "pyarrow", "Polars", "Our ratio to the fastest"],
    )
    costs = bench.table(
        "The first open, and memory",
        ["Data", "First open, CPU seconds", "In epochs", "Peak at 10x the data"],
    )
    for case in filter(bench.wants, web.ENDINGS):
        folder = bench.generate("web", _write, "jsonl") / case
        we = bench.measure(our_epoch, folder=folder)
        datasets = bench.search(datasets_epoch, "jsonl", DATASETS, folder=folder)
        zephon = bench.search(zephon_epoch, "jsonl", ZEPHON, folder=folder)
        readers = [
            bench.search(orjson_epoch, "jsonl", folder=folder),
            bench.search(pyarrow_epoch, "jsonl", PYARROW, folder=folder),
            bench.search(polars_epoch, "jsonl", POLARS, folder=folder),
        ]
        bench.same_values(we, datasets, zephon, *readers)
        ours, theirs = we[""].per_cpu, datasets.per_cpu().rate
        ratio = Goal(ours / theirs, at_least=OVER_DATASETS[case])
        shuffled.row(case, ours, theirs, ratio, zephon.per_cpu().rate, we["lists"].per_cpu)
        rates = [reader.per_cpu().rate for reader in readers]
        in_order.row(case, *rates, Goal(ours / max(rates), at_least=1))
        peers = dict(zip(IN_FILE_ORDER, rates, strict=True))
        peers |= {"`datasets`": theirs, "Zephon": zephon.per_cpu().rate}
        bench.headline(JOBS[case], ours, peers, Place.README if case == "web" else Place.SUMMARY)
        # These two peers always make Python objects.
        peers = {name: peers[name] for name in ("orjson (unshuffled)", "Zephon")}
        bench.headline(
            f"{JOBS[case]} as Python objects", we["lists"].per_cpu, peers, Place.IF_BEHIND
        )
        peak = bench.measure(our_long_epoch, folder=folder).peak_mb
        over_epoch = Goal(we["open"].cpu / we[""].cpu, at_most=2)
        costs.row(case, we["open"].cpu, over_epoch, Goal(peak, at_most=MOST_MB, unit="MB"))
