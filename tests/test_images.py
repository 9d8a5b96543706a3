import io
import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageOps

import recordmill as rm
from helpers import write_tfrecord
from tfds_files import dictionary, encode, image, photo, write_tfds

PHOTO = Image.fromarray(photo(45, 61))
ALPHA = Image.fromarray(np.dstack([photo(45, 61), photo(45, 61, 1)[..., 0]]))
FILES = {
    "jpeg": encode(PHOTO, "JPEG"),
    "jpeg 4:4:4": encode(PHOTO, "JPEG", subsampling=0),
    "jpeg progressive": encode(PHOTO, "JPEG", progressive=True),
    "jpeg grey": encode(PHOTO.convert("L"), "JPEG"),
    "jpeg cmyk": encode(Image.frombytes("CMYK", ALPHA.size, ALPHA.tobytes()), "JPEG"),
    "png": encode(PHOTO),
    "png grey": encode(PHOTO.convert("L")),
    "png 1 bit": encode(PHOTO.convert("1")),
    "png alpha": encode(ALPHA),
    "png grey alpha": encode(ALPHA.convert("LA")),
    "png palette": encode(PHOTO.quantize(11), bits=4),
    "png palette alpha": encode(PHOTO.quantize(50), transparency=3),
    "webp": encode(PHOTO, "WEBP"),
    "webp lossless alpha": encode(ALPHA, "WEBP", lossless=True),
    "webp animated": encode(ALPHA, "WEBP", save_all=True, append_images=[ALPHA.rotate(180)]),
    "gif": encode(PHOTO, "GIF", interlace=False),
    "gif interlaced alpha": encode(PHOTO.quantize(50), "GIF", transparency=3),
    "gif animated": encode(PHOTO, "GIF", save_all=True, append_images=[PHOTO.rotate(180)]),
    "bmp": encode(PHOTO, "BMP"),
    "bmp palette": encode(PHOTO.quantize(11), "BMP"),
    "bmp 1 bit": encode(PHOTO.convert("1"), "BMP"),
}


@pytest.fixture
def images(tmp_path):
    def open_images(files, dtype="uint8", on_error="raise", **feature):
        path = write_tfrecord(tmp_path / "images.tfrecord", [{"image": file} for file in files])
        features = {"image": rm.Feature(dtype, encoding="image", **feature)}
        return rm.open(path, features=features, on_error=on_error)

    return open_images


def pillow(file, mode="RGB"):
    return Image.open(io.BytesIO(file)).convert(mode)


def with_orientation(pixels, format, orientation):
    exif = Image.Exif()
    exif[0x010F], exif[0x0112] = "a camera", orientation
    return encode(pixels, format, exif=exif)


def distance(ours, theirs):
    theirs = np.atleast_3d(np.asarray(theirs))
    assert ours.shape == theirs.shape
    return np.abs(ours.astype(float) - theirs)


def png(width, height, depth, colour, rows, interlace=0):
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlace)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


def test_a_mixed_column_equals_pillow(images):
    batch = next(iter(images(FILES.values()).batches(len(FILES))))["image"]
    assert type(batch) is np.ndarray and batch.dtype == np.uint8
    for ours, (name, file) in zip(batch, FILES.items(), strict=True):
        assert distance(ours, pillow(file)).max() <= (name == "jpeg cmyk"), name


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA"])
def test_channels_follow_the_shape(images, mode):
    ds = images(FILES.values(), shape=(45, 61, len(mode)))
    for i, (name, file) in enumerate(FILES.items()):
        # A JPEG's grey is its stored luma, which Pillow works out again from rounded colours.
        assert distance(ds[i]["image"], pillow(file, mode)).max() <= ("jpeg" in name), name


def test_16_bits(images):
    deep = np.random.default_rng(0).integers(0, 65536, (3, 5, 3), np.uint16)
    file = png(5, 3, 16, 2, b"".join(b"\0" + row.astype(">u2").tobytes() for row in deep))
    np.testing.assert_array_equal(images([file], "uint16")[0]["image"], deep, strict=True)
    np.testing.assert_array_equal(images([file])[0]["image"], pillow(file))
    widened = images([FILES["png"]], "uint16")[0]["image"]
    np.testing.assert_array_equal(widened, np.asarray(PHOTO).astype(np.uint16) * 257)


