"""Photos

This is the ImageNet training recipe: decode, take a random resized crop of 224x224, flip,
normalise, and deliver CHW float32 with the classes, in shuffled batches of 64. The 512 generated
JPEGs are near 500x375 pixels and 100 KB. Every library runs on one thread, which costs the least
CPU time.

Recordmill and DALI read tar shards with their own WebDataset readers. The other libraries get the
files ready in memory, and write into one reused batch. We try the peers in these ways:

- Pillow calls `draft` and then `resize(box=)`. It normalises with torchvision's transforms, or in
  place with NumPy.
- OpenCV decodes at half size where the crop allows. It resizes with `INTER_LINEAR`, which does not
  antialias.
- DALI runs on the CPU and decodes only the crop, with and without antialiasing and its fast inverse
  DCT.
- SPDL crops, resizes and flips in an FFmpeg filter graph, with the bilinear and the fast bilinear
  filter.
"""

import io
import math
import random
import tarfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from harness import pictures
from harness.bench import Bench
from harness.headline import Place
from harness.settings import Setting
from harness.table import Goal
from harness.trial import Trial

PHOTOS, SHARDS, BATCH, SIDE = 512, 4, 64, 224
SIZES = [(375, 500), (333, 500), (500, 375), (375, 500), (400, 500), (375, 500)]
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SCALES = (1 / (255 * np.array(STD))).astype(np.float32)[:, None, None]
OFFSETS = (-np.array(MEAN) / STD).astype(np.float32)[:, None, None]

Box = tuple[int, int, int, int]  # Left, top, width and height.


