"""Generated photographs."""

import io
from typing import Any

import numpy as np


def scene(rng: np.random.Generator, height: int, width: int) -> Any:
    """A Pillow image of noise at every scale, which compresses about as a photograph does."""
    from PIL import Image

    total = np.full((height, width, 3), 128.0)
    for cell, strength, channels in ((96, 45, 3), (24, 25, 3), (6, 14, 1), (2, 8, 1)):
        noise = rng.normal(0, strength, (channels, height // cell + 2, width // cell + 2))
        for plane, target in zip(noise, np.split(total, channels, axis=2), strict=True):
            smooth = Image.fromarray(plane.astype("f4")).resize((width, height))
            target += np.asarray(smooth)[..., None]
    return Image.fromarray(total.clip(0, 255).astype("u1"))


def jpeg(image: Any, quality: int = 90) -> bytes:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()
