"""CNTK text

Each file is a seeded block of about 10 MB, repeated up to 210 MB. Two of them are dense. A line of
`pixels` has 784 small integers and a label, as in CNTK's MNIST, and a line of `floats` has 100
floats. The other two are sparse. A line of `bags` has 40 entries, and `tokens` has keyed sequences
of 5 to 60 lines with two one-hot entries per line.
"""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from harness.bench import Bench
from harness.headline import Place
from harness.settings import Setting, with_and_without_malloc
from harness.table import Goal
from harness.trial import Trial

FILE_BYTES = 210_000_000
# Name: dimension, and whether it is sparse.
STREAMS = {
    "pixels": {"features": (784, False), "labels": (10, False)},
    "floats": {"features": (100, False)},
    "bags": {"words": (100_000, True)},
    "tokens": {"S0": (50_000, True), "S1": (50_000, True)},
}


def dense_rows(case: str, rng: np.random.Generator) -> Iterator[dict[str, str]]:
    if case == "floats":
        for row in rng.standard_normal((10_000, 100)).tolist():
            yield {"features": " ".join(f"{value:.6g}" for value in row)}
        return
    pixels = rng.integers(256, size=(5000, 784)) * (rng.random((5000, 784)) < 0.2)
    labels = np.eye(10, dtype=int)[rng.integers(10, size=5000)]
    for row in zip(labels.tolist(), pixels.tolist(), strict=True):
        yield {"labels": " ".join(map(str, row[0])), "features": " ".join(map(str, row[1]))}


def sparse_lines(case: str, rng: np.random.Generator) -> Iterator[str]:
    if case == "bags":
        for row in np.sort(rng.integers(100_000, size=(30_000, 40))).tolist():
            yield "|words " + " ".join(f"{index}:1" for index in row) + "\n"
        return
    for key, length in enumerate(rng.integers(5, 61, 10_000), 100_000):
        for source, target in rng.integers(50_000, size=(length, 2)).tolist():
            yield f"{key}\t|S0 {source}:1\t|S1 {target}:1\n"


def write_text(trial: Trial, folder: str, case: str) -> None:
    rng = np.random.default_rng(7)
    if case in ("bags", "tokens"):
        blocks = {"data.ctf": "".join(sparse_lines(case, rng))}
    else:
        rows = list(dense_rows(case, rng))
        blocks = {
            "data.ctf": "".join(" ".join(f"|{k} {v}" for k, v in r.items()) + "\n" for r in rows),
            "plain.txt": "".join(" ".join(row.values()) + "\n" for row in rows),
        }
    repeats = -(-FILE_BYTES // len(blocks["data.ctf"]))
    for name, block in blocks.items():
        with (Path(folder) / name).open("w") as out:
            out.writelines([block] * repeats)


def declared(case: str) -> dict[str, Any]:
    import recordmill as rm

    return {
        name: rm.Feature("float32", shape=(None, dim) if sparse else (dim,), sparse=sparse)
        for name, (dim, sparse) in STREAMS[case].items()
    }


def indexing(trial: Trial, case: str, path: str) -> None:
    import recordmill as rm

    size, lines = Path(path).stat().st_size, []

    def count_lines() -> int:
        # Ten times over, since a child's CPU time comes in steps of 10 ms.
        output = subprocess.run(["wc", "-l", *[path] * 10], capture_output=True, check=True)
        lines.append(int(output.stdout.split()[0]))
        return 10 * size

    def index(features: dict[str, Any] | None) -> int:
        data = rm.open(path, features=features, index=False, progress=False)
        assert data.metadata["samples"] == lines[0]
        return size

    trial.time(count_lines, "wc")
    trial.time(lambda: index(declared(case)), "declared", repeats=5)
    trial.time(lambda: index(None), "inferred", repeats=5)


def summary(matrix: np.ndarray) -> list[int]:
    return [len(matrix), int(matrix.view(np.uint32).sum(dtype=np.uint64))]


def our_parse(trial: Trial, path: str) -> None:
    import recordmill as rm

    def batches() -> Any:
        return rm.open(path, index=False, progress=False).batches(1024)

    trial.time(lambda: sum(len(batch["_key"]) for batch in batches()), warm_up=False)
    parts = [summary(np.hstack([v for k, v in b.items() if k != "_key"])) for b in batches()]
    trial.delivered([sum(column) for column in zip(*parts, strict=True)])


def numpy_parse(trial: Trial, path: str, dtype: str) -> None:
    loaded = []

    def load() -> int:
        numbers = np.loadtxt(path, dtype, delimiter=" ", comments=None)
        loaded[:] = [numbers.astype(np.float32, copy=False)]
        return len(loaded[0])

    trial.time(load, warm_up=False, repeats=2)
    trial.delivered(summary(loaded[0]))


def run(bench: Bench) -> None:
    index_table = bench.table(
        "Indexing, in MB per CPU-second",
        [
            "Data",
            "`wc -l`",
            "Declared streams",
            "Time relative to `wc`",
            "Inferred streams",
            "Time relative to `wc`",
        ],
        "This is a first open, which also checksums the file. `wc -l` shows the cost of only "
        "reading the file and finding its lines. If the caller declares no streams, Recordmill "
        "infers them, which means looking into every field.",
    )
    parse_table = bench.table(
        "Dense parsing, in rows per CPU-second",
        ["Data", "Recordmill", "`numpy.loadtxt`", "Ratio", "Our peak MB", "NumPy's peak MB"],
        "Recordmill's time includes indexing. NumPy reads the same numbers without the stream "
        "names. On `pixels` we also let it parse them as uint8, and then cast them.",
    )
    for case in filter(bench.wants, STREAMS):
        folder = bench.generate(f"ctf-{case}", write_text, case=case)
        speed = bench.measure(indexing, case=case, path=folder / "data.ctf")
        wc, cells = speed["wc"].per_cpu, []
        for mode in ("declared", "inferred"):
            cells += [speed[mode].per_cpu / 1e6, Goal(wc / speed[mode].per_cpu, at_most=3)]
        index_table.row(case, wc / 1e6, *cells)
        if (folder / "plain.txt").exists():
            we = bench.measure(our_parse, path=folder / "data.ctf")
            dtypes = ["float32", "uint8"] if case == "pixels" else ["float32"]
            choices = with_and_without_malloc(Setting(dtype, {"dtype": dtype}) for dtype in dtypes)
            they = bench.search(numpy_parse, None, choices, path=folder / "plain.txt")
            bench.same_values(we, they)
            ours, theirs = we.timing.per_cpu, they.per_cpu().rate
            ratio = Goal(ours / theirs, at_least=2)
            parse_table.row(case, ours, theirs, ratio, we.peak_mb, they.least_peak_mb())
            place = Place.SUMMARY if case == "pixels" else Place.IF_BEHIND
            bench.headline(f"CNTK text {case}", ours, {"`numpy.loadtxt`": theirs}, place)