def test_interlaced_png(images):
    file = png(2, 2, 8, 0, bytes([0, 1, 0, 2, 0, 3, 4]), interlace=1)
    assert images([file], shape=(2, 2, 1))[0]["image"].ravel().tolist() == [1, 2, 3, 4]


def test_other_types_are_casts(images):
    got = images([FILES["png"]], "float32")[0]["image"]
    np.testing.assert_array_equal(got, np.asarray(PHOTO, np.float32), strict=True)


@pytest.mark.parametrize("size", [(20, 30), (45, 13), (100, 61), (97, 130), (1, 1), (44, 62)])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_resizing_is_antialiased_like_pillow(images, size, mode):
    noise = encode(np.random.default_rng(0).integers(0, 256, (45, 61, 3), np.uint8))
    want = pillow(noise, mode).resize(size[::-1], Image.Resampling.BILINEAR)
    feature = {"shape": (None, None, len(mode)), "resize": size}
    assert distance(images([noise], **feature)[0]["image"], want).max() <= 1
    assert distance(images([noise], "uint16", **feature)[0]["image"] / 257, want).max() <= 1.5


@pytest.mark.parametrize("size", [(224, 224), (90, 100), (40, 50), (7, 9)])
def test_a_large_jpeg_is_decoded_small(images, size):
    file = encode(photo(375, 500), "JPEG", quality=90)
    ours = images([file], resize=size)[0]["image"]
    draft = Image.open(io.BytesIO(file))
    _, box = draft.draft("RGB", size[::-1])
    assert distance(ours, draft.resize(size[::-1], Image.Resampling.BILINEAR, box)).max() <= 1
    assert distance(ours, pillow(file).resize(size[::-1], Image.Resampling.BILINEAR)).mean() < 1


def test_sizes_that_differ_come_as_a_list_unless_a_shape_is_declared(images):
    files = [encode(photo(5, 7)), encode(photo(7, 5))]
    ds = images(files, on_error="skip")
    assert [ds[i]["image"].shape for i in (0, 1)] == [(5, 7, 3), (7, 5, 3)]
    assert [len(rows) for rows in pa.table(ds)["image"].to_pylist()] == [5, 7]
    (batch,) = ds.batches(2)
    for ours, file in zip(batch["image"], files, strict=True):
        np.testing.assert_array_equal(ours, pillow(file), strict=True)
    with pytest.raises(rm.Error, match=r"record 1.*7x5.*resize"):
        list(images(files, shape=(5, 7, 3)).batches(2))


@pytest.mark.parametrize("name", ["jpeg", "jpeg progressive", "png", "webp", "gif", "bmp"])
def test_no_cut_image_gets_invented_pixels(images, name):
    file = FILES[name]
    cuts = [file[:size] for size in range(0, len(file) - 12, 37)]
    with pytest.warns(Warning):
        batches = list(images([*cuts, file], on_error="skip").batches(1000))
    assert len(batches[0]["image"]) == 1


def test_flipped_bits_never_crash_and_never_change_a_png(images):
    rng = np.random.default_rng(0)
    for name, file in FILES.items():
        damaged = np.tile(np.frombuffer(file, np.uint8), (20, 1))
        damaged[range(20), rng.integers(0, len(file), 20)] ^= 16
        ds = images([bytes(row) for row in damaged], resize=(45, 61))
        for i in range(20):
            try:
                pixels = ds[i]["image"]
            except rm.Error as error:
                assert error.record == i
            else:
                assert "png" not in name or distance(pixels, pillow(file)).max() == 0


@pytest.mark.parametrize("bad", [b"", b"GIF89a", FILES["jpeg"][:700]], ids=["empty", "gif", "cut"])
def test_a_bad_image_names_its_record_and_obeys_on_error(images, bad):
    files = [FILES["png"], bad, FILES["jpeg"]]
    with pytest.raises(rm.Error, match=r"images.tfrecord.*record 1.*'image'") as caught:
        list(images(files).batches(3))
    assert caught.value.kind == "corrupt"
    loader = images(files, on_error="skip").batches(3)
    with pytest.warns(Warning, match="record 1"):
        assert [len(batch["image"]) for batch in loader] == [2]
    assert len(loader.skipped) == 1


