"""The options of `batches`."""

from collections.abc import Mapping
from typing import Literal, TypedDict

import pyarrow as pa

from recordmill import _core
from recordmill._arguments import byte_size, choice, flag, optional_number, text, whole_number
from recordmill._batches import Fill, Output
from recordmill._errors import ArgumentError
from recordmill._images import ImageRecipe, core_recipes
from recordmill._padding import Padded
from recordmill._pass import Transform
from recordmill._ranks import Ranks

_WHOLE_DATA = 2**64 - 1


class LoaderOptions(TypedDict, total=False):
    shuffle: bool
    seed: int
    rank: int | None
    world_size: int | None
    last: Literal["keep", "drop", "pad"]
    lanes: int | None
    window: int | str | None
    threads: int | None
    memory: int | str | None
    output: Output
    fill: Fill
    padded: Padded
    images: Mapping[str, ImageRecipe] | None
    pin_memory: bool
    transform: Transform | None
    workers: int
    max_tokens: int | None
    length: str | None
    order: Literal[1, 2] | None


def seed_of(options: LoaderOptions) -> int:
    return whole_number("seed", options.get("seed", 0), 0, 2**64 - 1)


def threads_of(options: LoaderOptions) -> int | None:
    return optional_number("threads", options.get("threads"), 1, 1024)


def memory_of(options: LoaderOptions) -> int | None:
    return byte_size("memory", options.get("memory"))


def core_options(
    batch_size: int | None, options: LoaderOptions, ranks: Ranks, fill: dict[str, pa.Array]
) -> _core.LoaderOptions:
    if batch_size is None and options.get("max_tokens") is None:
        raise ArgumentError("give batch_size, or max_tokens and length")
    window = options.get("window")
    return _core.LoaderOptions(
        batch_size=optional_number("batch_size", batch_size, 1) or 0,
        shuffle=flag("shuffle", options.get("shuffle")),
        seed=seed_of(options),
        rank=ranks.rank,
        world_size=ranks.world_size,
        last=choice("last", options.get("last", "keep"), ("keep", "drop", "pad")),
        lanes=optional_number("lanes", options.get("lanes"), 1),
        window=_WHOLE_DATA if window == "all" else byte_size("window", window),
        threads=threads_of(options),
        memory=memory_of(options),
        max_tokens=optional_number("max_tokens", options.get("max_tokens"), 1),
        length=text("length", options.get("length")),
        order=optional_number("order", options.get("order"), 1, 2) or 2,
        images=core_recipes(options.get("images")),
        fill=fill,
    )
