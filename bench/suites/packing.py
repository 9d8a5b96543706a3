"""Packing tokens

The corpus is a Megatron `.bin` and `.idx` pair with 533 MB of int32 tokens. Its 200,000 documents
have lengths drawn from lognormal(6, 1). Every library delivers shuffled batches of 8 rows of 4,096
tokens, with their positions.

The memmap reader works as Megatron's `GPTDataset` does: it shuffles the documents, joins them, and
shuffles the rows. Its index is made before the clock starts. We try it with one `numpy.concatenate`
per row, as in Megatron, and with one per batch. Grain reads the same memmap, and Zephon reads a
Parquet copy. Those two are slow, so they get only 10,000 documents.
"""

import itertools
import struct
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from harness.bench import Bench
from harness.settings import Setting, with_and_without_malloc
from harness.table import Cell, Goal, percent
from harness.trial import Trial

ROWS, LENGTH = 8, 4096
DOCUMENTS = {"small": 10_000, "corpus": 200_000, "large": 100_000_000}
LEAST_FILL = {"concat": 99.5, "best_fit": 99.0}
JOBS = {"concat": "token packing", "best_fit": "best-fit packing"}
MEMMAP = with_and_without_malloc(Setting(way, {"way": way}) for way in ("by row", "whole batch"))
GRAIN = [
    Setting("concat-then-split", {"bins": 0}).with_malloc(),
    Setting("first-fit, 8 bins", {"bins": 8}).with_malloc(),
    Setting("first-fit, 128 bins", {"bins": 128}).with_malloc(),
]
ZEPHON = [
    Setting("defaults", {"runner": None}),
    Setting("inline", {"runner": "inline"}).with_malloc(),
]


def _write(trial: Trial, folder: str, size: str) -> None:
    random, count = np.random.default_rng(0), DOCUMENTS[size]
    lengths = random.lognormal(6, 1, count).astype(np.int32) + 1
    lengths[-1] += -lengths.sum() % (ROWS * LENGTH)  # Some peers drop a partial batch.
    ends = np.cumsum(lengths, dtype=np.int64)
    with open(f"{folder}/corpus.idx", "wb") as index:
        index.write(struct.pack("<9sQBQQ", b"MMIDIDX", 1, 4, count, count + 1))
        lengths.tofile(index)
        (4 * (ends - lengths)).tofile(index)
        np.arange(count + 1).tofile(index)
    with open(f"{folder}/corpus.bin", "wb") as tokens:
        if size == "large":
            tokens.truncate(4 * ends[-1])
        else:
            random.integers(1, 50257, ends[-1], np.int32).tofile(tokens)
    if size == "small":
        import pyarrow as pa
        import pyarrow.parquet as pq

        lists = pa.ListArray.from_arrays(np.append(0, ends), np.fromfile(tokens.name, np.int32))
        (copy := Path(folder, "parquet")).mkdir()
        pq.write_table(pa.table({"input_ids": lists}), copy / "corpus.parquet", row_group_size=1000)


def _mapped(folder: str) -> tuple[Any, Any, Any]:
    """The tokens, and each document's first token and length. A plain array slices faster."""
    (count,) = np.fromfile(f"{folder}/corpus.idx", np.int64, 1, offset=18)
    lengths = np.fromfile(f"{folder}/corpus.idx", np.int32, count, offset=34)
    tokens = np.asarray(np.memmap(f"{folder}/corpus.bin", np.int32, "r"))
    return tokens, np.cumsum(lengths) - lengths, lengths


def _compete(trial: Trial, batches: Callable[[], Iterable[Any]], tokens: int) -> None:
    """`batches` gives the ids. The first pass, which sums them up, is the warm-up."""
    trial.delivered(sum(int(batch.sum(dtype=np.int64)) for batch in batches()))

    def epoch() -> int:
        for _ in batches():
            pass
        return tokens

    trial.time(epoch, warm_up=False)


def our_epoch(trial: Trial, folder: str, method: str, length: int = LENGTH) -> None:
    import recordmill as rm

    packed = rm.open(f"{folder}/corpus").pack(length, method=method)
    loader, counts = packed.batches(ROWS, shuffle=True), packed.metadata["packing"]
    trial.note(fill=100 * counts["fill"])
    _compete(trial, lambda: (batch["input_ids"] for batch in loader), counts["tokens"])


def our_first_batch(trial: Trial, folder: str, method: str) -> None:
    import recordmill as rm

    start = time.perf_counter()
    packed = rm.open(f"{folder}/corpus").pack(LENGTH, method=method)
    batches = iter(packed.batches(ROWS, shuffle=True, rank=3, world_size=64))
    next(batches)
    trial.note(seconds=time.perf_counter() - start)