def write_photos(trial: Trial, folder: str) -> None:
    rng = np.random.default_rng(0)
    for shard in range(SHARDS):
        with tarfile.open(f"{folder}/{shard}.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
            for number in range(shard * PHOTOS // SHARDS, (shard + 1) * PHOTOS // SHARDS):
                if number % 32 == 0:
                    scene = pictures.scene(rng, 700, 700)
                height, width = SIZES[number % len(SIZES)]
                left, top = rng.integers(0, 200, 2)
                photo = pictures.jpeg(scene.crop((left, top, left + width, top + height)), 98)
                for field, content in (("cls", b"%d" % number), ("jpg", photo)):
                    member = tarfile.TarInfo(f"{number:06}.{field}")
                    member.size = len(content)
                    tar.addfile(member, io.BytesIO(content))


def _shards(folder: str) -> list[str]:
    return sorted(map(str, Path(folder).glob("*.tar")))


def _time(trial: Trial, epoch: Callable[[], Iterable[tuple[Any, Any]]]) -> None:
    def consume() -> int:
        count = classes = 0
        brightness = 0.0
        for images, labels in epoch():
            assert images.shape == (BATCH, 3, SIDE, SIDE) and images.dtype == np.float32
            count, classes = count + len(images), classes + int(labels.sum())
            brightness += float(images[:, :, ::32, ::32].mean()) * len(images)
        trial.delivered([count, classes])
        trial.note(brightness=brightness / count)
        return count

    trial.time(consume)


def ours(trial: Trial, folder: str) -> None:
    import recordmill as rm

    recipe = rm.ImageRecipe(SIDE, crop="random", flip=0.5, mean=MEAN, std=STD, layout="CHW")
    loader = rm.open(_shards(folder)).batches(
        BATCH, shuffle=True, images={"jpg": recipe}, threads=1
    )
    _time(trial, lambda: ((batch["jpg"], batch["cls"]) for batch in loader))


def _random_box(width: int, height: int) -> Box:
    """torchvision's distribution, without its tensors, which would slow the peers down."""
    while True:
        area = width * height * random.uniform(0.08, 1)
        ratio = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
        across, down = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if across <= width and down <= height:
            return random.randint(0, width - across), random.randint(0, height - down), across, down


def _time_by_image(
    trial: Trial, folder: str, load: Callable[[bytes, Box, bool, Any], None]
) -> None:
    """`load(file, box, flipped, out)` writes one finished image."""
    files = []
    for path in _shards(folder):
        with tarfile.open(path) as tar:
            readers = (tar.extractfile(member) for member in tar if member.name.endswith("jpg"))
            files += [reader.read() for reader in readers if reader]
    images = np.empty((BATCH, 3, SIDE, SIDE), np.float32)
    random.seed(0)

    def epoch() -> Iterator[tuple[Any, Any]]:
        for numbers in np.reshape(random.sample(range(PHOTOS), PHOTOS), (-1, BATCH)):
            for number, out in zip(numbers.tolist(), images, strict=True):
                height, width = SIZES[number % len(SIZES)]
                load(files[number], _random_box(width, height), random.random() < 0.5, out)
            yield images, numbers

    _time(trial, epoch)


def _normalise(planes: Any, out: Any) -> None:
    out[...] = planes
    out *= SCALES
    out += OFFSETS


def pillow(trial: Trial, folder: str, normaliser: str) -> None:
    from PIL import Image

    if normaliser == "torchvision":
        import torch
        from torchvision.transforms import functional

        torch.set_num_threads(1)

    def load(file: bytes, box: Box, flipped: bool, out: Any) -> None:
        left, top, width, height = box
        with Image.open(io.BytesIO(file)) as photo:
            corners: Any = (left, top, left + width, top + height)
            if min(width, height) >= 2 * SIDE:
                photo.draft("RGB", (photo.width // 2, photo.height // 2))
                corners = tuple(corner / 2 for corner in corners)
            small = photo.resize((SIDE, SIDE), Image.Resampling.BILINEAR, corners)
        if flipped:
            small = small.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        if normaliser == "torchvision":
            out[...] = functional.normalize(functional.to_tensor(small), MEAN, STD, inplace=True)
        else:
            _normalise(np.asarray(small).transpose(2, 0, 1), out)

    _time_by_image(trial, folder, load)


def opencv(trial: Trial, folder: str, normaliser: str) -> None:
    import cv2

    cv2.setNumThreads(1)

    def load(file: bytes, box: Box, flipped: bool, out: Any) -> None:
        halved = min(box[2:]) >= 2 * SIDE
        left, top, width, height = (value // (1 + halved) for value in box)
        flags = cv2.IMREAD_REDUCED_COLOR_2 if halved else cv2.IMREAD_COLOR
        photo = cv2.imdecode(np.frombuffer(file, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
        small = cv2.resize(photo[top : top + height, left : left + width], (SIDE, SIDE))
        planes = cv2.split(cv2.flip(small, 1) if flipped else small)[::-1]
        if normaliser == "NumPy":
            _normalise(planes, out)
            return
        for plane, scale, offset, to in zip(planes, SCALES.flat, OFFSETS.flat, out, strict=True):
            cv2.addWeighted(plane, float(scale), plane, 0, float(offset), to, cv2.CV_32F)

    _time_by_image(trial, folder, load)


def spdl(trial: Trial, folder: str, resizer: str) -> None:
    import spdl.io

    def load(file: bytes, box: Box, flipped: bool, out: Any) -> None:
        left, top, width, height = box
        filters = [f"crop={width}:{height}:{left}:{top}", f"scale={SIDE}:{SIDE}:flags={resizer}"]
        filters += ["hflip"] * flipped + ["format=rgb24"]
        small = spdl.io.to_numpy(spdl.io.load_image(file, filter_desc=",".join(filters)))
        _normalise(small.transpose(2, 0, 1), out)

    _time_by_image(trial, folder, load)


def dali(trial: Trial, folder: str, fast: bool) -> None:
    from nvidia.dali import Pipeline, fn, types

    pipeline = Pipeline(BATCH, num_threads=1, device_id=None, seed=0, prefetch_queue_depth=1)
    with pipeline:
        files, classes = fn.readers.webdataset(
            paths=_shards(folder), ext=["jpg", "cls"], shuffle_after_epoch=True
        )
        crops = fn.decoders.image_random_crop(files, random_area=[0.08, 1], use_fast_idct=fast)
        small = fn.resize(crops, size=[SIDE, SIDE], antialias=not fast)
        images = fn.crop_mirror_normalize(
            small,
            dtype=types.FLOAT,
            mean=[255 * mean for mean in MEAN],
            std=[255 * deviation for deviation in STD],
            mirror=fn.random.coin_flip(),
            output_layout="CHW",
        )
        pipeline.set_outputs(images, classes)

    def epoch() -> Iterator[tuple[Any, Any]]:
        for _ in range(PHOTOS // BATCH):
            images, classes = pipeline.run()
            labels = [int(classes.at(i).tobytes()) for i in range(BATCH)]
            yield np.asarray(images.as_tensor()), np.array(labels)

    _time(trial, epoch)


def _choices(argument: str, names: dict[Any, str]) -> list[Setting]:
    return [Setting(name, {argument: value}).with_malloc() for value, name in names.items()]


PEERS = {
    "Pillow": (pillow, 2.6, _choices("normaliser", {n: n for n in ("NumPy", "torchvision")})),
    "OpenCV": (opencv, 1, _choices("normaliser", {n: n for n in ("NumPy", "OpenCV")})),
    "DALI": (dali, 1, _choices("fast", {False: "antialiased", True: "fast"})),
    "SPDL": (spdl, 1, _choices("resizer", {n: n for n in ("bilinear", "fast_bilinear")})),
}


def run(bench: Bench) -> None:
    folder = bench.generate("photo-tars", write_photos)
    we = bench.measure(ours, folder=folder)
    table = bench.table(
        "Images per CPU-second", ["Peer", "Recordmill", "The peer", "Ratio", "Its best setting"]
    )
    rates = {}
    for name, (peer, goal, settings) in PEERS.items():
        if not bench.wants(name):
            continue
        they = bench.search(peer, "vision", settings, folder=folder)
        bench.same_values(we, they)
        best = they.per_cpu()
        # The crops are random, so only the average can agree. This is about 3 levels of 255.
        if abs(we.notes["brightness"] - best.result.notes["brightness"]) > 0.05:
            raise SystemExit(f"The pixels of {name} differ from Recordmill's")
        rate = we.timing.per_cpu
        table.row(name, rate, best.rate, Goal(rate / best.rate, goal), best.setting)
        rates[name] = best.rate
    if rates:
        job = "JPEG decoding and augmentation"
        bench.headline(job, we.timing.per_cpu, rates, Place.README, "images per CPU-second")
