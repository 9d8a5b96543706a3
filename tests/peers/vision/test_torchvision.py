"""Image recipes against the torchvision pipelines that they replace."""

import io

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms

import recordmill as rm
from helpers import write_tfrecord
from tfds_files import encode, photo

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
TO_TENSOR = transforms.Compose([transforms.ToTensor(), transforms.Normalize(MEAN, STD)])


def one_batch(folder, files, recipe):
    data = rm.open(write_tfrecord(folder / "a.tfrecord", [{"x": file} for file in files]))
    (batch,) = data.batches(len(files), images={"x": recipe})
    return batch


def largest_gap(a, b):
    """The Kolmogorov-Smirnov statistic of two samples of one size."""
    points = np.union1d(a, b)
    ranks = [np.searchsorted(np.sort(sample), points, "right") for sample in (a, b)]
    return np.abs(ranks[0] - ranks[1]).max() / len(a)


@pytest.mark.parametrize("shape", [(75, 100), (100, 30), (8, 150), (5, 5)])
@pytest.mark.parametrize("scale", [(0.08, 1), (0.7, 1)])
def test_random_crops_have_the_same_distribution(tmp_path, shape, scale):
    count = 3000
    picture = Image.new("L", shape[::-1])
    recipe = rm.ImageRecipe(1, "random", scale, boxes=True)
    ours = one_batch(tmp_path, [encode(picture)] * count, recipe)["x_box"]
    torch.manual_seed(0)
    draw = transforms.RandomResizedCrop.get_params
    theirs = np.array([draw(picture, scale, recipe.ratio) for _ in range(count)])[:, [1, 0, 3, 2]]

    def measures(boxes):
        left, top, width, height = boxes.T
        return left, top, width, height, width * height, width / height

    for a, b in zip(measures(ours), measures(theirs), strict=True):
        assert largest_gap(a, b) < 2.2 * np.sqrt(2 / count)  # By chance, once in 8,000.


def test_training_and_validation_pixels_agree(tmp_path):
    shapes = [(375, 500), (500, 333), (227, 641), (60, 90), (1500, 2001)]
    files = [encode(photo(*shape), "JPEG", quality=90) for shape in shapes]
    common = {"mean": MEAN, "std": STD, "layout": "CHW"}
    centre = one_batch(tmp_path, files, rm.ImageRecipe(224, "center", **common))
    random = one_batch(tmp_path, files, rm.ImageRecipe(224, "random", boxes=True, **common))
    for i, file in enumerate(files):
        picture = Image.open(io.BytesIO(file))
        left, top, width, height = random["x_box"][i].tolist()
        pairs = [
            (centre, transforms.CenterCrop(224)(transforms.Resize(256)(picture))),
            (
                random,
                transforms.functional.resized_crop(picture, top, left, height, width, [224] * 2),
            ),
        ]
        for batch, want in pairs:
            levels = np.abs(batch["x"][i] - TO_TENSOR(want).numpy()) * 255 * max(STD)
            assert levels.max() < 1.05