def test_a_huge_declared_size_is_refused(images):
    jpeg = bytearray(FILES["jpeg"])
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 65000, 65000)
    ds = images([bytes(jpeg), png(900_000, 900_000, 8, 2, b"")], resize=(8, 8))
    for i in (0, 1):
        with pytest.raises(rm.Error, match="RECORDMILL_MAX_IMAGE_PIXELS"):
            ds[i]


@pytest.mark.parametrize(
    "feature",
    [{"shape": (0, 5, 3)}, {"resize": (10**5, 10**5)}, {"shape": (4, 4)}, {"shape": (4, 4, 5)}],
)
def test_a_feature_that_no_image_fits_is_refused_at_open(images, feature):
    with pytest.raises(rm.Error, match="image"):
        images([FILES["png"]], **feature)


def test_parquet_with_nulls_lists_and_the_bytes_beside(tmp_path):
    file = FILES["jpeg"]
    table = pa.table({"one": [file, None], "many": [[file, FILES["png"]], []]})
    pq.write_table(table, tmp_path / "a.parquet")
    small = {"encoding": "image", "resize": (45, 61)}
    features = {
        "pixels": rm.Feature("uint8", key="one", optional=True, **small),
        "many": rm.Feature("uint8", **small),
    }
    batch = rm.open(tmp_path / "a.parquet", features=features).take([0, 1])
    assert batch["one"][0] == file
    np.testing.assert_array_equal(batch["pixels"][0], pillow(file))
    assert batch["pixels"].mask[1].all()
    np.testing.assert_array_equal(batch["many"][0], [pillow(file), PHOTO])
    assert len(batch["many"][1]) == 0


def test_images_as_hugging_face_stores_them(tmp_path):
    pixels = [photo(5, 7, seed) for seed in range(3)]
    rows = [{"bytes": encode(picture), "path": "a.png"} for picture in pixels]
    pq.write_table(pa.table({"image": [*rows, None]}), tmp_path / "a.parquet")
    image = rm.Feature("uint8", (5, 7, 3), encoding="image", optional=True)
    batch = rm.open(tmp_path / "a.parquet", features={"image": image}).take([2, 3, 1])["image"]
    assert np.array_equal(batch[[0, 2]], [pixels[2], pixels[1]]) and batch.mask[1].all()


def test_a_struct_with_only_a_path_says_so(tmp_path):
    rows = [{"bytes": FILES["png"], "path": None}, {"bytes": None, "path": "cats/1.jpg"}]
    pq.write_table(pa.table({"image": rows}), tmp_path / "a.parquet")
    declared = rm.open(tmp_path / "a.parquet", features={"image": rm.Feature(encoding="image")})
    recipe = {"image": rm.ImageRecipe(4)}
    for loader in (declared.batches(2), rm.open(tmp_path / "a.parquet").batches(2, images=recipe)):
        with pytest.raises(rm.Error, match=r"record 1.*'cats/1\.jpg' but no bytes"):
            list(loader)


def test_images_of_many_sizes_in_every_form(tmp_path):
    small, wide = photo(2, 3), photo(2, 4)
    one = [encode(small), None, encode(wide)]
    many = [[encode(small)] * 2, [], [encode(small), encode(wide)]]
    pq.write_table(pa.table({"one": one, "many": many}), tmp_path / "a.parquet")
    image = rm.Feature(encoding="image", optional=True)
    ds = rm.open(tmp_path / "a.parquet", features={"one": image, "many": image})
    for options in ({}, {"output": "torch"}, {"transform": lambda batch, rng: batch}):
        (batch,) = ds.batches(3, **options)
        assert [None if x is None else x.tolist() for x in batch["one"]] == [
            small.tolist(),
            None,
            wide.tolist(),
        ]
        assert [[tuple(x.shape) for x in row] for row in batch["many"]] == [
            [(2, 3, 3)] * 2,
            [],
            [(2, 3, 3), (2, 4, 3)],
        ]
    assert [x.shape for x in ds[2]["many"]] == [(2, 3, 3), (2, 4, 3)]
    (padded,) = ds.select(["one"]).batches(3, padded=0)
    np.testing.assert_array_equal(padded["one"][0, :, :3], small)
    assert padded["one_mask"].sum(axis=(1, 2)).tolist() == [6, 0, 8]


