"""Small TFDS folders and image files, made without TensorFlow."""

import io
import json

import numpy as np
from PIL import Image

from helpers import example, write_tfrecord


def encode(pixels, format="PNG", **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def photo(height, width, seed=0):
    """Smooth colours with a little grain."""
    rng = np.random.default_rng(seed)
    coarse = Image.fromarray(rng.integers(20, 235, (6, 6, 3), np.uint8))
    return np.asarray(coarse.resize((width, height))) // 2 + rng.integers(
        0, 16, (height, width, 3), np.uint8
    )


def _shape(sizes):
    return {"dimensions": [str(-1 if size is None else size) for size in sizes]}


def tensor(dtype, shape=(), encoding="none", **more):
    return {"tensor": {"shape": _shape(shape), "dtype": dtype, "encoding": encoding, **more}}


def image(*shape, dtype="uint8"):
    return {"image": {"shape": _shape(shape), "dtype": dtype}}


def sequence(feature, length=-1):
    return {"sequence": {"feature": feature, "length": str(length)}}


def dictionary(features):
    return {"featuresDict": {"features": features}}


def write_tfds(folder, features, **splits):
    """Each split is a list of shards, and each shard a list of dicts of stored values."""
    folder.mkdir(parents=True, exist_ok=True)
    info = {"name": "set", "version": "1.0.0", "fileFormat": "tfrecord", "splits": []}
    for name, shards in splits.items():
        payloads = [[example(record) for record in shard] for shard in shards]
        for i, shard in enumerate(payloads):
            path = folder / f"set-{name}.tfrecord-{i:05}-of-{len(shards):05}"
            write_tfrecord(path, shard)
        size = sum(len(payload) for shard in payloads for payload in shard)
        lengths = [str(len(shard)) for shard in shards]
        info["splits"].append({"name": name, "numBytes": str(size), "shardLengths": lengths})
    (folder / "dataset_info.json").write_text(json.dumps(info))
    (folder / "features.json").write_text(json.dumps(features))
    return folder


ROBOT = dictionary(
    {
        "episode_id": tensor("int32"),
        "steps": sequence(
            dictionary(
                {
                    "action": tensor("float32", [7]),
                    "is_first": tensor("bool"),
                    "observation": dictionary({"image": image(4, 6, 3)}),
                }
            )
        ),
    }
)


def episode(number, steps):
    """Step t has actions of 100 * number + t, and pixels of (number, t, 0)."""
    return {
        "episode_id": [number],
        "steps/action": np.repeat(100 * number + np.arange(steps, dtype=np.float32), 7),
        "steps/is_first": (np.arange(steps) == 0).astype(np.int64),
        "steps/observation/image": [
            encode(np.full((4, 6, 3), (number, t, 0), np.uint8)) for t in range(steps)
        ],
    }


def write_robot(folder):
    train = [[episode(n, 1 + n * 3 % 7) for n in range(first, first + 5)] for first in (0, 5)]
    return write_tfds(folder, ROBOT, train=train, val=[[episode(10, 2), episode(11, 3)]])
