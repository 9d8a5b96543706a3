"""Recipes for the option `images` of a loader."""

import dataclasses
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from recordmill import _core
from recordmill._arguments import choice, flag, whole_number
from recordmill._errors import ArgumentTypeError
from recordmill._feature import arrow_type


def _number(name: str, value: Any) -> float:
    if isinstance(value, bool | np.bool_) or not isinstance(value, numbers.Real):
        raise ArgumentTypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def _pair(name: str, value: Any, meaning: str) -> tuple[Any, Any]:
    if not isinstance(value, Sequence | np.ndarray) or isinstance(value, str) or len(value) != 2:
        raise ArgumentTypeError(f"{name} is {meaning}, not {value!r}")
    return value[0], value[1]


def _range(name: str, value: Any) -> tuple[float, float]:
    least, most = _pair(name, value, "a pair (least, most)")
    return _number(name, least), _number(name, most)


def _size(value: Any) -> tuple[int, int]:
    if isinstance(value, numbers.Integral):
        value = value, value
    height, width = _pair("size", value, "(height, width), or one number for both")
    return whole_number("size", height, 1, 2**31 - 1), whole_number("size", width, 1, 2**31 - 1)


def _per_channel(name: str, value: Any) -> tuple[float, ...] | None:
    if value is None:
        return None
    return tuple(_number(name, item) for item in np.ravel(value).tolist())


@dataclasses.dataclass(frozen=True)
class ImageRecipe:
    """How `batches(images={column: recipe})` turns a column of images into one array.

    Each image is decoded, cropped, resized, flipped and normalised on the loader's threads. The
    random draws depend only on the loader's seed, the epoch and the record.

    Args:
        size: The result's (height, width), or one number for both.
        crop: None resizes the whole image, whatever its aspect ratio. "center" resizes the shorter
            side to `size / fraction`, and takes the middle. "random" draws a box as torchvision's
            RandomResizedCrop does.
        scale: The least and the most of the image's area that a random crop takes.
        ratio: The least and the most that a random crop's width over its height may be.
        fraction: The share of the shorter side that a centre crop keeps.
        flip: The probability of mirroring left to right.
        mean, std: One number, or one per channel. A float result is (sample / 255 - mean) / std.
        layout: "HWC" or "CHW", the order of an image's axes.
        dtype: uint8, float16, float32 or float64. The default is float32 with `mean` or `std`, and
            uint8 without.
        boxes: Whether to add the columns COLUMN_box, with each crop's left, top, width and height
            in the source's pixels, and COLUMN_flipped.
        exif_transpose: Whether to first turn each image upright by its EXIF orientation.
    """

    size: int | tuple[int, int]
    crop: Literal["center", "random"] | None = None
    scale: tuple[float, float] = (0.08, 1)
    ratio: tuple[float, float] = (3 / 4, 4 / 3)
    fraction: float = 0.875
    flip: float = 0
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    layout: Literal["HWC", "CHW"] = "HWC"
    dtype: Any = None
    boxes: bool = False
    _: dataclasses.KW_ONLY
    exif_transpose: bool = False

    def __post_init__(self) -> None:
        # As tuples, the values cannot change after they have been checked.
        settled = {
            "size": _size(self.size),
            "scale": _range("scale", self.scale),
            "ratio": _range("ratio", self.ratio),
            "mean": _per_channel("mean", self.mean),
            "std": _per_channel("std", self.std),
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        self._to_core()

    def _to_core(self) -> _core.ImageRecipe:
        if isinstance(self.flip, bool | np.bool_) and self.flip:
            raise ArgumentTypeError("flip is a probability: write 0.5 for half of the images")
        return _core.ImageRecipe(
            size=_size(self.size),
            crop=choice("crop", self.crop, (None, "center", "random")),
            scale=self.scale,
            ratio=self.ratio,
            fraction=_number("fraction", self.fraction),
            flip=_number("flip", self.flip or 0),
            mean=_per_channel("mean", self.mean) or (),
            std=_per_channel("std", self.std) or (),
            layout=choice("layout", self.layout, ("HWC", "CHW")),
            dtype=arrow_type(self.dtype),
            boxes=flag("boxes", self.boxes),
            exif_transpose=flag("exif_transpose", self.exif_transpose),
        )


def core_recipes(images: Mapping[str, ImageRecipe] | None) -> dict[str, _core.ImageRecipe]:
    if images is None:
        return {}
    if not isinstance(images, Mapping) or not all(
        isinstance(name, str) and isinstance(recipe, ImageRecipe) for name, recipe in images.items()
    ):
        raise ArgumentTypeError(
            'images is a dict of recipes by column, such as {"jpg": rm.ImageRecipe((224, 224))}, '
            f"not {images!r}"
        )
    return {name: recipe._to_core() for name, recipe in images.items()}
