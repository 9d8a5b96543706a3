"""rm.Writer: what it takes, what it refuses, and when its files appear."""

import gc
import gzip
import os
import threading
import warnings
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import example
from recordio_files import PNG

ENDINGS = ["tfrecord", "tfrecord.gz", "tfrecord.zlib", "recordio", "rec", "ctf", "parquet"]


def write(path, *rows, **settings):
    with rm.Writer(path, **settings) as writer:
        for row in rows:
            writer.write(row)
    return path


def rows_of(source, **options):
    return pa.table(rm.open(source, **options)).to_pylist()


def labels(source):
    return [next(iter(row.values())) for row in rows_of(source)]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_reader_sees_nothing_before_a_flush_and_everything_after(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    with rm.Writer(path) as writer:
        writer.write({"label": 0})
        assert not path.exists()
        for count in range(1, 4):
            writer.flush()
            writer.flush()
            assert labels(path) == list(range(count))
            writer.write({"label": count})
    assert labels(path) == [0, 1, 2, 3]
    assert names(tmp_path) == ["a.idx"] * (ending == "rec") + [path.name]


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_exception_or_a_forgotten_close_keeps_the_old_file(tmp_path, ending):
    path = write(tmp_path / f"a.{ending}", {"label": 1})
    before = names(tmp_path)
    with pytest.raises(ZeroDivisionError), rm.Writer(path) as writer:
        writer.write({"label": 2})
        writer.write({"label": 1 / 0})
    with pytest.warns(Warning, match="never closed"):
        rm.Writer(path).write({"label": 3})
        gc.collect()
    assert (labels(path), names(tmp_path)) == ([1], before)


@pytest.mark.parametrize("ending", ENDINGS)
def test_no_records_make_a_file_of_none(tmp_path, ending):
    assert len(rm.open(write(tmp_path / f"a.{ending}"))) == 0


def test_shards_get_their_count_at_close(tmp_path):
    with rm.Writer(tmp_path / "a.rec", shard_size=2) as writer:
        writer.write_batch({"label": np.arange(3)})
        writer.flush()
        assert names(tmp_path) == ["a-00000.idx", "a-00000.rec", "a-00001.idx", "a-00001.rec"]
        assert labels(tmp_path / "a-*.rec") == [0, 1, 2]
        writer.write_batch({"label": np.arange(3, 6)})
    assert names(tmp_path) == [
        f"a-0000{i}-of-00003.{end}" for i in range(3) for end in ["idx", "rec"]
    ]
    assert rows_of(tmp_path / "a@3.rec") == [{"label": i, "_key": i} for i in range(6)]
    with pytest.warns(Warning, match="earlier set.*a-00000-of-00003.rec"):
        write(tmp_path / "a.rec", b"x", shard_size=2)


@pytest.mark.parametrize("ending", [end for end in ENDINGS if "zlib" not in end])
def test_append_goes_on_from_a_whole_file_and_refuses_a_cut_one(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    for label in range(3):
        write(path, {"label": label}, append=True)
    assert labels(path) == [0, 1, 2]
    cut = path.read_bytes()[:-1]
    path.write_bytes(cut)
    with pytest.raises(rm.Error, match="cannot append") as refusal:
        rm.Writer(path, append=True)
    assert refusal.value.kind in ("truncated", "corrupt")
    assert path.read_bytes() == cut


@pytest.mark.parametrize(
    ("name", "first", "second", "message"),
    [
        ("a.tfrecord.zlib", {}, {}, "zlib stream"),
        ("a.tfrecord", {}, {"compression": "gzip"}, "the file's is 'none'"),
        ("a.tfrecord", {"format": "parquet"}, {}, "to a file of parquet"),
        ("a.recordio", {}, {"options": {"dialect": "go"}}, "another dialect"),
    ],
)
def test_append_refuses_to_mix_what_readers_cannot(tmp_path, name, first, second, message):
    with pytest.raises(rm.Error, match=message):
        rm.Writer(write(tmp_path / name, b"x", **first), append=True, **second)


def test_of_two_appenders_the_later_fails_and_loses_nobodys_records(tmp_path):
    path = write(tmp_path / "a.tfrecord", b"old")
    slow = rm.Writer(path, append=True)
    slow.write(b"slow")
    write(path, b"quick", append=True)
    with pytest.raises(rm.Error, match="something else has written"):
        slow.close()
    assert labels(path) == [b"old", b"quick"]


@pytest.mark.parametrize(
    ("ending", "good", "bad", "message"),
    [
        ("ctf", [1.0, 2.0], [1.0, float("nan")], "cannot hold nan"),
        ("ctf", [1.0, 2.0], [1.0, float("-inf")], "cannot hold -inf"),
        ("ctf", [1.0, 2.0], [1.0], "earlier ones have 2"),
        ("ctf", 1, "text", "only numbers"),
        ("rec", 2**24, 2**24 + 1, "above 2\\^24"),
        ("rec", 0.5, 2.0**24 + 1, "above 2\\^24"),
        ("tfrecord", 1, 2**63, "does not fit in int64"),
        ("tfrecord", 1, 2**64, "label"),
        ("tfrecord", 1, 1.5, "in earlier records"),
        ("tfrecord", 0.5, 2**24 + 1, "cannot hold this integer"),
        ("tfrecord", [1], [1, None], "null inside a list"),
        ("tfrecord", 1, [[[1], [2, 3]]], "3 levels deep"),
        ("tfrecord", 1, object(), "label"),
        ("tfrecord", 1, 1j, "label"),
        ("recordio", [[1]], [[1], [2, 3]], "rectangular"),
        ("parquet", 1, "text", "in earlier rows"),
    ],
)
def test_a_value_that_does_not_fit_is_named_and_writing_goes_on(
    tmp_path, ending, good, bad, message
):
    other = {"content": b"\x89PNG"} if ending == "rec" else {}
    with rm.Writer(tmp_path / f"a.{ending}") as writer:
        writer.write({"label": good} | other)
        with pytest.raises(rm.Error, match=message) as refusal:
            writer.write({"label": bad} | other)
        writer.write({"label": good} | other)
    assert "'label'" in str(refusal.value)
    assert (refusal.value.kind, refusal.value.record) == ("schema", 1)
    assert len(rm.open(tmp_path / f"a.{ending}")) == 2


def test_a_bad_row_in_a_large_batch_is_found_and_none_of_it_is_written(tmp_path):
    values = np.zeros(300_000, np.float32)
    values[[200_000, 299_999]] = np.nan
    with rm.Writer(tmp_path / "a.ctf", shard_size=1000) as writer:
        with pytest.raises(rm.Error, match="record 200000: column 'x'"):
            writer.write_batch({"x": values})
        writer.write({"x": 5})
    assert rows_of(writer.paths) == [{"x": 5, "_key": 0}]


def test_float64_is_rounded_with_one_warning(tmp_path):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        write(tmp_path / "exact.tfrecord", {"x": 0.5}, {"x": float("nan")})
        path = write(tmp_path / "a.tfrecord", {"x": 0.1, "y": 0.2}, {"x": 0.3, "y": 0})
    assert ["'x'" in str(warning.message) for warning in seen] == [True]
    assert labels(path) == [np.float32(0.1), np.float32(0.3)]


def test_every_kind_of_value_in_a_row(tmp_path):
    grid = np.arange(6, dtype=np.int16).reshape(2, 3)
    row = {
        "bool": True,
        "flags": np.array([True, False]),
        "half": np.float16(1.5),
        "scalar": np.uint8(7),
        "no_axes": np.array(8),
        "strided": grid.T,
        "swapped": grid.astype(">i4"),
        "tuple": (1, 2.5),
        "arrays": [np.array([1]), np.array([2, 3])],
        "bytearray": bytearray(b"a\0"),
        "view": memoryview(b"b\0"),
        "strings": np.array(["é", "b"]),
        "nested": {"a": 1, "b": {"c": "d"}},
        "masked": np.ma.masked,
        "none": None,
    }
    assert rows_of(write(tmp_path / "a.tfrecord", row)) == [
        {
            "bool": 1,
            "flags": [1, 0],
            "half": 1.5,
            "scalar": 7,
            "no_axes": 8,
            "strided": [0, 3, 1, 4, 2, 5],
            "swapped": [0, 1, 2, 3, 4, 5],
            "tuple": [1, 2.5],
            "arrays": [[1], [2, 3]],
            "bytearray": b"a\0",
            "view": b"b\0",
            "strings": ["é".encode(), b"b"],
            "nested/a": 1,
            "nested/b/c": b"d",
        }
    ]


@pytest.mark.parametrize("ending", ["tfrecord", "parquet"])
def test_every_kind_of_batch(tmp_path, ending):
    import torch

    table = pa.table({"x": [1, 2, 3], "y": [b"a", b"b", b"c"]})
    source = rm.open(write(tmp_path / "source.tfrecord", *table.to_pylist()))
    coded = table.set_column(1, "y", table["y"].dictionary_encode())
    batches = [
        table,
        table.to_batches()[0],
        table.to_reader(1),
        coded,
        table.to_pydict(),
        {name: table[name] for name in table.column_names},
        {"x": torch.tensor([1, 2, 3]), "y": np.array([b"a", b"b", b"c"], object)},
        pd.DataFrame(table.to_pydict(), index=[7, 5, 6]),
        source,
        next(iter(source.batches(3, output="torch"))),
    ]
    with rm.Writer(tmp_path / f"a.{ending}") as writer:
        for batch in batches:
            writer.write_batch(batch)
        with pytest.raises(rm.Error, match="'y' has 1 rows"):
            writer.write_batch({"x": [1, 2], "y": [b"a"]})
    assert rows_of(writer.paths) == table.to_pylist() * len(batches)


@pytest.mark.parametrize("ending", ["ctf", "parquet"])
def test_sparse_batches_and_rows(tmp_path, ending):
    (tmp_path / "source.ctf").write_text("4 |w 3:1 0:0.5 |y 1 2\n4 |w\n9 |w 6:-2 |y 3 4\n")
    source = rm.open(tmp_path / "source.ctf")
    with rm.Writer(tmp_path / f"batch.{ending}") as writer:
        writer.write_batch(source.take([0, 1]))
    for path in [*writer.paths, write(tmp_path / f"rows.{ending}", *source)]:
        assert rows_of(path) == pa.table(source).to_pylist()
        assert rm.open(path).take([0])["w"].dim == 7


@pytest.mark.parametrize("ending", ["tfrecord", "parquet"])
def test_the_callers_arrays_can_be_filled_again(tmp_path, ending):
    values = np.zeros(2, np.int64)
    with rm.Writer(tmp_path / f"a.{ending}") as writer:
        for _ in range(2):
            writer.write_batch({"x": values})
            values += 1
    assert labels(writer.paths) == [0, 0, 1, 1]


def test_parquet_columns_widen_until_a_row_group_is_written(tmp_path):
    with rm.Writer(tmp_path / "a.parquet") as writer:
        for _ in range(300):
            writer.write({"x": 1, "y": None, "v": np.ones(2, np.float32)})
        writer.write({"x": 1.5, "y": "text", "z": 4, "v": np.ones(2, np.float32)})
        writer.flush()
        writer.write({"x": 2, "v": np.ones(3, np.float32)})
        for bad in [{"new": 1}, {"z": 0.5}, {"z": "5"}, {"v": [0.1, 0.2]}]:
            with pytest.raises(rm.Error, match=f"column '{next(iter(bad))}'"):
                writer.write(bad)
    assert pq.read_table(tmp_path / "a.parquet").to_pylist()[-3:] == [
        {"x": 1, "y": None, "v": [1, 1], "z": None},
        {"x": 1.5, "y": "text", "v": [1, 1], "z": 4},
        {"x": 2, "y": None, "v": [1, 1, 1], "z": None},
    ]


def test_pyarrow_reads_a_fixed_shape_that_is_sometimes_absent(tmp_path):
    with rm.Writer(tmp_path / "a.parquet") as writer:
        writer.write_batch({"x": np.ma.masked_array(np.ones((3, 2)), [[0, 0], [1, 1], [0, 0]])})
    rows = [{"x": [1, 1]}, {"x": None}, {"x": [1, 1]}]
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == rows_of(writer.paths) == rows


def test_parquet_has_a_page_index_and_checksums(tmp_path):
    path = tmp_path / "a.parquet"
    options = {"row_group_rows": 3000, "page_bytes": 1024, "dictionary": False}
    with rm.Writer(path, compression="none", options=options) as writer:
        writer.write_batch({"x": np.arange(7000)})
    groups = [pq.read_metadata(path).row_group(i) for i in range(3)]
    assert [group.num_rows for group in groups] == [3000, 3000, 1000]
    assert all(g.column(0).has_offset_index and g.column(0).has_column_index for g in groups)
    damaged = bytearray(path.read_bytes())
    damaged[500] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(OSError, match="CRC"):
        pq.read_table(path, page_checksum_verification=True)


def test_compressed_output_holds_the_plain_bytes(tmp_path):
    rng = np.random.default_rng(0)
    records = [rng.integers(0, 4, size, np.uint8).tobytes() for size in [2**19 - 16, 2_300_000, 5]]
    plain = write(tmp_path / "a.tfrecord", *records).read_bytes()
    for name, inflate in [("GZIP", gzip.decompress), ("ZLIB", zlib.decompress)]:
        path = write(tmp_path / name, *records, compression=name, options={"compression_level": 1})
        assert inflate(path.read_bytes()) == plain
        assert path.stat().st_size < len(plain) / 2


def test_links_permissions_and_pipes_survive(tmp_path):
    target = write(tmp_path / "target.tfrecord", b"old")
    target.chmod(0o640)
    (tmp_path / "link.tfrecord").symlink_to(target)
    write(tmp_path / "link.tfrecord", b"new")
    assert (labels(target), target.stat().st_mode & 0o777) == ([b"new"], 0o640)
    os.mkfifo(tmp_path / "pipe")
    thread = threading.Thread(target=write, args=(tmp_path / "pipe", b"new"))
    thread.start()
    assert (tmp_path / "pipe").read_bytes() == target.read_bytes()
    thread.join()


def test_threads_can_share_a_writer(tmp_path):
    def work(first):
        for label in range(first, first + 200):
            writer.write({"label": label})

    with rm.Writer(tmp_path / "a.tfrecord") as writer:
        threads = [threading.Thread(target=work, args=(first,)) for first in (0, 200, 400)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert sorted(labels(writer.paths)) == list(range(600))


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("a.csv", {}, "'.csv' does not tell the format"),
        ("a", {"format": "csv"}, "no format 'csv'"),
        ("a.tfrecord", {"compression": "lz4"}, "none, gzip, zlib or zstd"),
        ("a.tfrecord", {"options": {"dialect": "go"}}, "no option 'dialect'"),
        ("a.tfrecord", {"shard_size": 0}, "at least 1"),
        ("a.tfrecord", {"shard_size": 5, "append": True}, "set of shards"),
        ("a.recordio", {"compression": "gzip", "options": {"dialect": "fluid"}}, "Fluid cannot"),
        ("a.rec", {"compression": "gzip"}, "no compression"),
        ("missing/a.tfrecord", {}, "No such file"),
        (".", {"format": "tfrecord"}, "not a folder"),
    ],
)
def test_a_wrong_call_fails_at_once_and_leaves_nothing(tmp_path, name, settings, message):
    with pytest.raises(rm.Error, match=message):
        rm.Writer(tmp_path / name, **settings)
    assert names(tmp_path) == []


def test_a_closed_writer_says_so(tmp_path):
    writer = rm.Writer(tmp_path / "a.tfrecord")
    writer.close()
    writer.close()
    with pytest.raises(rm.Error, match="closed"):
        writer.write(b"late")


def test_a_feature_list_stays_one(tmp_path):
    steps, square = [[1], [2, 3]], np.array([[1, 2], [3, 4]])
    path = write(tmp_path / "a.tfrecord", {"x": steps}, {"x": None}, {"x": square})
    write(path, {"x": square}, append=True)
    assert rows_of(path) == [{"x": x} for x in (steps, None, square.tolist(), square.tolist())]
    with pytest.raises(rm.Error, match=r"record 1: column 'x'.* option feature_lists"):
        write(path, {"x": square}, {"x": steps})
    with pytest.raises(rm.Error, match=r"record 1: column 'x': it is one value here"):
        write(path, {"x": steps}, {"x": 5})


def test_a_large_integer_among_floats_is_not_rounded(tmp_path):
    with pytest.raises(rm.Error, match="float32 cannot hold this integer"):
        write(tmp_path / "a.tfrecord", {"x": 0.5}, {"x": 2**60 + 1})


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("second", [{"image": PNG}, {"image": PNG, "label": 1, "more": 2}])
def test_rows_that_would_make_another_payload_are_refused(tmp_path, second, append):
    first = {"image": PNG, "label": 0}
    write(tmp_path / "a.rec", first)
    with rm.Writer(tmp_path / "a.rec", append=append) as writer:
        writer.write(first)
        with pytest.raises(rm.Error, match="the file has 'image' ones"):
            writer.write(second)
    assert labels(tmp_path / "a.rec") == [0] * (1 + append)


@pytest.mark.parametrize("ending", ["tfrecord", "recordio", "rec"])
@pytest.mark.parametrize("rows", [({"a": 1}, b"abc", b"d"), (b"abc", {"a": 1}, {"a": 2})])
def test_raw_records_among_rows_are_warned_of_once(tmp_path, ending, rows):
    with pytest.warns(rm.DataWarning, match="one sort") as caught:
        write(tmp_path / f"a.{ending}", *rows)
    assert len(caught) == 1 and len(rm.open(tmp_path / f"a.{ending}", payload="raw")) == 3


@pytest.mark.filterwarnings("error")
def test_serialised_examples_may_come_among_rows(tmp_path):
    write(tmp_path / "a.tfrecord", example({"label": 0}), {"label": 1})
    write(tmp_path / "a.tfrecord", example({"label": 2}), append=True)
    assert labels(tmp_path / "a.tfrecord") == [0, 1, 2]


def test_integers_that_cntk_text_would_round_are_warned_of(tmp_path):
    with pytest.warns(rm.DataWarning, match="column 'id'.*float32") as caught:
        write(tmp_path / "a.ctf", *({"id": 2**24 + n, "small": n} for n in range(4)))
    assert len(caught) == 1
    assert rm.open(tmp_path / "a.ctf", features={"id": "int64"})[1]["id"] == 2**24 + 1


def test_a_named_index_of_a_frame_is_a_column(tmp_path):
    frame = pd.DataFrame({"user": [7, 7, 9], "v": [1, 2, 3]})
    for rows, expected in [(frame.groupby("user").sum(), [7, 9]), (frame[1:], [7, 9])]:
        with rm.Writer(tmp_path / "a") as writer:
            writer.write_batch(rows)
        assert rows_of(tmp_path / "a") == [
            {"user": user, "v": v} for user, v in zip(expected, rows["v"], strict=True)
        ]


def test_an_appended_key_that_the_idx_has_is_warned_of(tmp_path):
    write(tmp_path / "a.rec", {"_key": 1, "record": b"a"})
    with pytest.warns(rm.DataWarning, match="repeat a key"):
        write(tmp_path / "a.rec", b"b", append=True)
