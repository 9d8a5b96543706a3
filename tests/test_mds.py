"""MDS folders and encodings. tests/peers/mosaic/ has the same against the original writer."""

import json
import shutil
import struct

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import recordmill as rm
from helpers import command
from mds_files import COMPRESS, shard, words, write_index, write_mds, write_shard
from tfds_files import encode, photo

COLUMNS = {"id": "int", "text": "str"}


def numbered(numbers):
    return [{"id": n, "text": "é" * (n % 7)} for n in numbers]


def ids(data):
    return pa.table(data)["id"].to_pylist()


def column(folder, encoding, values, **options):
    """A data set whose column `x` has these values, between two other columns."""
    rows = [{"a": "before", "x": value, "z": n} for n, value in enumerate(values)]
    return rm.open(write_mds(folder, {"a": "str", "x": encoding, "z": "int"}, rows), **options)


def edit_index(folder, edit):
    index = json.loads((folder / "index.json").read_text())
    edit(index["shards"][-1])
    (folder / "index.json").write_text(json.dumps(index))
    return folder


def test_the_public_folders(shared_data):
    composer = rm.open(shared_data / "mds/composer").take(range(4))
    assert (composer["X"].dtype, composer["X"].shape) == ("float32", (4, 6))
    assert composer["X"][0, 0] == struct.unpack("<f", bytes.fromhex("29a5f63f"))[0]
    assert composer["y"].tolist() == [0, 0, 1, 1]

    merged = shared_data / "mds/merged"
    assert len(rm.open(merged)) == 5 and len(rm.open(merged / "27")) == 0
    assert list(rm.open(merged)) == [*rm.open(merged / "26"), *rm.open(merged / "25")]

    mix = shared_data / "mds/mosaic-mix"
    data = rm.open(mix)
    assert len(data) == 9999 and data.locate(9998).file.endswith("shard.00063.mds")
    assert pa.table(data) == pa.table(rm.open(mix / "*.zstd")) == pa.table(rm.open(mix / "*.mds"))
    for path in (shared_data / "mds").rglob("shard.*"):
        assert rm.detect(path) == "mds"


PICTURES = [photo(4, 5), photo(6, 3)]
FILES = [encode(picture) for picture in PICTURES]
ENCODED = [
    ("bytes", [b"", b"\0\xff"], "large_binary"),
    ("pkl", [b"\x80\x04K\x01.", b"cos\nsystem\n"], "large_binary"),
    ("a user's own", [b"x", b"y"], "large_binary"),
    ("jpeg", FILES, "large_binary"),
    ("str", ["", "é\0"], "large_string"),
    ("int", [-(2**63), 2**63 - 1], "int64"),
    ("uint8", [0, 255], "uint8"),
    ("uint64", [0, 2**64 - 1], "uint64"),
    ("float16", [0.5, -2.0], "halffloat"),
    ("float32", [0.5, -2.0], "float"),
    ("str_int", [0, -(2**63)], "int64"),
    ("str_int", [7, 10**30], "large_string"),
    ("str_float", [0.1, float("-inf"), 5e-324], "double"),
    ("str_decimal", ["1.10", "1E+400"], "large_string"),
    ("json", [{"a": [1, None]}, "x", None, 2**70, float("inf")], "large_string"),
    ("list[png]", [FILES, []], "large_list<item: large_binary>"),
    ("jpeg_array", [FILES[:1], FILES], "large_list<item: large_binary>"),
]


@pytest.mark.parametrize(("encoding", "values", "kind"), ENCODED)
def test_values_come_as_they_were_written(encoding, values, kind, tmp_path):
    data = column(tmp_path, encoding, values)
    assert str(data.schema.field("x").type) == kind
    assert list(data) == [{"a": "before", "x": x, "z": n} for n, x in enumerate(values)]
    assert data.metadata["encodings"] == {"a": "str", "x": encoding, "z": "int"}


@pytest.mark.parametrize("encoding", ["ndarray", "ndarray:int16", "ndarray:int16:300, 2"])
def test_arrays_of_one_shape_make_a_dense_batch(encoding, tmp_path):
    arrays = np.arange(1800, dtype=np.int16).reshape(3, 300, 2)
    batch = column(tmp_path, encoding, arrays).take([2, 0])["x"]
    assert batch.dtype == "int16" and np.array_equal(batch, arrays[[2, 0]])


def test_arrays_vary_in_length_in_type_and_in_rank(tmp_path):
    arrays = [np.ones((1, 2), "i1"), np.full((70_000, 2), 200, "u1")]
    data = column(tmp_path / "a", "ndarray", arrays)
    assert [(data[n]["x"].dtype, data[n]["x"].sum()) for n in (0, 1)] == [
        ("int16", 2),
        ("int16", 28_000_000),
    ]
    arrays = [np.float32([0.1]), np.uint64([[2**64 - 1]])]
    assert [row["x"] for row in column(tmp_path / "b", "ndarray", arrays)] == [
        array.tolist() for array in arrays
    ]


