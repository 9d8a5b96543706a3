"""Folders that Mosaic's MDSWriter wrote read equal to its own reader."""

import io
import json
import pickle
from decimal import Decimal

import numpy as np
import pytest
from PIL import Image
from streaming import LocalDataset, MDSWriter
from streaming.base.format.mds.encodings import get_mds_encodings
from streaming.base.hashing import get_hashes
from streaming.base.util import merge_index

import recordmill as rm
from helpers import command

RNG = np.random.default_rng(0)
NUMBERS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
NUMBERS += ["float16", "float32", "float64"]


def write(folder, columns, rows, **options):
    with MDSWriter(out=str(folder), columns=columns, **options) as writer:
        for row in rows:
            writer.write(row)
    return folder


def picture(n, mode="RGB"):
    return Image.fromarray(RNG.integers(0, 256, (3 + n, 9 + n, 3), np.uint8)).convert(mode)


def jpeg(n):
    picture(n).save(file := io.BytesIO(), "JPEG")
    return bytearray(file.getvalue())


def same_file(ours, theirs):
    return np.array_equal(Image.open(io.BytesIO(ours)), theirs)


def same_array(ours, theirs):
    return np.array_equal(ours, theirs) and np.asarray(ours).dtype == np.asarray(theirs).dtype


def each(same):
    return lambda ours, theirs: all(same(*pair) for pair in zip(ours, theirs, strict=True))


def equal(ours, theirs):
    return ours == theirs


# For each encoding: the value of row n, and how to compare ours with Mosaic's.
ENCODINGS = {
    "bytes": (RNG.bytes, equal),
    "str": (lambda n: "é" * n, equal),
    "int": (lambda n: -(n**20), equal),
    "json": (lambda n: [{"a": n, "b": None}, "x", 2**70, 0.1][n % 4], equal),
    "pkl": (lambda n: {n}, lambda ours, theirs: pickle.loads(ours) == theirs),
    "str_int": (lambda n: -(10 ** (9 * n)), equal),
    "str_float": (lambda n: [0.1, -1e300, float("inf"), 5e-324][n % 4], equal),
    "str_decimal": (lambda n: Decimal(n) / 7, lambda ours, theirs: Decimal(ours) == theirs),
    "jpeg": (picture, same_file),
    "png": (picture, same_file),
    "pil": (picture, same_array),
    "list[jpeg]": (lambda n: [*map(picture, range(n))], each(same_file)),
    "list[png]": (lambda n: [*map(picture, range(n))], each(same_file)),
    "list[pil]": (lambda n: [picture(2) for _ in range(n)], each(same_array)),
    "jpeg_array": (lambda n: [*map(jpeg, range(n + 1))], each(same_file)),
    "jpegarray": (lambda n: [jpeg(n)], each(same_file)),
    "ndarray": (lambda n: RNG.random((1 + 100 * n, 2), np.float32), same_array),
    "ndarray:uint16": (lambda n: np.arange(1 + 20_000 * n).astype("u2"), same_array),
    "ndarray:float16:2,3": (lambda n: RNG.random((2, 3)).astype("f2"), same_array),
} | {name: (lambda n: 20 * n, equal) for name in NUMBERS}


def test_every_encoding_is_covered():
    assert {name.partition(":")[0] for name in ENCODINGS} == get_mds_encodings()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_encoding_reads_as_in_mosaic(encoding, tmp_path):
    make, same = ENCODINGS[encoding]
    rows = [{"a": "before", "x": make(n), "z": n} for n in range(6)]
    write(tmp_path, {"a": "str", "x": encoding, "z": "int"}, rows)
    ours, theirs = rm.open(tmp_path), LocalDataset(str(tmp_path))
    assert len(ours) == len(theirs) == 6
    for n in range(6):
        assert (ours[n]["a"], ours[n]["z"]) == ("before", n)
        assert same(ours[n]["x"], theirs[n]["x"]), n


@pytest.mark.parametrize("mode", [mode for mode in Image.MODES if not mode.startswith("BGR")])
def test_every_mode_of_pillow_gives_its_pixels(mode, tmp_path):
    image = Image.frombytes(mode, (11, 3), RNG.integers(0, 100, 11 * 3 * 4, np.uint8).tobytes())
    pixels = rm.open(write(tmp_path, {"x": "pil"}, [{"x": image}]))[0]["x"]
    expected = np.asarray(image.convert("L") if mode == "1" else image)
    assert np.array_equal(pixels, expected.reshape(3, 11, -1))


def test_arrays_of_any_rank_and_type_keep_their_values(tmp_path):
    arrays = [(RNG.random([2] * (1 + n % 3)) * 99).astype(kind) for n, kind in enumerate(NUMBERS)]
    ours = rm.open(write(tmp_path, {"x": "ndarray"}, [{"x": array} for array in arrays]))
    assert [ours[n]["x"] for n in range(len(arrays))] == [array.tolist() for array in arrays]


def numbered(count, first=0):
    return [{"id": n, "text": f"row {n} " * 20} for n in range(first, first + count)]


COLUMNS = {"id": "int", "text": "str"}


@pytest.mark.parametrize("compression", [None, "zstd", "zstd:7", "gz", "br:4", "bz2", "snappy"])
def test_every_codec_with_hashes(compression, tmp_path):
    rows = numbered(500)
    write(tmp_path, COLUMNS, rows, compression=compression, hashes=["sha1"], size_limit="20kb")
    data = rm.open(tmp_path)
    assert len({chunk.file for chunk in data.chunks}) > 3
    assert [data[n] for n in range(len(data))] == rows
    assert command("verify", tmp_path).returncode == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("function", sorted(get_hashes()))
def test_every_hash_function_is_checked(function, tmp_path):
    write(tmp_path, COLUMNS, numbered(2000), hashes=[function])
    assert len(rm.open(tmp_path)) == 2000
    shard = tmp_path / "shard.00000.mds"
    shard.write_bytes(shard.read_bytes().replace(b"row 1999", b"row 1998"))
    with pytest.raises(rm.Error, match=f"{function} hash is"):
        rm.open(tmp_path)


def test_a_merged_index_gives_mosaics_order(tmp_path):
    for part in range(3):
        write(tmp_path / str(part), COLUMNS, numbered(40, 40 * part), size_limit="3kb")
    merge_index([str(tmp_path / str(part) / "index.json") for part in (2, 0, 1)], str(tmp_path))
    ours, theirs = rm.open(tmp_path), LocalDataset(str(tmp_path))
    assert ours.take(range(120))["id"].tolist() == [theirs[n]["id"] for n in range(120)]


def test_mosaic_reads_a_recovered_shard(tmp_path):
    rows = numbered(9)
    shard = write(tmp_path / "set", COLUMNS, rows) / "shard.00000.mds"
    (tmp_path / "cut.mds").write_bytes(shard.read_bytes()[:-5])
    shard.unlink()
    command("recover", tmp_path / "cut.mds", "-o", shard)
    index = json.loads((tmp_path / "set/index.json").read_text())
    index["shards"][0]["samples"] = 8
    index["shards"][0]["raw_data"]["bytes"] = shard.stat().st_size
    (tmp_path / "set/index.json").write_text(json.dumps(index))
    theirs = LocalDataset(str(tmp_path / "set"))
    assert [theirs[n] for n in range(len(theirs))] == rows[:8]
    assert len(rm.open(tmp_path / "set")) == 8
