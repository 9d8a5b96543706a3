"""`memory` bounds all that grows. Each figure is the growth of a new process's peak."""

import io
import shutil
import zlib

import numpy as np
import PIL.Image
import pyarrow as pa
import pyarrow.parquet as pq

import recordmill as rm
from costs import growth
from helpers import frame, varint, write_tfrecord

SLACK = 70  # MiB: what the manual's 150 MB leave after Python and the imports.


def test_pyarrows_default_row_groups_take_two_default_windows(tmp_path):
    table = pa.table({f"f{column}": np.zeros(1 << 20) for column in range(7)})
    pq.write_table(table, tmp_path / "0.parquet")
    for copy in range(1, 24):
        shutil.copy(tmp_path / "0.parquet", tmp_path / f"{copy}.parquet")
    code = "for _ in zip(range(700), rm.open('.').batches(8192, shuffle=True)): pass"
    assert growth(code, tmp_path) < 512 + SLACK


def without_size_statistics(path, size):
    """Makes the footer say what DuckDB's says of the `size` of a column's strings: nothing."""
    told = b"\x16" + varint(size << 1)  # Field 1 of SizeStatistics, an i64.
    content = path.read_bytes()
    assert content.count(told) == 1
    # As a field of another type, of the same length, it is passed over.
    path.write_bytes(content.replace(told, bytes([0x18, len(told) - 2]).ljust(len(told), b"x")))


def test_a_dictionarys_strings_count_as_decoded(tmp_path):
    prompts = pa.array([str(digit) * 4000 for digit in range(10)])
    rows = 100_000
    column = pa.DictionaryArray.from_arrays(np.arange(rows, dtype=np.int32) % 10, prompts)
    pq.write_table(pa.table({"prompt": column}), tmp_path / "a.parquet", store_schema=False)
    without_size_statistics(tmp_path / "a.parquet", 4000 * rows)
    assert len(rm.open(tmp_path / "a.parquet").chunks) == 1  # The footer makes it look small.
    code = f"""
        loader = rm.open("a.parquet").batches(256, shuffle=True, memory="64MiB")
        assert sum(len(batch["prompt"]) for batch in loader) == {rows}
    """
    assert growth(code, tmp_path) < 64 + SLACK


def test_decoded_images_of_undeclared_size_count(tmp_path):
    jpeg = io.BytesIO()
    PIL.Image.new("RGB", (512, 512)).save(jpeg, "JPEG")
    with rm.Writer(tmp_path / "a.tfrecord") as writer:
        writer.write_batch({"image": [jpeg.getvalue()] * 800})
    code = """
        features = {"image": rm.Feature("uint8", encoding="image")}
        data = rm.open("a.tfrecord", features=features)
        batches = iter(data.batches(32, threads=16, memory="64MiB"))
        held = next(batches)
        time.sleep(1)  # A slow training step, during which the threads read ahead.
    """
    assert growth(code, tmp_path) < 64 + SLACK + 24


def test_a_mixtures_sources_share_the_memory(tmp_path):
    with rm.Writer(tmp_path / "a.tfrecord.gz") as writer:
        writer.write_batch({"id": np.arange(8_000), "x": np.zeros((8_000, 256), "f4")})
    code = """
        data = rm.open("a.tfrecord.gz")
        mixture = rm.mix([data.subset(range(i, len(data), 40)) for i in range(40)])
        with warnings.catch_warnings(record=True) as said:
            loader = mixture.batches(256, shuffle=True, memory="64MiB")
            seen = sorted(i for batch in loader for i in batch["id"].tolist())
        assert seen == list(range(8_000))
        assert sum("raise `memory`" in str(warning.message) for warning in said) == 1
    """
    assert growth(code, tmp_path) < 64 + SLACK


def test_a_stream_of_tiny_shards_holds_little(tmp_path):
    content = write_tfrecord(tmp_path / "0.tfrecord", [{"id": i} for i in range(20)]).read_bytes()
    for shard in range(1, 1500):
        (tmp_path / f"{shard}.tfrecord").write_bytes(content)
    assert growth("assert sum(len(b['id']) for b in rm.stream('.')) == 30_000", tmp_path) < SLACK


def test_a_stream_of_empty_records_looks_ahead_only_so_far(tmp_path):
    (tmp_path / "a.tfrecord.gz").write_bytes(zlib.compress(frame(b"") * (1 << 20), 1, 31) * 4)
    assert growth("next(iter(rm.stream('a.tfrecord.gz', payload='raw')))", tmp_path) < SLACK


def test_an_arrow_stream_does_not_hold_all_rows(tmp_path):
    with rm.Writer(tmp_path / "0.tfrecord.gz") as writer:
        writer.write_batch({"x": np.zeros((10_000, 1024), "f4")})
    code = """
        import pyarrow
        reader = pyarrow.RecordBatchReader.from_stream(rm.open(["0.tfrecord.gz"] * 15))
        assert sum(batch.num_rows for batch in reader) == 150_000
    """
    assert growth(code, tmp_path) < 300  # Of 586.