def test_tfds_images_without_declared_channels_are_rgb(tmp_path):
    records = [{"x": FILES[name]} for name in ("png grey", "bmp")]
    ds = rm.open(write_tfds(tmp_path, dictionary({"x": image(None, None, None)}), train=[records]))
    for i, record in enumerate(records):
        np.testing.assert_array_equal(ds[i]["x"], pillow(record["x"]))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_exif_orientation_is_applied_on_request(images, format):
    files = [with_orientation(PHOTO, format, orientation) for orientation in range(10)]
    upright = [ImageOps.exif_transpose(Image.open(io.BytesIO(file))) for file in files]
    for resize in (None, (30, 40)):
        ds = images(files, exif_transpose=True, resize=resize)
        for i, want in enumerate(upright):
            want = want.resize(resize[::-1], Image.Resampling.BILINEAR) if resize else want
            assert distance(ds[i]["image"], want).max() <= bool(resize)
    assert images(files)[6]["image"].shape == (45, 61, 3)


def test_exif_in_either_byte_order_and_cut_anywhere(images):
    little = b"Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0"
    files = [encode(PHOTO, "JPEG", exif=little[:size]) for size in range(1, len(little) + 1)]
    heights = [len(x) for x in images(files, exif_transpose=True).take(range(len(files)))["image"]]
    assert heights == [45] * (len(files) - 1) + [61]


def test_a_gif_frame_that_is_smaller_than_its_canvas(images):
    file = bytearray(encode(PHOTO.quantize(16), "GIF"))
    struct.pack_into("<HH", file, 6, 70, 50)
    struct.pack_into("<HH", file, file.index(b",\0\0\0\0") + 1, 4, 2)
    np.testing.assert_array_equal(images([bytes(file)])[0]["image"], pillow(file))


def test_bmp_top_down_and_compressed(images):
    file = bytearray(FILES["bmp"])
    struct.pack_into("<i", file, 22, -45)
    np.testing.assert_array_equal(images([bytes(file)])[0]["image"], np.asarray(PHOTO)[::-1])
    struct.pack_into("<I", file, 30, 1)
    with pytest.raises(rm.Error, match="BMP image is compressed") as caught:
        images([bytes(file)])[0]
    assert caught.value.kind == "unsupported"


OUTCOMES = """
import sys, zlib
import recordmill as rm

ds = rm.open(sys.argv[1], features={"image": rm.Feature(encoding="image")})
for i in range(len(ds)):
    try:
        print("pixels", zlib.crc32(ds[i]["image"]))
    except rm.Error as error:
        print("error", error)
"""


def test_our_huffman_decoder_agrees_with_libjpeg_on_sound_and_damaged_files(tmp_path):
    rng = np.random.default_rng(0)
    harsh = Image.fromarray(rng.integers(0, 2, (45, 61, 3), np.uint8) * 255)
    files = []
    for picture in (PHOTO, harsh, harsh.convert("L"), harsh.convert("CMYK")):
        for quality, optimize in [(5, False), (75, True), (100, False), (100, True)]:
            file = encode(picture, "JPEG", quality=quality, optimize=optimize)
            damaged = np.tile(np.frombuffer(file, np.uint8), (40, 1))
            damaged[range(40), rng.integers(170, len(file), 40)] = rng.integers(0, 256, 40)
            files += [file, *(file[:-cut] for cut in (1, 2, 3)), *map(bytes, damaged)]
    path = write_tfrecord(tmp_path / "a.tfrecord", [{"image": file} for file in files])
    ours, libjpegs = (
        subprocess.check_output(
            [sys.executable, "-c", OUTCOMES, path],
            env=os.environ | {"RECORDMILL_PORTABLE": portable},
            text=True,
        ).splitlines()
        for portable in "01"
    )
    assert ours == libjpegs and len(ours) == len(files)
    assert {line.split()[0] for line in ours} == {"pixels", "error"}