def memmap_epoch(trial: Trial, folder: str, way: str) -> None:
    tokens, starts, lengths = _mapped(folder)
    random = np.random.default_rng(0)
    order = random.permutation(len(lengths))
    ends = np.cumsum(lengths[order])
    cuts = np.union1d(np.append(0, ends), np.arange(0, ends[-1], LENGTH))
    owners = np.searchsorted(ends, cuts[:-1], "right")
    firsts = (starts + lengths)[order][owners] - (ends[owners] - cuts[:-1])
    pieces = list(zip(firsts.tolist(), np.diff(cuts).tolist(), strict=True))
    bounds = np.searchsorted(cuts, np.arange(0, ends[-1] + 1, LENGTH)).tolist()
    rows = [pieces[begin:end] for begin, end in itertools.pairwise(bounds)]
    counting = np.arange(LENGTH, dtype=np.int32)

    def by_row(batch: list[Any]) -> tuple[Any, Any]:
        ids = [np.concatenate([tokens[at : at + size] for at, size in row]) for row in batch]
        positions = [np.concatenate([counting[:size] for _, size in row]) for row in batch]
        return np.stack(ids), np.stack(positions)

    def whole_batch(batch: list[Any]) -> tuple[Any, Any]:
        parts = [*itertools.chain.from_iterable(batch)]
        ids = np.concatenate([tokens[at : at + size] for at, size in parts])
        positions = np.concatenate([counting[:size] for _, size in parts])
        return ids.reshape(ROWS, LENGTH), positions.reshape(ROWS, LENGTH)

    def batches() -> Iterator[Any]:
        make = by_row if way == "by row" else whole_batch
        for chosen in random.permutation(len(rows)).reshape(-1, ROWS).tolist():
            yield make([rows[row] for row in chosen])[0]

    _compete(trial, batches, len(tokens))


def grain_epoch(trial: Trial, folder: str, bins: int) -> None:
    import grain

    tokens, starts, lengths = _mapped(folder)
    spans = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
    # First fit refuses a document that is longer than a row.
    cut = [(at, min(at + LENGTH, end)) for begin, end in spans for at in range(begin, end, LENGTH)]
    documents = grain.MapDataset.source(cut).shuffle(7)
    documents = documents.map(lambda span: {"ids": tokens[span[0] : span[1]]})
    stream = documents.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))
    shape = {"length_struct": {"ids": LENGTH}}
    if bins:
        packed = grain.experimental.FirstFitPackIterDataset(stream, num_packing_bins=bins, **shape)
    else:
        packed = grain.experimental.ConcatThenSplitIterDataset(stream, **shape)
    _compete(trial, lambda: (batch["ids"] for batch in packed.batch(ROWS)), len(tokens))


def zephon_epoch(trial: Trial, folder: str, runner: str | None) -> None:
    from zephon import Pipeline
    from zephon.io import Dataset
    from zephon.work import StaticMixtureWorkSource

    data = Dataset.from_path("corpus", f"{folder}/parquet")

    def batches() -> Iterator[Any]:
        work = StaticMixtureWorkSource([data], {"corpus": 1.0}, chunk_size=1000, seed=7)
        pipeline = Pipeline(work).fetch(max_batch=1000)
        # Without a cap on the documents per row, it drops what is left at each flush.
        pipeline = pipeline.pack_flat(
            LENGTH, algorithm="wrap", max_sequences_per_bin=LENGTH, pad_token_id=0
        )
        for batch in pipeline.batch(ROWS, drop_last=False).options(runner=runner):
            yield np.stack([record.payload["input_ids"] for record in batch.records])

    _compete(trial, batches, len(_mapped(folder)[0]))


def _compare(bench: Bench) -> None:
    corpus, small = (bench.generate(f"tokens-{s}", _write, size=s) for s in ("corpus", "small"))
    memmap = bench.search(memmap_epoch, None, MEMMAP, folder=corpus)
    grain = bench.search(grain_epoch, "tokens", GRAIN, folder=small)
    zephon = bench.search(zephon_epoch, "tokens", ZEPHON, folder=small)
    bench.same_values(bench.measure(our_epoch, folder=small, method="concat"), grain, zephon)
    sliced, grained = memmap.per_cpu().rate, grain.per_cpu().rate

    speed = bench.table(
        "A shuffled epoch of packed rows, in tokens per CPU-second",
        ["Method", "Recordmill", "memmap", "Ratio", "Grain", "Ratio", "Zephon"],
    )
    lengths = bench.table(
        "By row length", ["Method", "Length", "Filled with tokens", "Tokens per CPU-second"]
    )
    for method, length in itertools.product(LEAST_FILL, (512, LENGTH, 131_072)):
        we = bench.measure(our_epoch, folder=corpus, method=method, length=length)
        bench.same_values(we, memmap)
        ours, fill = we.timing.per_cpu, we.notes["fill"]
        filled: Cell = percent(fill / 100)
        if length == LENGTH:
            filled = Goal(fill, at_least=LEAST_FILL[method], unit="%")
            over = Goal(ours / sliced, at_least=3), Goal(ours / grained, at_least=30)
            speed.row(method, ours, sliced, over[0], grained, over[1], zephon.per_cpu().rate)
            peers = {"a NumPy memmap": sliced, "Grain": grained, "Zephon": zephon.per_cpu().rate}
            bench.headline(JOBS[method], ours, peers, unit="tokens per CPU-second")
        lengths.row(method, f"{length:,}", filled, ours)


def run(bench: Bench) -> None:
    if bench.wants("corpus"):
        _compare(bench)
    if not bench.wants("large"):
        return
    scale = bench.table(
        "From opening 100 million documents to a rank's first batch",
        ["Method", "Making the plan, seconds", "With the plan cached", "Peak memory"],
        "The tokens of this corpus are a sparse file of zeros.",
    )
    folder = bench.generate("tokens-large", _write, size="large")
    for method in LEAST_FILL:
        first, later = (bench.measure(our_first_batch, folder=folder, method=method) for _ in "12")
        seconds = Goal(later.notes["seconds"], at_most=2, unit="s")
        peak = Goal(later.peak_mb, at_most=700, unit="MB")
        scale.row(method, first.notes["seconds"], seconds, peak)