@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA", "1", "I", "F"])
def test_pixels_have_height_width_and_channels(mode, tmp_path):
    images = [Image.fromarray(photo(*size)).convert(mode) for size in [(4, 11), (6, 3)]]
    single, listed = column(tmp_path / "a", "pil", images), column(tmp_path, "list[pil]", [images])
    for n, image in enumerate(images):
        pixels = np.atleast_3d(image.convert("L") if mode == "1" else image)
        assert np.array_equal(single[n]["x"], pixels)
        assert pa.table(listed)["x"].to_pylist()[0][n] == pixels.tolist()


def test_image_files_decode(tmp_path):
    features = {"x": rm.Feature(encoding="image")}
    assert np.array_equal(column(tmp_path, "png", FILES, features=features)[1]["x"], PICTURES[1])


BAD_VALUES = [
    ("str", "fine", b"\xff", "UTF-8"),
    ("json", 1, b"1,2", "not JSON"),
    ("json", 1, b"", "not JSON"),
    ("str_int", 1, b"1.5", "not an integer"),
    ("str_float", 1.0, b"one", "not a number"),
    ("ndarray", np.int8([1]), b"\x07\x04\x01\0", "type code"),
    ("ndarray:int8", [1], b"\x04\x03ab", r"shape \(3\) has 2 bytes"),
    ("ndarray:int8", [1], b"\x0b" + struct.pack("<QQ", 2**62, 0), "empty array"),
    ("pil", Image.new("L", (1, 1)), words(2**31, 2**31, 3) + b"RGB", "array|bytes"),
    ("pil", Image.new("L", (1, 1)), words(1, 1, 3) + b"XYZ", "unknown mode"),
    ("list[png]", [], words(0, 2**32 - 1), "exceeds"),
]


@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
@pytest.mark.parametrize(("encoding", "good", "bad", "cause"), BAD_VALUES)
def test_a_bad_value_names_its_column_and_costs_its_record(encoding, good, bad, cause, tmp_path):
    with pytest.raises(rm.Error, match=f"record 1: column 'x': .*({cause})"):
        column(tmp_path, encoding, [good, bad, good]).take(range(3))
    batches = rm.open(tmp_path, on_error="skip").batches(9, output="arrow")
    assert [batch["z"].to_pylist() for batch in batches] == [[0, 2]]


def test_each_shard_may_declare_its_own_columns(tmp_path):
    first = write_shard(tmp_path, "a.mds", {"id": "int8", "x": "str"}, [{"id": 1, "x": "a"}])
    second = write_shard(tmp_path, "b.mds", {"id": "int", "y": "json"}, [{"id": 2**40, "y": [1]}])
    data = rm.open(write_index(tmp_path, [first, second]))
    rows = [{"id": 1, "x": "a", "y": None}, {"id": 2**40, "x": None, "y": [1]}]
    assert list(data) == rows and data.take([1, 0, 1])["id"].tolist() == [2**40, 1, 2**40]

    for clashing in ("int", "json"):
        third = write_shard(tmp_path, "c.mds", {"id": "int", "x": clashing}, [{"id": 3, "x": 3}])
        write_index(tmp_path, [first, third])
        with pytest.raises(rm.Error, match=r"column 'x' is .* leave it out"):
            rm.open(tmp_path)
        assert ids(rm.open(tmp_path, columns=["id"])) == [1, 3]


@pytest.mark.parametrize("codec", COMPRESS)
def test_a_compressed_shard_of_many_chunks_shuffles_and_opens_by_name(codec, tmp_path):
    rows = [{"id": n, "text": f"{n:04}" * 2500} for n in range(1000 if codec != "bz2" else 450)]
    data = rm.open(write_mds(tmp_path, COLUMNS, rows, compression=f"{codec}:3"))
    assert len(data.chunks) > 1
    assert [data[-1], data[0]] == [rows[-1], rows[0]]
    assert sorted(n for b in data.batches(99, shuffle=True) for n in b["id"]) == ids(data)
    assert len(rm.open(tmp_path / f"shard.00000.mds.{codec}")) == len(rows)


def test_the_raw_file_is_preferred_only_if_it_is_whole(tmp_path):
    write_mds(tmp_path, COLUMNS, numbered(range(9)), compression="zstd", hashes=["md5"])
    raw, content = (
        tmp_path / "shard.00000.mds",
        shard(COLUMNS, numbered(range(9)), compression="zstd", hashes=["md5"]),
    )
    for size, ending in [(len(content), ".mds"), (len(content) - 1, ".zstd")]:
        raw.write_bytes(content[:size])
        data = rm.open(tmp_path)
        assert ids(data) == list(range(9)) and data.locate(0).file.endswith(ending)


def test_the_index_gives_the_order_and_no_shard_counts_twice(tmp_path):
    entries = [
        write_shard(tmp_path, f"{n}/shard.00000.mds", COLUMNS, numbered([n])) for n in (2, 0, 1)
    ]
    write_mds(tmp_path / "0", COLUMNS, numbered([0]))
    write_shard(tmp_path, "shard.00009.mds", COLUMNS, numbered([9]))
    assert ids(rm.open(write_index(tmp_path, entries))) == [2, 0, 1]


