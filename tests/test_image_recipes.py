"""`batches(images=...)`, against Pillow."""

import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageOps
from scipy import stats

import recordmill as rm
from helpers import write_tfrecord
from recordio_files import image_record, write_rec
from test_images import FILES, distance, pillow, png, with_orientation
from tfds_files import dictionary, encode, image, photo, write_robot, write_tfds

BILINEAR = Image.Resampling.BILINEAR
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
RANDOM = rm.ImageRecipe((24, 20), crop="random", flip=0.5, boxes=True)
PHOTOS = [encode(photo(40 + n, 70 - n, n), "JPEG") for n in range(24)]


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


@pytest.fixture
def dataset(tmp_path):
    def open_files(files, name="a", **options):
        table = pa.table({"x": files, "n": range(len(files))})
        pq.write_table(table, tmp_path / f"{name}.parquet", row_group_size=max(len(files) // 5, 1))
        return rm.open(tmp_path / f"{name}.parquet", **options)

    return open_files


def whole(data, recipe, column="x", **options):
    (batch,) = data.batches(len(data), images={column: recipe}, **options)
    return batch


def expected(picture, box, flipped, size):
    left, top, width, height = box
    result = picture.crop((left, top, left + width, top + height)).resize(size[::-1], BILINEAR)
    return ImageOps.mirror(result) if flipped else result


def assert_like_pillow(batch, pictures, column="x", most=1):
    columns = [batch[column + suffix] for suffix in ("", "_box", "_flipped")]
    for picture, ours, box, flipped in zip(pictures, *columns, strict=True):
        assert distance(ours, expected(picture, box, flipped, ours.shape[:2])).max() <= most


def pixels_by_record(batches):
    return {int(n): x.tobytes() for b in batches for n, x in zip(b["n"], b["x"], strict=True)}


@pytest.mark.parametrize("name", FILES)
def test_every_kind_of_file_is_cropped_like_pillow(dataset, name):
    batch = whole(dataset([FILES[name]] * 12), RANDOM)
    assert batch["x"].shape == (12, 24, 20, 3) and batch["x"].dtype == np.uint8
    assert 0 < batch["x_flipped"].sum() < 12
    assert_like_pillow(batch, [pillow(FILES[name])] * 12, most=1 + (name == "jpeg cmyk"))


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"optimize": True}, {"restart_marker_blocks": 3}]
)
def test_decoding_a_part_gives_the_pixels_of_decoding_all(dataset, subsampling, options):
    file = encode(noise(131, 157), "JPEG", subsampling=subsampling, quality=95, **options)
    recipe = rm.ImageRecipe(32, crop="random", scale=(0.0002, 1), ratio=(0.1, 10), flip=0.5)
    part = whole(dataset([file] * 150), recipe)
    lossless = whole(dataset([encode(pillow(file))] * 150, "b"), recipe)
    np.testing.assert_array_equal(part["x"], lossless["x"])


@pytest.mark.parametrize("size", [(150, 150), (40, 50), (20, 20), (9, 7)])
def test_a_large_jpeg_stays_within_two_levels_on_average(dataset, size):
    for pixels in (photo(483, 645), noise(483, 645)):
        file = encode(pixels, "JPEG", quality=90)
        batch = whole(dataset([file] * 6), rm.ImageRecipe(size, "random", flip=0.5, boxes=True))
        for row in zip(batch["x"], batch["x_box"], batch["x_flipped"], strict=True):
            assert distance(row[0], expected(pillow(file), *row[1:], size)).mean() < 2


