"""The seeded `web` workload: JSON Lines like those of a crawl, of about 2.7 KB each."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

SHARDS = 4
RECORDS = 32_768
# A case, and how its files' names end.
ENDINGS = {"web": ".jsonl", "web-gzip": ".jsonl.gz", "web-zstd": ".jsonl.zst"}
_WORDS = 50_000


def _vocabulary() -> np.ndarray:
    """Common words are short. Some end a sentence or a paragraph, or stand in quotes."""
    rng = np.random.default_rng(7)
    letters = np.array([*"eeeettaaooiinnsshrdlucmfwypvbgk" * 6, *"éüß中"])
    forms = ["{}"] * 45 + ["{},", "{},", "{}.", "{}.\n", '"{}"']
    sizes = 1 + rng.poisson(np.log2(np.arange(2, _WORDS + 2)) / 2.5)
    words = ("".join(rng.choice(letters, size)) for size in sizes)
    return np.array([forms[rng.integers(len(forms))].format(word) for word in words], object)


def _documents(shard: int) -> Iterator[dict[str, Any]]:
    rng, vocabulary = np.random.default_rng([7, shard]), _vocabulary()
    share = np.cumsum(1 / np.arange(1, _WORDS + 1))
    word_at_quantile = vocabulary[np.searchsorted(share, np.linspace(0, share[-1], 1 << 20, False))]
    for number in range(shard, RECORDS, SHARDS):
        words = 1 + int(rng.lognormal(5.9, 0.8))
        yield {
            "id": number,
            "text": " ".join(word_at_quantile[rng.integers(0, 1 << 20, words)]),
            "url": f"https://example.org/{rng.bytes(12).hex()}",
            "meta": {"lang": "en", "score": round(rng.random(), 4), "words": words},
        }


def write(folder: Path) -> None:
    """A folder per case: plain, gzip at level 6, and one zstd frame at level 3. Needs zstandard."""
    import zstandard

    packers = {
        "web": bytes,
        "web-gzip": lambda content: gzip.compress(content, 6, mtime=0),
        "web-zstd": zstandard.ZstdCompressor(level=3, write_checksum=True).compress,
    }
    for shard in range(SHARDS):
        lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in _documents(shard))
        content = "".join(lines).encode()
        for case, pack in packers.items():
            (folder / case).mkdir(exist_ok=True)
            (folder / case / f"{shard}{ENDINGS[case]}").write_bytes(pack(content))
