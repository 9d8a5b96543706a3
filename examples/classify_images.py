"""Trains a small PyTorch classifier from WebDataset shards, and validates it with the centre crop.

    python examples/classify_images.py
    python examples/classify_images.py --train "train-{0000..0146}.tar" --val "val-*.tar" \\
        --classes 1000 --size 224

Each sample has the fields `jpg` and `cls`. Without --train, the script draws a few shards of
stripes and checks, for which it needs Pillow.
"""

import argparse
import io
import tempfile

import numpy as np
import torch
from torch import nn

import recordmill as rm

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def draw(label: int, rng: np.random.Generator) -> bytes:
    """A JPEG of any size, with level stripes, upright stripes or checks in two random colours."""
    from PIL import Image

    rows, columns = np.indices(tuple(rng.integers(48, 96, 2))) // rng.integers(4, 9)
    pattern = [rows, columns, rows + columns][label] % 2
    colours = np.array([rng.integers(0, 100, 3), rng.integers(156, 256, 3)], np.uint8)
    Image.fromarray(colours[pattern]).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def write_toy_shards(folder: str) -> tuple[str, str]:
    rng = np.random.default_rng(0)
    for shard in ("train-0", "train-1", "train-2", "val"):
        with rm.Writer(f"{folder}/{shard}.tar") as writer:
            for n in range(120):
                writer.write({"_key": f"{shard}-{n}", "jpg": draw(n % 3, rng), "cls": n % 3})
    return f"{folder}/train-{{0..2}}.tar", f"{folder}/val.tar"


def make_model(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 16), (16, 32), (32, 32)):
        layers += [nn.Conv2d(inputs, outputs, 3, stride=2), nn.GroupNorm(4, outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, classes))


@torch.no_grad()
def accuracy(model: nn.Module, loader: rm.Loader) -> float:
    hits = [model(batch["jpg"]).argmax(1) == batch["cls"] for batch in loader]
    return float(torch.cat(hits).float().mean())


def train(train_shards: str, val_shards: str, classes: int, size: int, epochs: int) -> None:
    augment = rm.ImageRecipe(size, crop="random", flip=0.5, mean=MEAN, std=STD, layout="CHW")
    centre = rm.ImageRecipe(size, crop="center", mean=MEAN, std=STD, layout="CHW")
    training = rm.open(train_shards, columns=["jpg", "cls"]).batches(
        32, shuffle=True, images={"jpg": augment}, output="torch"
    )
    validation = rm.open(val_shards, columns=["jpg", "cls"]).batches(
        32, images={"jpg": centre}, output="torch"
    )

    torch.manual_seed(0)
    model = make_model(classes)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for epoch in range(epochs):
        for batch in training:  # Each loop is the next epoch, with a new order and new crops.
            loss = nn.functional.cross_entropy(model(batch["jpg"]), batch["cls"])
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        print(f"epoch {epoch}: validation accuracy {accuracy(model, validation):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--train", help="the training shards: a path, a glob or a brace pattern")
    parser.add_argument("--val", help="the validation shards")
    parser.add_argument("--classes", type=int, default=3)
    parser.add_argument("--size", type=int, default=32, help="the side of a crop, in pixels")
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()
    if bool(args.train) != bool(args.val):
        parser.error("give both --train and --val, or neither")

    with tempfile.TemporaryDirectory() as folder:
        shards = (args.train, args.val) if args.train else write_toy_shards(folder)
        train(*shards, args.classes, args.size, args.epochs)


if __name__ == "__main__":
    main()