@pytest.mark.parametrize("shape", [(75, 100), (101, 67), (64, 64), (9, 30), (1, 1)])
def test_the_centre_crop_is_resize_and_then_crop(dataset, shape):
    file = encode(noise(*shape), "JPEG")
    batch = whole(dataset([file]), rm.ImageRecipe(28, crop="center", boxes=True))
    height, width = (int(32 * side / min(shape)) for side in shape)
    left, top = round((width - 28) / 2), round((height - 28) / 2)
    want = pillow(file).resize((width, height), BILINEAR).crop((left, top, left + 28, top + 28))
    assert distance(batch["x"][0], want).max() <= 1
    scale = np.array([shape[1] / width, shape[0] / height] * 2)
    np.testing.assert_allclose(batch["x_box"][0], scale * [left, top, 28, 28], rtol=1e-6)


def test_no_crop_takes_the_whole_image(dataset):
    batch = whole(dataset([FILES["png"]]), rm.ImageRecipe((10, 90), flip=1, boxes=True))
    assert batch["x_box"].tolist() == [[0, 0, 61, 45]] and batch["x_flipped"].all()
    assert_like_pillow(batch, [pillow(FILES["png"])])


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("dtype", [None, "float16", "float64"])
def test_normalising(dataset, layout, dtype):
    data = dataset(PHOTOS[:3])
    plain = whole(data, rm.ImageRecipe((13, 9), "random", layout=layout))["x"]
    recipe = rm.ImageRecipe((13, 9), "random", mean=MEAN, std=STD, layout=layout, dtype=dtype)
    got = whole(data, recipe)["x"]
    if layout == "CHW":
        plain, got = plain.transpose(0, 2, 3, 1), got.transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(plain, whole(data, rm.ImageRecipe((13, 9), "random"))["x"])
    assert got.dtype == (dtype or "float32")
    tolerance = 2e-3 if dtype == "float16" else 1e-5
    np.testing.assert_allclose(got, (plain / 255 - MEAN) / STD, atol=tolerance)


def test_floats_without_a_mean_run_from_0_to_1(dataset):
    got = whole(dataset([FILES["png"]]), rm.ImageRecipe((45, 61), dtype="float32"))["x"][0]
    np.testing.assert_allclose(got, np.asarray(pillow(FILES["png"])) / 255, atol=1e-6)


def test_16_bits_keep_their_high_byte(dataset):
    file = png(2, 1, 16, 0, b"\0\x12\xff\x80\x01")
    got = whole(dataset([file]), rm.ImageRecipe((1, 2)))["x"]
    assert got.tolist() == [[[[0x12] * 3, [0x80] * 3]]]


def test_draws_are_uniform_and_pinned(dataset):
    """tests/peers/vision compares them with torchvision's own."""
    data = dataset([encode(np.zeros((200, 200), np.uint8), "JPEG")] * 1500)
    batch = whole(data, rm.ImageRecipe(1, "random", scale=(0.1, 0.4), flip=0.25, boxes=True))
    left, top, width, height = batch["x_box"].T
    shares = [
        (width * height / 200**2 - 0.1) / 0.3,
        np.log(width / height / 0.75) / np.log(16 / 9),
        (left + 0.5) / (201 - width),
        (top + 0.5) / (201 - height),
    ]
    for share in shares:
        assert stats.kstest(share, "uniform").pvalue > 0.001
    assert np.abs(np.corrcoef([*shares, batch["x_flipped"]]) - np.eye(5)).max() < 0.1
    assert 0.21 < batch["x_flipped"].mean() < 0.29
    assert batch["x_box"][:2].tolist() == [[86, 27, 97, 121], [98, 70, 74, 76]]


def test_a_crop_that_never_fits_falls_back_to_the_middle(dataset):
    files = [encode(photo(3, 300)), encode(photo(300, 3))]
    boxes = whole(dataset(files), RANDOM)["x_box"]
    assert boxes.tolist() == [[148, 0, 4, 3], [0, 148, 3, 4]]


