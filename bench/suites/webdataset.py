"""WebDataset

Both libraries read a shuffled epoch of four tar shards, and decode no media. A `photos` sample has
80 to 120 KB of incompressible bytes and a class. A `captions` sample has 4 to 12 KB of bytes, a
caption, and JSON as img2dataset writes it. The `pax` shards come from `webdataset.TarWriter`, which
puts a PAX header before each member. The `gnu` shards have GNU tar's plain headers, which
`webdataset` reads faster.

`webdataset` shuffles the shards and a buffer of 1,000 samples, and leaves every member as bytes. We
try it as a `WebDataset` and as a bare `DataPipeline`. Recordmill also parses the classes and the
JSON. It makes a `bytes` object only when one is used, so it is also timed "as lists", with
`tolist()` called on every column.
"""

import io
import json
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from harness.bench import Bench
from harness.headline import Place
from harness.settings import Setting, with_and_without_malloc
from harness.table import Goal
from harness.trial import Trial

BATCH = 64
SHARDS = 4
# The number of samples, and the least and most bytes of an image.
WORKLOADS = {"photos": (3072, 80_000, 120_000), "captions": (4096, 4000, 12_000)}
CASES = [f"{workload}-{dialect}" for workload in WORKLOADS for dialect in ("pax", "gnu")]
# The summary shows the headers on which the peer is faster.
HEADLINES = {
    "photos-pax": ("WebDataset photos with PAX headers", Place.IF_BEHIND),
    "photos-gnu": ("WebDataset photos", Place.README),
    "captions-pax": ("WebDataset captions with PAX headers", Place.IF_BEHIND),
    "captions-gnu": ("WebDataset captions", Place.SUMMARY),
}
SETTINGS = with_and_without_malloc(
    Setting(name, {"bare": name == "DataPipeline"}) for name in ("WebDataset", "DataPipeline")
)


def _samples(workload: str, shard: int) -> Iterator[dict[str, Any]]:
    count, least, most = WORKLOADS[workload]
    rng = np.random.default_rng(shard)
    for number in range(shard, count, SHARDS):
        sample = {"__key__": f"{number:09}", "jpg": rng.bytes(rng.integers(least, most))}
        if workload == "photos":
            yield sample | {"cls": b"%d" % rng.integers(1000)}
            continue
        caption = " ".join(f"word{word}" for word in rng.integers(9999, size=rng.integers(5, 20)))
        facts = {"caption": caption, "key": sample["__key__"], "status": "success", "width": 256}
        facts |= {"height": 256, "error_message": None, "sha256": rng.bytes(32).hex()}
        yield sample | {"json": json.dumps(facts, indent=4).encode(), "txt": caption.encode()}


def write_shards(trial: Trial, folder: str, case: str) -> None:
    import webdataset as wds

    workload, dialect = case.split("-")
    for shard in range(SHARDS):
        path = f"{folder}/{shard:06}.tar"
        if dialect == "pax":
            with wds.TarWriter(path) as writer:
                for sample in _samples(workload, shard):
                    writer.write(sample)
            continue
        with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as tar:
            for sample in _samples(workload, shard):
                key = sample.pop("__key__")
                for field, data in sorted(sample.items()):
                    info = tarfile.TarInfo(f"{key}.{field}")
                    info.size = len(data)
                    tar.addfile(info, io.BytesIO(data))


def _checksum(key: str, jpg: bytes, rest: list[Any]) -> int:
    return zlib.crc32(jpg, zlib.crc32(json.dumps([key, *rest], sort_keys=True).encode()))


def our_epoch(trial: Trial, folder: str) -> None:
    import recordmill as rm

    data = rm.open(folder)
    loader = data.batches(BATCH, shuffle=True)
    names = ["_key", "jpg", *sorted(set(data.schema.names) - {"_key", "jpg"})]

    def rows() -> Iterator[tuple[Any, ...]]:
        for batch in loader:
            yield from zip(*(batch[name].tolist() for name in names), strict=True)

    def first_open() -> int:
        with tempfile.TemporaryDirectory() as index:
            return len(rm.open(folder, index=index))

    trial.delivered(sum(_checksum(key, jpg, rest) for key, jpg, *rest in rows()))
    works = {
        "": lambda: sum(len(batch["jpg"]) for batch in loader),
        "lists": lambda: sum(1 for _ in rows()),
        "open": first_open,
    }
    trial.take_turns(works, rounds=9)


def webdataset_epoch(trial: Trial, folder: str, bare: bool) -> None:
    import webdataset as wds

    urls = sorted(map(str, Path(folder).glob("*.tar")))
    if bare:
        shards = wds.SimpleShardList(urls, seed=7)
        batched = wds.batched(BATCH, collation_fn=None)
        batches = wds.DataPipeline(shards, wds.tarfile_to_samples(), wds.shuffle(1000), batched)
    else:
        samples = wds.WebDataset(urls, shardshuffle=SHARDS).shuffle(1000)
        batches = samples.batched(BATCH, collation_fn=None)

    decoders = {"cls": int, "json": json.loads, "txt": bytes.decode}
    total = 0
    for sample in (sample for batch in batches for sample in batch):
        rest = [decode(sample[field]) for field, decode in decoders.items() if field in sample]
        total += _checksum(sample["__key__"], sample["jpg"], rest)
    trial.delivered(total)
    trial.time(lambda: sum(map(len, batches)), warm_up=False)


def run(bench: Bench) -> None:
    table = bench.table(
        "A shuffled WebDataset epoch, in samples per CPU-second",
        ["Data", "Recordmill", "`webdataset`", "Ratio", "Recordmill, as lists", "First open"],
    )
    for case in filter(bench.wants, CASES):
        folder = bench.generate(f"tars-{case}", write_shards, "webdataset", case=case)
        we = bench.measure(our_epoch, folder=folder)
        they = bench.search(webdataset_epoch, "webdataset", SETTINGS, folder=folder)
        bench.same_values(we, they)
        ours, theirs = we[""].per_cpu, they.per_cpu().rate
        ratio = Goal(ours / theirs, at_least=5)
        table.row(case, ours, theirs, ratio, we["lists"].per_cpu, we["open"].per_cpu)
        job, place = HEADLINES[case]
        peers = {"`webdataset`": theirs}
        bench.headline(job, ours, peers, place)
        bench.headline(f"{job} as Python objects", we["lists"].per_cpu, peers, Place.IF_BEHIND)
