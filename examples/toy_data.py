"""The data that the training examples share: points, and which side of a plane each lies on."""

from pathlib import Path

import numpy as np

import recordmill as rm

WIDTH = 8


def write_toy_data(path: Path) -> None:
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    points = np.random.default_rng(0).standard_normal((4000, WIDTH), np.float32)
    with rm.Writer(path) as writer:
        writer.write_batch(
            {"id": np.arange(4000), "point": points, "label": points.sum(axis=1) > 0}
        )