def test_pixels_depend_only_on_seed_epoch_and_record(dataset):
    data, images = dataset(PHOTOS), {"x": RANDOM}
    want = pixels_by_record(data.batches(24, images=images, seed=5))
    shuffled = {"images": images, "seed": 5, "shuffle": True}
    for options in [{"threads": 1}, {"threads": 4}, {"window": 4096}, {"order": 1}]:
        assert pixels_by_record(data.batches(5, **shuffled, **options)) == want
    ranks = [data.batches(2, **shuffled, rank=rank, world_size=3) for rank in range(3)]
    seen = [next(iter(loader)) for loader in ranks]
    for rank in range(2):
        resumed = data.batches(3, **shuffled, rank=rank, world_size=2)
        resumed.load_state_dict(ranks[0].state_dict())
        seen += list(pickle.loads(pickle.dumps(resumed)))
    assert pixels_by_record(seen) == want

    later = data.batches(24, images=images, seed=5)
    later.set_epoch(1)
    for other in (later, data.batches(24, images=images, seed=6)):
        assert not pixels_by_record(other).items() & want.items()


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("world_size", [1, 2])
def test_a_record_that_a_mixture_repeats_gets_a_new_crop(dataset, shuffle, world_size):
    few = dataset(PHOTOS[:4])
    mixture = rm.mix([few, few], total=80)
    crops = set()
    for rank in range(world_size):
        options = {"shuffle": shuffle, "rank": rank, "world_size": world_size}
        for batch in mixture.batches(8, images={"x": RANDOM}, **options):
            assert_like_pillow(batch, [pillow(PHOTOS[n]) for n in batch["n"]])
            crops |= {x.tobytes() for x in batch["x"]}
    assert len(crops) == 80


def test_a_mixture_with_transforms_hands_them_the_results(dataset, tmp_path):
    records = [{"picture": file, "n": n} for n, file in enumerate([*PHOTOS[:5], b"bad"])]
    other = rm.open(write_tfrecord(tmp_path / "b.tfrecord", records), on_error="skip")

    def rename(batch, rng):
        assert batch["picture"].shape[1:] == (24, 20, 3)
        return {name.replace("picture", "x"): column for name, column in batch.items()}

    mixture = rm.mix([dataset(PHOTOS[:6]), other], transforms=[None, rename])
    loader = mixture.batches(12, images={"x": RANDOM, "picture": RANDOM}, shuffle=True)
    assert "x_box" in loader.schema.names
    with pytest.warns(rm.DataWarning, match="b.tfrecord.*record 5"):
        (batch,) = loader
    assert np.bincount(batch["_source"]).tolist() == [6, 5]
    assert_like_pillow(batch, [pillow(PHOTOS[n]) for n in batch["n"]])


def test_every_way_of_storing_images_gives_the_same_pixels(dataset, tmp_path):
    want = whole(dataset(PHOTOS), RANDOM)["x"]
    structs = [{"bytes": file, "path": "a.jpg"} for file in PHOTOS]
    declared = {"x": rm.Feature(encoding="image")}
    records = [{"x": file} for file in PHOTOS]
    write_rec(tmp_path / "a.rec", [image_record(0, n, file) for n, file in enumerate(PHOTOS)])
    tfds = write_tfds(tmp_path / "t", dictionary({"x": image(None, None, 3)}), train=[records])
    sources = [
        dataset(structs, "b"),
        dataset(structs, "c", features=declared),
        dataset(
            PHOTOS, "d", features={"x": rm.Feature("float32", encoding="image", resize=(2, 2))}
        ),
        rm.open(tfds),
        rm.open(tfds)[:].select(["x"]),
        rm.open(tfds).with_row_numbers(),
    ]
    for data in sources:
        np.testing.assert_array_equal(whole(data, RANDOM)["x"], want)
    got = whole(rm.open(tmp_path / "a.rec"), RANDOM, "content")["content"]
    np.testing.assert_array_equal(got, want)
    mixed = whole(rm.mix([sources[1].select(["x"]), sources[3]]), RANDOM)
    assert mixed["x"].shape == (48, 24, 20, 3)


