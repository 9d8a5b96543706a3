"""zstd files as the `zstandard` package writes and reads them."""

import json

import numpy as np
import pytest
import zstandard

import recordmill as rm
from json_files import rows_of

RNG = np.random.default_rng(7)
PARAGRAPHS = [RNG.bytes(3000).hex() for _ in range(900)]
# Each text comes again 5 MB later, which only a long window reaches.
ROWS = [{"id": n, "text": text} for n, text in enumerate(PARAGRAPHS * 3)]
CONTENT = "".join(json.dumps(row) + "\n" for row in ROWS).encode()


@pytest.mark.parametrize("window_log", [10, 21, 27, 31])
def test_any_window_is_read(window_log, tmp_path):
    settings = zstandard.ZstdCompressionParameters.from_level(
        1, window_log=window_log, enable_ldm=window_log > 21, write_checksum=True
    )
    compressor = zstandard.ZstdCompressor(compression_params=settings)
    with compressor.stream_writer((tmp_path / "a.zst").open("wb")) as writer:
        writer.write(CONTENT)
    header = zstandard.get_frame_parameters((tmp_path / "a.zst").read_bytes())
    assert header.window_size == 2**window_log
    shuffled = rows_of(rm.open(tmp_path / "a.zst").batches(100, shuffle=True))
    assert sorted(shuffled, key=lambda row: row["id"]) == ROWS


def test_an_unfinished_frame_is_followed_block_by_block(tmp_path):
    with zstandard.open(tmp_path / "a.jsonl.zst", "wb") as writer:
        stream = rm.stream(tmp_path / "a.jsonl.zst", follow=True, idle_timeout=0)
        for row in ROWS[:3]:
            writer.write(json.dumps(row).encode() + b"\n")
            writer.flush()
            assert rows_of(stream) == [row]


def test_a_dictionary_is_named(tmp_path):
    samples = [b'{"id": %d, "text": "some words"}\n' % n for n in range(2000)]
    compressor = zstandard.ZstdCompressor(dict_data=zstandard.train_dictionary(1000, samples))
    (tmp_path / "a.jsonl.zst").write_bytes(compressor.compress(b"".join(samples)))
    with pytest.raises(rm.Error, match="needs a dictionary"):
        rm.open(tmp_path / "a.jsonl.zst")


def test_it_reads_what_the_writer_writes(tmp_path):
    with rm.Writer(tmp_path / "a.jsonl.zst") as writer:
        for row in ROWS:
            writer.write(row)
    with zstandard.open(tmp_path / "a.jsonl.zst", "rt") as lines:
        assert [*map(json.loads, lines)] == ROWS
