"""Holds the README's table of formats to what each format really supports."""

import io
import re
from pathlib import Path

import pyarrow as pa
import pytest

import recordmill as rm
from doc_examples import ROOT
from samples import SAMPLES

ROWS = 20
# The first sample of each format, which is not compressed.
PLAIN_SAMPLES = {sample.format: sample for sample in reversed(SAMPLES.values())}


def promises(format_name):
    """Whether the table says "Yes" to compression, to streaming and to writing."""
    readme = (ROOT / "README.md").read_text()
    (row,) = re.findall(rf"^\| \[[^]]+\]\(docs/formats/{format_name}\.md\).*", readme, re.MULTILINE)
    cells = [cell.strip() for cell in row.strip("|").split("|")]
    return [cell.startswith("Yes") for cell in cells[2:]]


def works(action):
    try:
        action()
    except rm.Error:
        return False
    return True


@pytest.mark.parametrize("name", PLAIN_SAMPLES)
def test_each_cell_is_true(name, tmp_path):
    sample = PLAIN_SAMPLES[name]
    source = sample.write(tmp_path, [range(ROWS)])
    shard = Path(rm.open(source, **sample.arguments).locate(0).file)
    compression, streaming, writing = promises(name)

    def read_all(batches):
        assert sum(len(batch[sample.number]) for batch in batches) == ROWS

    def read_compressed(codec):
        packed = tmp_path / f"packed-{codec}"
        packed.write_bytes(pa.compress(shard.read_bytes(), codec, asbytes=True))
        read_all(rm.open(packed, **sample.arguments).batches(8, shuffle=True))

    def stream(source, **options):
        read_all(rm.stream(source, **options, **sample.arguments))

    assert works(lambda: read_compressed("gzip")) == compression
    assert works(lambda: read_compressed("zstd")) == compression
    assert works(lambda: stream(io.BytesIO(shard.read_bytes()))) == streaming
    assert works(lambda: stream(shard, follow=True, idle_timeout=0)) == streaming
    assert works(lambda: rm.Writer(tmp_path / "written", format=name).abort()) == writing