def test_declared_channels_are_kept(tmp_path):
    file = FILES["png grey"]
    data = rm.open(write_tfds(tmp_path, dictionary({"x": image(45, 61, 1)}), train=[[{"x": file}]]))
    assert_like_pillow(whole(data, RANDOM), [pillow(file, "L")])
    assert whole(data, rm.ImageRecipe(5, mean=0.5, layout="CHW"))["x"].shape == (1, 1, 5, 5)
    with pytest.raises(rm.Error, match=r"3 values.*1 channel"):
        whole(data, rm.ImageRecipe(5, mean=MEAN))


def test_a_mixture_of_grey_and_colour_keeps_the_colours(dataset):
    grey, colour = (
        dataset(PHOTOS[:2], name, features={"x": rm.Feature(shape=shape, encoding="image")})
        for name, shape in [("a", (None, None, 1)), ("b", (None, None, 3))]
    )
    batch = whole(rm.mix([grey, colour]), RANDOM)
    assert_like_pillow(batch, [pillow(PHOTOS[n]) for n in batch["n"]])


def test_arrays_of_pixels_are_cropped_too(tmp_path):
    pixels = photo(30, 40)
    kind = pa.list_(pa.list_(pa.list_(pa.uint8(), 3)))
    column = pa.array([pixels.tolist(), [[[1, 2, 3]], []], []], kind)
    with pa.ipc.new_file(tmp_path / "a.arrow", pa.schema({"x": kind})) as writer:
        writer.write(pa.table({"x": column}))
    with pytest.warns(rm.DataWarning, match="differ in length|no pixels"):
        batch = whole(rm.open(tmp_path / "a.arrow", on_error="skip"), RANDOM)
    assert_like_pillow(batch, [Image.fromarray(pixels)])


def test_the_frames_of_a_window_share_their_crop(tmp_path):
    write_robot(tmp_path)
    column = "steps/observation/image"
    steps = rm.open(tmp_path, split="train").unnest("steps", offsets={column: [-1, 0]})
    batch = whole(steps, RANDOM, column)
    assert batch[column].shape == (len(steps), 2, 24, 20, 3)
    np.testing.assert_array_equal(batch[f"{column}_box"][:, 0], batch[f"{column}_box"][:, 1])
    frames = steps.take(range(len(steps)))[column][:, 1]
    last = {name: values[:, 1] for name, values in batch.items() if name.startswith(column)}
    assert_like_pillow(last, [Image.fromarray(frame) for frame in frames], column)


def test_absent_images_are_masked_and_lists_stay_lists(dataset):
    data = dataset([None, PHOTOS[0]])
    batch = whole(data, RANDOM)
    assert batch["x"].mask[0].all() and not batch["x"].mask[1].any()
    assert not whole(data, RANDOM, fill=0, output="torch")["x"][0].any()
    lists = whole(dataset([PHOTOS[:2], [], None], "b"), RANDOM, output="arrow")
    lists.validate(full=True)
    assert [row and len(row) for row in lists["x"].to_pylist()] == [2, [], None]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(dataset, orientation):
    file = with_orientation(noise(45, 61), "JPEG", orientation)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    turning = rm.ImageRecipe((24, 20), "random", flip=0.5, boxes=True, exif_transpose=True)
    assert_like_pillow(whole(dataset([file] * 6), turning), [upright] * 6)
    assert_like_pillow(whole(dataset([file] * 6), RANDOM), [pillow(file)] * 6)
    declared = dataset(
        [file] * 6, features={"x": rm.Feature(encoding="image", exif_transpose=True)}
    )
    for recipe in (RANDOM, turning):
        assert_like_pillow(whole(declared, recipe), [upright] * 6)


def test_a_cut_jpeg_fails_whichever_part_is_cropped(dataset):
    file = encode(noise(200, 200), "JPEG")
    data = dataset([file[:-300]] * 30 + [file + bytes(5)], on_error="skip")
    with pytest.warns(rm.DataWarning):
        batch = whole(data, rm.ImageRecipe(8, "random", scale=(0.01, 0.02)))
    assert batch["n"].tolist() == [30]