def test_folders_are_splits_and_can_be_joined(tmp_path):
    write_mds(tmp_path / "train", COLUMNS, numbered([0]), numbered([1]), compression="br")
    write_mds(tmp_path / "val", COLUMNS, numbered([2]))
    assert ids(rm.open(tmp_path, split="train")) == [0, 1]
    assert ids(rm.open(tmp_path, split="val+train")) == [2, 0, 1]
    assert ids(rm.open(tmp_path, split="validation")) == [2]
    assert ids(rm.open(tmp_path / "val", split="val")) == [2]
    assert ids(rm.open([tmp_path / "val", tmp_path / "train"])) == [2, 0, 1]
    assert ids(rm.open(tmp_path / "*")) == [0, 1, 2]
    for folder, split in [(tmp_path, None), (tmp_path, "test"), (tmp_path / "val", "train")]:
        with pytest.raises(rm.Error, match=r"split.*val"):
            rm.open(folder, split=split)


@pytest.mark.parametrize("name", ["../outside.mds", "a/../../outside.mds", "ABSOLUTE", "s3://b/x"])
@pytest.mark.parametrize("key", ["raw_data", "zip_data"])
def test_an_index_may_not_point_outside_its_folder(name, key, tmp_path):
    folder = write_mds(tmp_path / "set", COLUMNS, numbered([0]), compression="zstd")
    shutil.copy(folder / "shard.00000.mds.zstd", tmp_path / "outside.mds")
    name = name.replace("ABSOLUTE", str(tmp_path / "outside.mds"))
    with pytest.raises(rm.Error, match="not inside the folder"):
        rm.open(edit_index(folder, lambda entry: entry[key].update(basename=name)))


def test_a_missing_shard_is_an_error_unless_it_may_be_skipped(tmp_path):
    write_mds(tmp_path, COLUMNS, numbered([0]), numbered([1]))
    (tmp_path / "shard.00000.mds").unlink()
    with pytest.raises(rm.Error, match=r"cannot be found: shard\.00000\.mds"):
        rm.open(tmp_path)
    with pytest.warns(rm.DataWarning, match=r"shard\.00000\.mds"):
        assert ids(rm.open(tmp_path, missing_shards="skip")) == [1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "json"}, "only 'mds' is read"),
        ({"samples": -1}, "'samples'"),
        ({"samples": 3}, "has 2 records, but index.json says 3"),
        ({"column_sizes": [4, None]}, "does not fit its encoding"),
        ({"column_names": ["id", "id"]}, "declared twice"),
        ({"column_names": ["id", "other"]}, "other columns"),
        ({"column_encodings": ["int"]}, "differ in length"),
        ({"raw_data": {"basename": "shard.00000.mds", "bytes": 9}}, "index.json says 9"),
    ],
)
def test_an_index_that_is_wrong(change, cause, tmp_path):
    write_mds(tmp_path, COLUMNS, numbered([0, 1]))
    with pytest.raises(rm.Error, match=cause):
        rm.open(edit_index(tmp_path, lambda entry: entry.update(change)))


def test_an_index_that_is_cut_resaved_absent_or_of_another_program(tmp_path):
    index = write_mds(tmp_path, COLUMNS, numbered([0]), numbered([1])) / "index.json"
    text = index.read_text()
    index.write_text(text[:-9])
    with pytest.raises(rm.Error, match=r"index\.json: it is not valid JSON"):
        rm.open(tmp_path)
    index.write_text("\ufeff" + json.dumps(json.loads(text), indent=1).replace("\n", "\r\n"))
    assert ids(rm.open(tmp_path)) == [0, 1]
    index.unlink()
    assert ids(rm.open(tmp_path)) == [0, 1]

    (tmp_path / "other").mkdir()
    (tmp_path / "other/index.json").write_text('{"version": 2, "shards": ["a.jsonl"]}')
    (tmp_path / "other/a.jsonl").write_text('{"id": 5}\n')
    assert ids(rm.open(tmp_path / "other")) == [5]


def test_a_shard_whose_count_looks_like_gzip_is_known_by_its_offsets(tmp_path):
    (tmp_path / "a").write_bytes(shard({"id": "uint8"}, [b"\7"] * 0x88B1F))
    assert rm.detect(tmp_path / "a") == "mds"
    assert len(rm.open(tmp_path / "a")) == 0x88B1F


def test_tokens_pack_and_the_commands_work(tmp_path):
    rows = [{"tokens": np.arange(n)} for n in range(1, 9)]
    folder = write_mds(tmp_path / "set", {"tokens": "ndarray:int32"}, rows)
    assert len(rm.open(folder).pack(6, columns="tokens")) == 6
    assert json.loads(command("info", "--json", folder).stdout)["format"] == "mds"
    assert command("convert", folder, "-o", tmp_path / "a.parquet").returncode == 0
    assert pa.table(rm.open(tmp_path / "a.parquet")).to_pylist() == [
        {"tokens": list(range(n))} for n in range(1, 9)
    ]
    piped = command("count", "-", stdin=(folder / "shard.00000.mds").read_bytes())
    assert piped.stdout.split()[0] == "8"