def test_a_bad_image_names_its_record_and_obeys_on_error(dataset):
    files = [*PHOTOS[:3], b"not an image", PHOTOS[4], PHOTOS[5][:-200], *PHOTOS[6:8]]
    batches = iter(dataset(files).batches(2, images={"x": RANDOM}))
    sound = pixels_by_record([next(batches)])
    with pytest.raises(rm.Error, match=r"a\.parquet.*record 3.*'x'.*not an image") as caught:
        next(batches)
    assert (caught.value.kind, caught.value.record) == ("corrupt", 3)

    loader = dataset(files, on_error="skip").batches(8, images={"x": RANDOM})
    with pytest.warns(rm.DataWarning):
        got = pixels_by_record(loader)
    assert [damage.record for damage in loader.skipped] == [3, 5]
    want = pixels_by_record(dataset(PHOTOS[:8], "b").batches(8, images={"x": RANDOM}))
    assert got == {n: want[n] for n in (0, 1, 2, 4, 6, 7)} and sound.items() <= got.items()

    with pytest.raises(rm.Error, match="max_errors"), pytest.warns(rm.DataWarning):
        whole(dataset(files, on_error="skip", max_errors=1), RANDOM)


def test_padding_keeps_the_places_of_bad_images(dataset):
    data = dataset([b"", b"", PHOTOS[0], b"", PHOTOS[1]], on_error="skip")
    with pytest.warns(rm.DataWarning):
        batches = list(data.batches(2, images={"x": RANDOM}, last="pad"))
    assert [b["_valid"].tolist() for b in batches] == [[False] * 2, [True, False], [True, False]]
    assert all(b["x"].shape == (2, 24, 20, 3) and b["x"].any() for b in batches)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": (0, 5)}, "size"),
        ({"size": (3, 5, 5)}, "size"),
        ({"size": 10**5}, "RECORDMILL_MAX_IMAGE_PIXELS"),
        ({"crop": "centre"}, "'center'"),
        ({"scale": (1, 0.5)}, "scale"),
        ({"scale": 0.5}, "scale"),
        ({"ratio": (0, 1)}, "ratio"),
        ({"fraction": 1.14}, "fraction"),
        ({"flip": True}, "probability"),
        ({"flip": float("nan")}, "probability"),
        ({"mean": (123.7, 116.3, 103.5)}, "divide"),
        ({"std": 0}, "std"),
        ({"mean": MEAN, "std": (1, 1)}, "per channel"),
        ({"mean": MEAN, "dtype": "uint8"}, "float"),
        ({"dtype": "int32"}, "dtype"),
        ({"layout": "NCHW"}, "'CHW'"),
    ],
)
def test_a_wrong_recipe_says_what_to_write(arguments, message):
    with pytest.raises(rm.Error, match=message):
        rm.ImageRecipe(**{"size": 8} | arguments)


def test_a_recipe_that_does_not_fit_is_refused_before_any_batch(dataset, tmp_path):
    data = dataset(PHOTOS[:1])
    for images, message in [({"y": RANDOM}, "n, x"), ({"n": RANDOM}, "int64"), (RANDOM, "dict")]:
        with pytest.raises(rm.Error, match=message):
            data.batches(1, images=images)
    clashing = dataset(PHOTOS[:1], features={"x_box": rm.Feature(key="n")})
    with pytest.raises(rm.Error, match="x_box"):
        clashing.batches(1, images={"x": RANDOM})
    with pytest.raises(rm.Error, match=r"stream.*batches"):
        rm.stream(tmp_path / "a.parquet", images={"x": RANDOM})


def test_the_example_learns_from_tar_shards(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    script = Path(__file__).parents[1] / "examples" / "classify_images.py"
    output = subprocess.check_output([sys.executable, script, "--epochs=2"], text=True)
    assert float(output.split()[-1]) > 0.9
